package upkeep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

// A memory is one hash chain, so erasing a memo changes the hash of every later event. Heads that were saved earlier
// must stay useful, so each erased event is replaced by a Forgot that holds the chain's hashes before and after it.
// With those one can follow the original chain, which the stream would have had if nothing had been erased. A memory's
// heads are saved and checked in that chain.
//
// Those two hashes cannot be checked against each other, since the bytes between them are gone. So each erasure ends with
// a Pruned event that has the stored head before it. Once a head has been saved after that, the erasure is fixed too.

// originalChain follows a memory's events, and computes the heads that they had, or would have had, without any erasure.
type originalChain struct {
	stream       string
	head, stored eventlog.Head
	// sealed is false if events have been erased or changed since the latest Pruned event was written.
	sealed bool
	// erasedAt is the sequence number of the latest Pruned event, or 0.
	erasedAt uint64
}

func newOriginalChain(stream string) *originalChain {
	return &originalChain{stream: stream, sealed: true}
}

// add returns the record's event. The error is an [eventlog.ErrDamaged].
func (c *originalChain) add(record eventlog.Record) (eventlog.Event, error) {
	e, err := record.Decode()
	if err != nil {
		return e, err
	}
	next := c.head.Next(c.stream, record.Data)
	switch b := e.Body.(type) {
	case *eventlog.Forgot:
		if b.Erased == nil {
			break
		}
		if c.sealed = false; b.Erased.After != c.head.Hash.String() || next.Hash.UnmarshalText([]byte(b.Erased.Hash)) != nil {
			return e, fmt.Errorf("%s is %w: the events before %d are not those that it had when that memo was erased",
				c.stream, eventlog.ErrDamaged, e.Seq)
		}
	case *eventlog.Pruned:
		c.sealed, c.erasedAt = b.Hash == c.stored.Hash.String(), e.Seq
	}
	c.head, c.stored = next, record.Head
	return e, nil
}

// follow adds all of a stream's records, and calls each after every one.
func (c *originalChain) follow(from records, each func(eventlog.Record, eventlog.Event, eventlog.Head) error) error {
	for record, err := range from {
		if err != nil {
			return err
		}
		before := c.head
		e, err := c.add(record)
		if err == nil {
			err = each(record, e, before)
		}
		if err != nil {
			return err
		}
	}
	if !c.sealed {
		return fmt.Errorf("%s is %w: it is not as its last prune left it", c.stream, eventlog.ErrDamaged)
	}
	return nil
}

// originalHead returns a memory's head in its original chain, which is the head to save.
func originalHead(stream string, from records) (eventlog.Head, error) {
	c := newOriginalChain(stream)
	err := c.follow(from, func(eventlog.Record, eventlog.Event, eventlog.Head) error { return nil })
	return c.head, err
}

// checkMemory checks a memory whose stored hash differs from the saved one, which an erasure may explain.
func (c *HeadCheck) checkMemory(ctx context.Context, log eventlog.Log) error {
	chain, found := newOriginalChain(c.Kept.Session), false
	err := chain.follow(log.Read(ctx, c.Kept.Session, 0), func(eventlog.Record, eventlog.Event, eventlog.Head) error {
		found = found || chain.head == c.Kept.Head
		return nil
	})
	switch {
	case err != nil || !found:
		c.Status = Altered
	case chain.erasedAt > c.Kept.Head.Seq:
		c.Status = Pruned
	default:
		c.Status = Held
	}
	return err
}

// withoutMemos returns the records of a memory in which the memos with these ids are erased. Every other event keeps its
// bytes and its sequence number.
func withoutMemos(stream string, from records, ids map[string]bool) (kept []eventlog.Record, err error) {
	var head eventlog.Head
	add := func(e eventlog.Event) error {
		sealed, err := eventlog.Seal(stream, head, e)
		if err == nil {
			kept, head = append(kept, sealed[0]), sealed[0].Head
		}
		return err
	}
	chain := newOriginalChain(stream)
	err = chain.follow(from, func(record eventlog.Record, e eventlog.Event, before eventlog.Head) error {
		if memo, ok := e.Body.(*eventlog.Remembered); ok && ids[memo.ID] {
			// The time goes too, so that a guess at the text cannot simply be tested against the hashes.
			place := &eventlog.ErasedEvent{After: before.Hash.String(), Hash: chain.head.Hash.String()}
			return add(eventlog.Event{Body: &eventlog.Forgot{ID: memo.ID, Erased: place}})
		}
		head = head.Next(stream, record.Data)
		kept = append(kept, eventlog.Record{Head: head, Data: record.Data})
		return nil
	})
	if err != nil {
		return nil, err
	}
	end := &eventlog.Pruned{Session: stream, Seq: head.Seq, Hash: head.Hash.String()}
	err = add(eventlog.Event{At: eventlog.At(time.Now()), Body: end})
	return kept, err
}

// readWithoutMemos is withoutMemos for a memory as it stands, whose head it also returns.
func readWithoutMemos(ctx context.Context, log eventlog.Log, memory string, ids map[string]bool) (was eventlog.Stream, kept []eventlog.Record, err error) {
	was.Session = memory
	if was.Head, err = log.Head(ctx, memory); err != nil {
		return was, nil, err
	}
	kept, err = withoutMemos(memory, upTo(ctx, log, was), ids)
	if errors.Is(err, eventlog.ErrDamaged) && wasRewritten(ctx, log, was) {
		err = fmt.Errorf("%s: %w", memory, eventlog.ErrConflict)
	}
	return was, kept, err
}

// wasRewritten reports whether another erasure has given a memory a new chain since it had this head. A read that an
// erasure overtakes sees what looks like damage.
func wasRewritten(ctx context.Context, log eventlog.Log, was eventlog.Stream) bool {
	for e, err := range eventlog.Events(log.Read(ctx, was.Session, was.Head.Seq)) {
		if _, closes := e.Body.(*eventlog.Pruned); closes || err != nil {
			return closes
		}
	}
	return false
}

// eraseInDatabase erases memos from one memory. It starts again if a worker has appended to the memory meanwhile.
func eraseInDatabase(ctx context.Context, db Database, memory string, ids map[string]bool) (err error) {
	const maxTries = 32
	for range maxTries {
		var (
			was  eventlog.Stream
			kept []eventlog.Record
		)
		if was, kept, err = readWithoutMemos(ctx, db, memory, ids); err == nil {
			err = db.Replace(ctx, was, kept)
		}
		if !errors.Is(err, eventlog.ErrConflict) {
			break
		}
	}
	return err
}
