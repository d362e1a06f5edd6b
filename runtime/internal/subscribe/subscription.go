package subscribe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/livetext"
)

// Update is what a subscriber gets. runtime.Update, its public form, describes the fields.
type Update struct {
	Session string
	Event   eventlog.Event
	Record  eventlog.Record
	Delta   Delta
	Dropped int
}

// subscription merges the log's events and the hub's deltas for one subscriber.
type subscription struct {
	log     eventlog.Log
	session string            // empty for all sessions
	cursors map[string]uint64 // the last event yielded, of each session that is not at rest
	replies map[string]*reply // the latest reply of which a delta has come, in each of those sessions
	deltas  *deltaQueue
	relayed *livetext.Reader // the deltas of other runtimes; nil if they do not reach this subscriber
	early   []sessionDelta   // deltas that came before the log reported any change to their session
	yield   func(Update, error) bool
	stopped bool
}

// Follow yields the updates of a session that come after a sequence number, until ctx ends or yield returns false.
// If session is empty, it follows every session from now on.
func (h *Hub) Follow(ctx context.Context, log eventlog.Log, session string, after uint64, yield func(Update, error) bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := subscription{log: log, session: session, cursors: map[string]uint64{}, replies: map[string]*reply{}, deltas: h.join(session), yield: yield}
	defer h.leave(s.deltas)
	if session != "" {
		s.cursors[session] = after
	}
	// A subscriber to all sessions would have every reply sent to every replica, and mostly wants only events.
	if session != "" && h.board != nil {
		s.relayed = h.board.Listen(session, h)
		defer s.relayed.Close()
	}
	if err := s.follow(ctx); !s.stopped && ctx.Err() == nil {
		yield(Update{}, cmp.Or(err, eventlog.ErrClosed))
	}
}

func (s *subscription) follow(ctx context.Context) (err error) {
	var (
		heads   <-chan eventlog.Head
		changes <-chan eventlog.Change
		relayed <-chan struct{}
	)
	if s.relayed != nil {
		relayed = s.relayed.Ready()
	}
	if s.session != "" {
		heads, err = s.log.Watch(ctx, s.session)
	} else {
		changes, err = s.log.Changes(ctx)
	}
	for open := true; err == nil && open && !s.stopped; {
		change := eventlog.Change{Stream: eventlog.Stream{Session: s.session}}
		select {
		case <-s.deltas.ready:
			err = s.sendDeltas(ctx, s.deltas.take())
			continue
		case <-relayed:
			err = s.sendDeltas(ctx, s.takeRelayed())
			continue
		case change.Head, open = <-heads:
		case change, open = <-changes:
		}
		if open && !strings.HasPrefix(change.Session, eventlog.SystemPrefix) {
			err = s.sendChange(ctx, change)
		}
	}
	if err == nil {
		err = s.errIfPruned(ctx)
	}
	return err
}

// sendChange sends the events of a change. The deltas that wait go first, since any of them may have come before these
// events.
func (s *subscription) sendChange(ctx context.Context, change eventlog.Change) error {
	if _, known := s.cursors[change.Session]; !known {
		s.cursors[change.Session] = change.After
	}
	var waiting []sessionDelta
	s.early = slices.DeleteFunc(s.early, func(d sessionDelta) bool {
		if d.session == change.Session {
			waiting = append(waiting, d)
		}
		return d.session == change.Session
	})
	if err := s.sendDeltas(ctx, slices.Concat(waiting, s.deltas.take(), s.takeRelayed())); err != nil {
		return err
	}
	last, err := s.sendEvents(ctx, change.Session, change.Head.Seq)
	if _, atRest := last.(*eventlog.Ended); atRest && s.session == "" && s.cursors[change.Session] == change.Head.Seq {
		delete(s.cursors, change.Session)
		delete(s.replies, change.Session)
	}
	return err
}

func (s *subscription) takeRelayed() (deltas []sessionDelta) {
	if s.relayed == nil {
		return nil
	}
	for _, p := range s.relayed.Take() {
		if !p.Ends {
			deltas = append(deltas, sessionDelta{Delta{p.Text, p.Reasoning}, p.Session, p.After, p.Offset})
		}
	}
	return deltas
}

func (s *subscription) sendDeltas(ctx context.Context, deltas []sessionDelta) error {
	for _, d := range deltas {
		if err := s.sendDelta(ctx, d); err != nil || s.stopped {
			return err
		}
	}
	return nil
}

// sendDelta sends a delta, after the events that led up to its reply.
func (s *subscription) sendDelta(ctx context.Context, d sessionDelta) error {
	if _, known := s.cursors[d.session]; !known {
		if s.early = append(s.early, d); len(s.early) > maxQueuedDeltas {
			s.early = s.early[1:]
			s.deltas.dropped.Add(1)
		}
		return nil
	}
	if _, err := s.sendEvents(ctx, d.session, d.after); err != nil {
		return err
	}
	r, err := s.replyOf(ctx, d)
	if err != nil || r == nil {
		return err
	}
	if delta, follows := r.next(d); !follows {
		s.deltas.dropped.Add(1)
	} else if delta.Text != "" {
		s.send(Update{Session: d.session, Delta: delta})
	}
	return nil
}

// sendEvents sends a session's events up to a sequence number, and returns the body of the last one that it sent.
func (s *subscription) sendEvents(ctx context.Context, session string, upTo uint64) (last eventlog.Body, err error) {
	if s.stopped || s.cursors[session] >= upTo {
		return nil, nil
	}
	for record, err := range s.log.Read(ctx, session, s.cursors[session]) {
		update := Update{Session: session, Record: record}
		if err == nil {
			update.Event, err = record.Decode()
		}
		if s.session == "" && errors.Is(err, eventlog.ErrPruned) { // the other sessions go on
			delete(s.cursors, session)
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		s.cursors[session], last = record.Seq, update.Event.Body
		if r := s.replies[session]; r != nil && ClosesReply(last) {
			r.closed = true
		}
		if s.send(update); s.stopped || record.Seq == upTo {
			break
		}
	}
	return last, nil
}

// errIfPruned tells whether the watch of one session has ended because that session was erased.
func (s *subscription) errIfPruned(ctx context.Context) error {
	if s.session == "" || s.stopped {
		return nil
	}
	for _, err := range s.log.Read(ctx, s.session, s.cursors[s.session]) {
		if errors.Is(err, eventlog.ErrPruned) {
			return err
		}
	}
	return nil
}

func (s *subscription) send(update Update) {
	if !s.stopped {
		update.Dropped = int(s.deltas.dropped.Swap(0))
		s.stopped = !s.yield(update, nil)
	}
}
