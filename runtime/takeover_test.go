package runtime_test

import (
	"context"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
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
