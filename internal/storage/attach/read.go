package attach

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/filelog"
)

// Read implements [storage.Engine].
func (a *Log) Read(ctx context.Context, session string, after uint64) iter.Seq2[storage.Record, error] {
	return func(yield func(storage.Record, error) bool) {
		read := resumedRead{log: a, session: session, at: storage.Head{Seq: after}, yield: yield}
		err := errResume
		for errors.Is(err, errResume) {
			err = a.use(ctx, forReading, func(r route) error { return read.readFrom(ctx, r) })
		}
		if err != nil {
			yield(storage.Record{}, err)
		}
	}
}

// errResume means that a route ended after it had delivered some records. The read has made progress, so it continues
// with a fresh count of hand-overs.
var errResume = errors.New("read on")

// resumedRead joins the pages from any number of routes into one read.
type resumedRead struct {
	log     *Log
	session string
	yield   func(storage.Record, error) bool

	at   storage.Head // the last record yielded; its hash is zero before the first
	end  storage.Head // the session's head when the first page was read
	done bool
	err  error
}

// readFrom continues the read on one route.
func (r *resumedRead) readFrom(ctx context.Context, way route) error {
	before := r.at
	err := way.ReadPages(ctx, r.session, r.at.Seq, r.take)
	switch {
	case r.done:
		return r.err
	case r.at != before && errors.Is(err, storage.ErrClosed):
		return errResume
	case err == nil && r.at.Seq < r.end.Seq:
		return r.broken()
	}
	return err
}

// take yields a page's new records, after checking that they continue those already yielded. It reports whether more
// pages are wanted.
func (r *resumedRead) take(page storage.RecordPage) bool {
	if r.log.lifetime.Err() != nil {
		return r.stop(filelog.FileError(r.log.Name, storage.ErrClosed))
	}
	if r.end.Seq == 0 {
		r.end = page.End
	}
	previous := page.From
	for _, record := range page.Records {
		if record.Seq > r.at.Seq {
			follows := previous == r.at || r.at.Hash == storage.Hash{} && previous.Seq == r.at.Seq
			if !follows || record.Seq == r.end.Seq && record.Head != r.end {
				return r.stop(r.broken())
			}
			r.at = record.Head
			if !r.yield(record, nil) || r.at == r.end {
				return r.stop(nil)
			}
		}
		previous = record.Head
	}
	return true
}

func (r *resumedRead) stop(err error) bool {
	r.done, r.err = true, err
	return false
}

func (r *resumedRead) broken() error {
	return fmt.Errorf("session %s is %w", r.session, storage.Damaged("after event %d, it is not the session that was being read", r.at.Seq))
}
