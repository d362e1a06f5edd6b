package runtime_test

import (
	"context"
	"iter"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/runtime"
)

// lapsing is a log whose lease is lost while the first append under it is being stored.
type lapsing struct {
	eventlog.Log
	lose context.CancelCauseFunc
}

func (l *lapsing) Lease(ctx context.Context, _ string) (held context.Context, release func(), _ error) {
	held, l.lose = context.WithCancelCause(ctx)
	return held, func() {}, nil
}

func (l *lapsing) Append(ctx context.Context, session string, after eventlog.Head, records []eventlog.Record) error {
	defer l.lose(eventlog.ErrBusy)
	return l.Log.Append(ctx, session, after, records)
}

func TestAMessageIsNotPostedAgainByADriverThatLostItsLeaseAfterStoringIt(t *testing.T) {
	r := newRig(t, allowAll, say("done"))
	r.options = append(r.options, runtime.OnDemand())
	check(r.openOn(&lapsing{Log: r.log}).Post(t.Context(), "s", "go"))
	equal(t, "messages", len(recorded[*eventlog.UserSpoke](r)), 1)
}

func TestADriverWhoseClockIsBehindDoesNotTakeAnothersClaimForItsOwn(t *testing.T) {
	r := newRig(t, "default: ask", call("pay", "{}"), say("done"))
	r.options = append(r.options, runtime.OnDemand())
	held := r.send(r.open()).Pending[0].Call
	check(must(runtime.Operate(r.log)).Approve(t.Context(), "s", held))

	var readings atomic.Int64
	r.options = append(r.options, runtime.WithClock(func() time.Time { return time.Unix(1e9+readings.Add(1), 0) }))
	second := r.openOn(leaseless{r.log})
	first := r.openOn(leaseless{&logtest.Faulty{Log: r.log, Plan: func(n int) logtest.Fault {
		if n > 1 {
			return logtest.NoFault
		}
		r.wait(second)
		return logtest.FailBefore
	}}})
	equal(t, "answer", r.wait(first).Text, "done")
	r.expectRan("pay")
}

func TestARequestIsNotJudgedByWhatADriverHasYetToHearOf(t *testing.T) {
	r := newRig(t, allowAll, call("slow", "{}"), say("done"))
	do, started, letThrough := gatedTool()
	r.add(r.tool("slow", do))
	rt := r.openOn(deaf{r.log})
	answer := r.sendInBackground(rt, "go")
	<-started
	check(must(runtime.Operate(r.log)).Pause(t.Context(), "s"))
	check(rt.Resume(t.Context(), "s"))
	letThrough()
	equal(t, "answer", must(answer()).Text, "done")
}

// blinded is a log that cannot be read after its first append.
type blinded struct {
	eventlog.Log
	appended atomic.Bool
}

func (b *blinded) Append(ctx context.Context, session string, after eventlog.Head, records []eventlog.Record) error {
	defer b.appended.Store(true)
	return b.Log.Append(ctx, session, after, records)
}

func (b *blinded) Read(ctx context.Context, session string, after uint64) iter.Seq2[eventlog.Record, error] {
	if b.appended.Load() {
		return func(yield func(eventlog.Record, error) bool) { yield(eventlog.Record{}, logtest.ErrInjected) }
	}
	return b.Log.Read(ctx, session, after)
}

func TestAnAnswerToAChildIsNotAcknowledgedUntilItsParentIsTold(t *testing.T) {
	r, _ := family(t, "default: ask", call("pay", "{}"), say("paid"))
	rt := r.open()
	held := r.send(rt).Pending[0].Call
	expectError(t, must(runtime.Operate(&blinded{Log: r.log})).Approve(t.Context(), "s", held), logtest.ErrInjected)
	check(rt.Approve(t.Context(), "s", held))
	equal(t, "answer", r.wait(rt).Text, "over")
}
