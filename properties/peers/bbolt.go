package main

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

// bboltFile is agentlog's own log, as [eventlog.Open] gives it to anyone.
type bboltFile struct{}

func (bboltFile) String() string { return "agentlog" }

func (bboltFile) open(ctx context.Context, path string, w *workload) (replayer, error) {
	log, err := eventlog.Open(path)
	if err != nil {
		return nil, err
	}
	rt, err := runtime.Open(ctx, log, agentFor(w))
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return ours{log, rt, func() error { return errors.Join(rt.Close(), log.Close()) }}, nil
}

func (bboltFile) size(_ context.Context, path string) (used int64, err error) {
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, PreLoadFreelist: true})
	if err != nil {
		return 0, err
	}
	err = db.View(func(tx *bolt.Tx) error {
		used = tx.Size() - int64(db.Stats().FreePageN*db.Info().PageSize)
		return nil
	})
	return used, errors.Join(err, db.Close())
}

// bareRate is the turns per second of a program that does nothing but put each reply and each result in bbolt, with a commit for each.
func bareRate(path string, w *workload) (float64, error) {
	db, err := bolt.Open(path, 0o600, nil)
	if err != nil {
		return 0, err
	}
	put := func(step int, text string) error {
		return db.Update(func(tx *bolt.Tx) error {
			steps, err := tx.CreateBucketIfNotExists([]byte("steps"))
			if err != nil {
				return err
			}
			steps.FillPercent = 1
			return steps.Put(binary.BigEndian.AppendUint64(nil, uint64(step)), []byte(text))
		})
	}
	start := time.Now()
	for turn := 0; turn < w.Turns && err == nil; turn++ {
		text := w.textOf(turn)
		err = errors.Join(put(2*turn, text[:replySize]), put(2*turn+1, text[replySize:]))
	}
	return float64(w.Turns) / time.Since(start).Seconds(), errors.Join(err, db.Close())
}
