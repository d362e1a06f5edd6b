package subscribe

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
)

// reply is how much a subscriber has been sent of one reply. What it is sent is always the reply's beginning: it gets
// nothing more after a delta that it missed, and nothing after the event that closes the reply.
type reply struct {
	after           uint64
	text, reasoning int // in bytes
	closed          bool
}

// ClosesReply reports whether an event ends the writing of a reply, because the reply has come or is given up.
func ClosesReply(body eventlog.Body) bool {
	switch body.(type) {
	case *eventlog.ModelReplied, *eventlog.ModelFailed, *eventlog.ModelAsked, *eventlog.Ended, *eventlog.Claimed, *eventlog.Released:
		return true
	}
	return false
}

// next returns the part of a delta that has not been sent. follows is false if something is missing before it.
func (r *reply) next(d sessionDelta) (rest Delta, follows bool) {
	sent := &r.text
	if d.Reasoning {
		sent = &r.reasoning
	}
	if d.offset > *sent {
		return Delta{}, false
	}
	rest = Delta{d.Text[min(*sent-d.offset, len(d.Text)):], d.Reasoning}
	*sent += len(rest.Text)
	return rest, true
}

// replyOf returns the reply that a delta belongs to, or nil if the subscriber is past the event that closed it.
func (s *subscription) replyOf(ctx context.Context, d sessionDelta) (*reply, error) {
	r := s.replies[d.session]
	if r == nil || r.after < d.after {
		closed, err := s.closedSince(ctx, d.session, d.after)
		if err != nil {
			return nil, err
		}
		r = &reply{after: d.after, closed: closed}
		s.replies[d.session] = r
	}
	if r.closed || r.after > d.after {
		return nil, nil
	}
	return r, nil
}

// closedSince reports whether an event between after and the subscriber's cursor closes a reply.
func (s *subscription) closedSince(ctx context.Context, session string, after uint64) (bool, error) {
	cursor := s.cursors[session]
	if cursor <= after {
		return false, nil
	}
	for e, err := range eventlog.Events(s.log.Read(ctx, session, after)) {
		if err != nil || e.Seq > cursor {
			return false, err
		}
		if ClosesReply(e.Body) {
			return true, nil
		}
	}
	return false, nil
}
