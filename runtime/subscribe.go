package runtime

import (
	"context"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/internal/operator"
	"github.com/agentlog/agentlog/runtime/internal/subscribe"
)

// Update is what a subscriber gets: an event, or a delta of a reply that is being written.
type Update struct {
	Session string
	// If the update is an event, Event has a Body, and Record is its stored form. Otherwise Delta is set.
	Event  eventlog.Event
	Record eventlog.Record
	Delta  Delta
	// Dropped counts the deltas that this subscriber has missed since its last update, by being too slow.
	Dropped int
}

// Subscribe yields a session's events that come after a sequence number, and goes on as they are appended,
// until ctx ends or the caller stops. The session need not exist yet.
//
// A slow subscriber slows nobody, and misses no event: it reads on from the log. Deltas come in their place among the
// events, also from a [Runtime] in another process. Those of one reply are always its beginning, with no gap, even for
// one who subscribes in the middle of it. Its end may be missing; the event has the whole.
func (o *Operator) Subscribe(ctx context.Context, session string, after uint64) iter.Seq2[Update, error] {
	if err := operator.CheckSessionID(session); err != nil {
		return func(yield func(Update, error) bool) { yield(Update{}, err) }
	}
	return o.updates(ctx, session, after)
}

// SubscribeAll is [Operator.Subscribe] for every session, from when the iteration begins. Its deltas come only from this
// Runtime, and not for a reply that was under way by then.
func (o *Operator) SubscribeAll(ctx context.Context) iter.Seq2[Update, error] {
	return o.updates(ctx, "", 0)
}

func (o *Operator) updates(ctx context.Context, session string, after uint64) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		o.deltas.Follow(ctx, o.recorder.Log, session, after, func(u subscribe.Update, err error) bool {
			return yield(Update{Session: u.Session, Event: u.Event, Record: u.Record, Delta: Delta(u.Delta), Dropped: u.Dropped}, err)
		})
	}
}
