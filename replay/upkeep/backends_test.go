package upkeep_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/s2"
	bolt "go.etcd.io/bbolt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/replay/upkeep"
)

// backend is an open log of either kind.
type backend struct {
	*testing.T
	log  eventlog.Upkeep
	path string        // of a file
	db   *postgres.Log // otherwise
}

func onEachBackend(t *testing.T, test func(*backend)) {
	t.Parallel()
	t.Run("file", func(t *testing.T) {
		b := &backend{T: t, path: logPath(t)}
		b.log = must(eventlog.Open(b.path))
		defer b.close()
		test(b)
	})
	t.Run("postgres", func(t *testing.T) {
		db := postgrestest.Open(t, postgrestest.URL(t))
		test(&backend{T: t, log: db, db: db})
	})
}

func (b *backend) close() { check(b.log.(*eventlog.File).Close()) }

func (b *backend) whileClosed(do func()) {
	b.close()
	do()
	b.log = must(eventlog.Open(b.path))
}

func (b *backend) prune(s upkeep.Selection) (done upkeep.Pruning) {
	planned := must(upkeep.PlanPrune(b.Context(), b.log, s))
	if b.db != nil {
		done = must(upkeep.PruneDatabase(b.Context(), b.db, s))
	} else {
		b.whileClosed(func() { done = must(upkeep.Prune(b.Context(), b.path, s)) })
	}
	equal(b.T, "what was done, beside the plan", done, planned)
	return done
}

func (b *backend) rebuild() (totals upkeep.Totals) {
	if b.db != nil {
		return must(upkeep.RebuildDatabase(b.Context(), b.db))
	}
	b.whileClosed(func() { totals = must(upkeep.Rebuild(b.Context(), b.path)) })
	return totals
}

// stored returns the bytes that the log takes, and all its frames and cached values decompressed. It follows docs/storage.md.
func (b *backend) stored() (raw, plain []byte) {
	var bodies [][]byte
	if b.db != nil {
		pool, schema := b.db.Database()
		rows := must(pool.Query(b.Context(), "select body from "+schema+".runs union all select body from "+schema+".blobs union all select body from "+schema+".cache"))
		bodies = must(pgx.CollectRows(rows, pgx.RowTo[[]byte]))
		raw = slices.Concat(bodies...)
	} else {
		b.whileClosed(func() { raw, bodies = must(os.ReadFile(b.path)), bodiesIn(b.path) })
	}
	for _, body := range bodies {
		if body[0] == 0 {
			plain = append(plain, body[1:]...)
		} else {
			plain = append(plain, must(s2.Decode(nil, body[1:]))...)
		}
	}
	return raw, plain
}

func bodiesIn(path string) (bodies [][]byte) {
	var tape []byte
	db := must(bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true}))
	check(errors.Join(db.View(func(tx *bolt.Tx) error {
		return errors.Join(tx.Bucket([]byte("tape")).ForEach(func(_, chunk []byte) error {
			tape = append(tape, chunk...)
			return nil
		}), tx.Bucket([]byte("cache")).ForEach(func(_, value []byte) error {
			bodies = append(bodies, bytes.Clone(value[:len(value)-4]))
			return nil
		}))
	}), db.Close()))
	for len(tape) > 0 {
		frame := tape[8:][:binary.BigEndian.Uint32(tape)]
		tape = tape[8+len(frame):]
		rest := bytes.NewBuffer(frame[1:])
		if frame[0] == 'r' {
			for range 3 {
				must(binary.ReadUvarint(rest))
			}
			rest.Next(32)
			rest.Next(int(must(binary.ReadUvarint(rest))))
		}
		bodies = append(bodies, rest.Bytes())
	}
	return bodies
}
