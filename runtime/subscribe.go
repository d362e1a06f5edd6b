package runtime

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// Update is what a subscriber gets: an event, or a delta of a reply that is being written.
type Update struct {
	Session string
	// Event has a Body if the update is one, and then Record is its stored form.
	Event  eventlog.Event
	Record eventlog.Record
	Delta  Delta
	// Dropped counts the deltas that this subscriber has missed since its last update, by being too slow.
	Dropped int
}

// Subscribe yields a session's events that come after a sequence number, and goes on as they are appended,
// until ctx ends or the caller stops. The session need not exist yet.
//
// A slow subscriber slows nobody, and misses no event: it reads on from the log. Deltas come only from
// the [Runtime] that is asking the model, in their place among the events, and may be dropped.
// One who subscribes in the middle of a reply first gets what there is of it.
func (o *Operator) Subscribe(ctx context.Context, session string, after uint64) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		s := subscription{log: o.log, only: session, cursors: map[string]uint64{session: after}, yield: yield}
		if err := checkSessionID(session); err != nil {
			yield(Update{}, err)
			return
		}
		s.run(ctx, &o.deltas)
	}
}

// SubscribeAll is [Operator.Subscribe] for every session, from when the iteration begins.
func (o *Operator) SubscribeAll(ctx context.Context) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		s := subscription{log: o.log, cursors: map[string]uint64{}, yield: yield}
		s.run(ctx, &o.deltas)
	}
}

type subscription struct {
	log     eventlog.Log
	only    string
	cursors map[string]uint64 // the last event yielded, of each session that is not at rest
	deltas  *deltaQueue
	early   []placedDelta // those that have overtaken the first change of their session
	yield   func(Update, error) bool
	stopped bool
}

func (s *subscription) run(ctx context.Context, hub *deltaHub) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.deltas = hub.join(s.only)
	defer hub.leave(s.deltas)
	if err := s.follow(ctx); !s.stopped && ctx.Err() == nil {
		s.yield(Update{}, cmp.Or(err, eventlog.ErrClosed))
	}
}

func (s *subscription) follow(ctx context.Context) (err error) {
	var (
		heads   <-chan eventlog.Head
		changes <-chan eventlog.Change
	)
	if s.only != "" {
		heads, err = s.log.Watch(ctx, s.only)
	} else {
		changes, err = s.log.Changes(ctx)
	}
	for open := true; err == nil && open && !s.stopped; {
		change := eventlog.Change{Stream: eventlog.Stream{Session: s.only}}
		select {
		case d := <-s.deltas.queue:
			err = s.passDelta(ctx, d)
			continue
		case change.Head, open = <-heads:
		case change, open = <-changes:
		}
		if open && !strings.HasPrefix(change.Session, eventlog.SystemPrefix) {
			err = s.passChange(ctx, change)
		}
	}
	return err
}

// passChange first passes the deltas that wait, since any of them may have come before these events.
func (s *subscription) passChange(ctx context.Context, change eventlog.Change) error {
	if _, known := s.cursors[change.Session]; !known {
		s.cursors[change.Session] = change.After
	}
	var waiting []placedDelta
	s.early = slices.DeleteFunc(s.early, func(d placedDelta) bool {
		if d.session == change.Session {
			waiting = append(waiting, d)
		}
		return d.session == change.Session
	})
	for range len(s.deltas.queue) {
		waiting = append(waiting, <-s.deltas.queue)
	}
	for _, d := range waiting {
		if err := s.passDelta(ctx, d); err != nil {
			return err
		}
	}
	last, err := s.passEvents(ctx, change.Session, change.Head.Seq)
	if _, atRest := last.(*eventlog.Ended); atRest && s.only == "" && s.cursors[change.Session] == change.Head.Seq {
		delete(s.cursors, change.Session)
	}
	return err
}

func (s *subscription) passDelta(ctx context.Context, d placedDelta) error {
	if _, known := s.cursors[d.session]; !known {
		if s.early = append(s.early, d); len(s.early) > maxQueuedDeltas {
			s.early = s.early[1:]
			s.deltas.dropped.Add(1)
		}
		return nil
	}
	_, err := s.passEvents(ctx, d.session, d.after)
	if err == nil {
		s.pass(Update{Session: d.session, Delta: d.Delta})
	}
	return err
}

// passEvents returns the body of the last event that it passed.
func (s *subscription) passEvents(ctx context.Context, session string, upTo uint64) (last eventlog.Body, err error) {
	if s.stopped || s.cursors[session] >= upTo {
		return nil, nil
	}
	for record, err := range s.log.Read(ctx, session, s.cursors[session]) {
		update := Update{Session: session, Record: record}
		if err == nil {
			update.Event, err = record.Decode()
		}
		if err != nil {
			return nil, err
		}
		s.cursors[session], last = record.Seq, update.Event.Body
		if s.pass(update); s.stopped || record.Seq == upTo {
			break
		}
	}
	return last, nil
}

func (s *subscription) pass(update Update) {
	if !s.stopped {
		update.Dropped = int(s.deltas.dropped.Swap(0))
		s.stopped = !s.yield(update, nil)
	}
}
