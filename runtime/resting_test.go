package runtime_test

import (
	"context"
	"iter"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
)

// startCounter counts the reads that begin at a session's first event, which cost more the longer it is.
type startCounter struct {
	eventlog.Log
	reads atomic.Int64
}

func (c *startCounter) Read(ctx context.Context, session string, after uint64) iter.Seq2[eventlog.Record, error] {
	if session == "s" && after == 0 {
		c.reads.Add(1)
	}
	return c.Log.Read(ctx, session, after)
}

func TestApprovingACallOfASessionAtHandDoesNotReadItFromTheStart(t *testing.T) {
	r := newRig(t, "default: ask", call("pay", "{}"), say("done"))
	log := &startCounter{Log: r.log}
	rt := r.openOn(log)
	r.send(rt)
	held := r.wait(rt).Pending[0].Call
	before := log.reads.Load()
	check(rt.Approve(t.Context(), "s", held))
	equal(t, "reads from the start", log.reads.Load(), before)
	equal(t, "answer", r.wait(rt).Text, "done")
}
