package upkeep

import (
	"context"
	"fmt"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
)

type records = iter.Seq2[eventlog.Record, error]

// upTo reads a stream up to the given head, even if the stream has grown since.
func upTo(ctx context.Context, log eventlog.Log, stream eventlog.Stream) records {
	return func(yield func(eventlog.Record, error) bool) {
		for record, err := range log.Read(ctx, stream.Session, 0) {
			if !yield(record, err) || err != nil || record.Head == stream.Head {
				return
			}
		}
		yield(eventlog.Record{}, errShortened(stream))
	}
}

func errShortened(stream eventlog.Stream) error {
	return fmt.Errorf("session %s is %w: it no longer has the event %d that it had", stream.Session, eventlog.ErrDamaged, stream.Head.Seq)
}

func all(sealed []eventlog.Record) records {
	return func(yield func(eventlog.Record, error) bool) {
		for _, record := range sealed {
			if !yield(record, nil) {
				return
			}
		}
	}
}

func copyLog(ctx context.Context, from eventlog.Upkeep, to eventlog.Log) (Totals, error) {
	streams, err := from.Heads(ctx)
	if err != nil {
		return Totals{}, err
	}
	c := copier{to: to}
	err = c.copyAll(ctx, from, streams, nil)
	return c.Totals, err
}

// copier fills a new log. It copies only events, so cached projections and content that no event refers to are left
// behind.
type copier struct {
	to eventlog.Log
	Totals
}

// copy stores the bytes of a stream's events as they are, and indexes it.
func (c *copier) copy(ctx context.Context, session string, from records) error {
	const maxBatch = 4 << 20
	var (
		f      = newFold(session)
		stored eventlog.Head
		batch  []eventlog.Record
		size   int
	)
	for record, err := range from {
		if err == nil && size >= maxBatch {
			err = c.to.Append(ctx, session, stored, batch)
			stored, batch, size = f.head, nil, 0
		}
		if err != nil {
			return err
		}
		f.add(record)
		batch, size = append(batch, record), size+len(record.Data)
	}
	if err := c.to.Append(ctx, session, stored, batch); err != nil {
		return err
	}
	c.index(ctx, c.to, f)
	return nil
}

// copyAll copies streams from a log. For a session in pruned, it writes the tombstone instead.
func (c *copier) copyAll(ctx context.Context, from eventlog.Log, streams []eventlog.Stream, pruned map[string]eventlog.Tombstone) error {
	for _, stream := range streams {
		session, events := stream.Session, upTo(ctx, from, stream)
		if tombstone, is := pruned[session]; is { // in the session's position, so that a listing can continue in the new file
			id, sealed, err := tombstone.Seal()
			if err != nil {
				return err
			}
			session, events = id, all(sealed)
		}
		if err := c.copy(ctx, session, events); err != nil {
			return err
		}
	}
	return nil
}

// indexer folds a session for the index. It goes on past an event that cannot follow the others, and then only counts.
type indexer struct {
	state *fold.State
	rows  tally.Fold
	head  eventlog.Head
	err   error
}

func newFold(session string) *indexer { return &indexer{state: fold.New(session)} }

func (f *indexer) add(record eventlog.Record) {
	if f.head = record.Head; f.err != nil {
		return
	}
	var e eventlog.Event
	if e, f.err = record.Decode(); f.err == nil {
		f.err = f.state.Apply(e)
		f.rows.Apply(e)
	}
}

func (t *Totals) index(ctx context.Context, log eventlog.Log, f *indexer) {
	switch {
	case f.head.Seq == 0:
		return
	case f.err != nil:
		t.Unfolded = append(t.Unfolded, Remark{f.state.Session(), f.err.Error()})
	default:
		(*projector.State)(f.state).Index(ctx, log)
		if f.state.Mode().Observed() {
			f.rows.Index(ctx, log, eventlog.Stream{Session: f.state.Session(), Head: f.head})
		}
	}
	if isSession(f.state.Session()) {
		t.Sessions, t.Events = t.Sessions+1, t.Events+f.head.Seq
	}
}
