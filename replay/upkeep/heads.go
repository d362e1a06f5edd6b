package upkeep

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
)

// HeadStatus is the result of comparing a log with a head that was saved elsewhere.
type HeadStatus string

// The standings.
const (
	Held      HeadStatus = "held"      // the session has that event, and perhaps more
	Pruned    HeadStatus = "pruned"    // it was removed on purpose, with at least so many events; of a memory, some memos were
	Missing   HeadStatus = "missing"   // the log has neither the session nor its tombstone
	Shortened HeadStatus = "shortened" // it ends, or ended when it was pruned, before that event
	Altered   HeadStatus = "altered"   // it has another event there
	Damaged   HeadStatus = "damaged"   // that event cannot be read
)

// Lost reports whether the log lacks what it should have.
func (s HeadStatus) Lost() bool { return s != Held && s != Pruned }

// HeadCheck is the result for one saved head.
type HeadCheck struct {
	Kept   eventlog.Stream
	Status HeadStatus
	// Events is how many the session has, or had when it was pruned.
	Events uint64
}

// CheckHeads compares a log with heads that it once had. That is the only way to see that its newest events are gone.
func CheckHeads(ctx context.Context, log eventlog.Log, kept []eventlog.Stream) ([]HeadCheck, error) {
	checks, pruned := make([]HeadCheck, len(kept)), map[string][]*HeadCheck{}
	for i, stream := range kept {
		c := &checks[i]
		switch err := c.check(ctx, log, stream); {
		case errors.Is(err, eventlog.ErrPruned):
			c.Status, pruned[stream.Session] = Damaged, append(pruned[stream.Session], c) // until its tombstone has been read
		case errors.Is(err, eventlog.ErrNotFound):
			c.Status = Missing
		case errors.Is(err, eventlog.ErrDamaged):
			c.Status = Damaged
		case err != nil:
			return nil, err
		}
	}
	if len(pruned) == 0 {
		return checks, nil
	}
	for t, err := range eventlog.Tombstones(ctx, log, "") {
		if err != nil && !errors.Is(err, eventlog.ErrDamaged) {
			return nil, err
		}
		for _, c := range pruned[t.Session] {
			c.checkTombstone(t)
		}
	}
	return checks, nil
}

func (c *HeadCheck) check(ctx context.Context, log eventlog.Log, kept eventlog.Stream) error {
	if c.Kept = kept; kept.Head.Seq == 0 {
		return fmt.Errorf("the head of session %.200q has no sequence number", kept.Session)
	}
	head, err := log.Head(ctx, kept.Session)
	if c.Events, c.Status = head.Seq, Held; err != nil || head == kept.Head {
		return err
	}
	c.Status = Shortened
	for record, err := range log.Read(ctx, kept.Session, kept.Head.Seq-1) {
		if c.Status = Altered; record.Head == kept.Head {
			c.Status = Held
		} else if err == nil && isMemory(kept.Session) {
			return c.checkMemory(ctx, log)
		}
		return err
	}
	return nil
}

func (c *HeadCheck) checkTombstone(t eventlog.Tombstone) {
	switch c.Events = t.Head.Seq; {
	case t.Head.Seq < c.Kept.Head.Seq:
		c.Status = Shortened
	case t.Head.Seq == c.Kept.Head.Seq && t.Head != c.Kept.Head:
		c.Status = Altered
	default:
		c.Status = Pruned
	}
}
