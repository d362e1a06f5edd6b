// Package upkeep looks after a log: it backs it up, prunes it, rebuilds its projections, salvages it, and holds it to heads
// that were kept elsewhere. docs/operating.md is its manual.
package upkeep

import (
	"context"
	"iter"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// Log is a log that can say where all its streams stand at one instant, as those in a file and in PostgreSQL can.
type Log interface {
	eventlog.Log
	Heads(ctx context.Context) ([]eventlog.Stream, error)
}

// Database is a log that is changed in place, as that of package postgres is. A file is rewritten instead.
type Database interface {
	Log
	Bury(ctx context.Context, tombstones []eventlog.Tombstone) error
	Sweep(ctx context.Context) error
	ClearCache(ctx context.Context) error
}

// Totals count what was copied or folded, without the log's own streams.
type Totals struct {
	Sessions int    `json:"sessions"`
	Events   uint64 `json:"events"`
	// Unfolded are the sessions whose events cannot follow one another. They are kept as they are, but not indexed.
	Unfolded []Remark `json:"unfolded"`
}

// Remark says why a session is an exception.
type Remark struct {
	Session string `json:"id"`
	Reason  string `json:"reason"`
}

func isSession(stream string) bool { return !strings.HasPrefix(stream, eventlog.SystemPrefix) }

type records = iter.Seq2[eventlog.Record, error]

// upTo reads a stream as far as its head, however it has grown since.
func upTo(ctx context.Context, log eventlog.Log, stream eventlog.Stream) records {
	return func(yield func(eventlog.Record, error) bool) {
		for record, err := range log.Read(ctx, stream.Session, 0) {
			if !yield(record, err) || err != nil || record.Head == stream.Head {
				return
			}
		}
		yield(eventlog.Record{}, shortOf(stream))
	}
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

// copier fills a new log. It is given only events, so no projection, and no content that they do not refer to, gets there.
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

// copyAll copies streams of a log, or the tombstone of one that has any.
func (c *copier) copyAll(ctx context.Context, from eventlog.Log, streams []eventlog.Stream, buried map[string]eventlog.Tombstone) error {
	for _, stream := range streams {
		session, events := stream.Session, upTo(ctx, from, stream)
		if tombstone, is := buried[session]; is { // in its place, so that a listing that is under way can go on in the new file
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

// fold goes on past an event that cannot follow the others, and then only counts.
type fold struct {
	state *projector.State
	head  eventlog.Head
	err   error
}

func newFold(session string) *fold { return &fold{state: projector.New(session)} }

func (f *fold) add(record eventlog.Record) {
	if f.head = record.Head; f.err != nil {
		return
	}
	var e eventlog.Event
	if e, f.err = record.Decode(); f.err == nil {
		f.err = f.state.Apply(e)
	}
}

func (t *Totals) index(ctx context.Context, log eventlog.Log, f *fold) {
	switch {
	case f.head.Seq == 0:
		return
	case f.err != nil:
		t.Unfolded = append(t.Unfolded, Remark{f.state.Session(), f.err.Error()})
	default:
		f.state.Index(ctx, log)
	}
	if isSession(f.state.Session()) {
		t.Sessions, t.Events = t.Sessions+1, t.Events+f.head.Seq
	}
}
