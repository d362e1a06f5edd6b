package fold

import (
	"errors"
	"fmt"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
)

// Fold applies a session's events to a new state. With an error, it returns the state as far as it came.
func Fold(session string, events iter.Seq2[eventlog.Event, error]) (*State, error) {
	s := New(session)
	return s, s.ApplyAll(events)
}

func (s *State) ApplyAll(events iter.Seq2[eventlog.Event, error]) error {
	for e, err := range events {
		if err == nil {
			err = s.Apply(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Apply folds the next event into the state, which keeps parts of it. An event that cannot follow
// the ones before it is an [eventlog.ErrDamaged], after which the state is fit only for showing.
func (s *State) Apply(e eventlog.Event) error {
	if e.Needs > eventlog.ReaderVersion && s.f.Needs == "" {
		s.f.Needs = e.Body.Kind()
	}
	repeated := s.Keyed(e.Key) > 0
	err := s.advance(e)
	if err == nil && !repeated {
		err = s.apply(e)
	}
	// Past an event that this release cannot act on, the others may well make no sense to it.
	if err != nil && s.f.Needs == "" {
		return fmt.Errorf("session %s is %w: event %d (%s): %w", s.f.Session, eventlog.ErrDamaged, e.Seq, e.Body.Kind(), err)
	}
	return nil
}

// Understood returns an [eventlog.ErrTooNew] if the session holds an event that this release cannot act on.
func (s *State) Understood() error {
	if s.f.Needs == "" {
		return nil
	}
	return fmt.Errorf("session %s has a %q event, which %w", s.f.Session, s.f.Needs, eventlog.ErrTooNew)
}

// advance does what is the same for every kind of event.
func (s *State) advance(e eventlog.Event) error {
	_, starts := e.Body.(*eventlog.Started)
	inPlace := e.Seq == s.f.Head.Seq+1 && starts == (e.Seq == 1)
	s.f.Head = e.Head
	if !inPlace {
		return errors.New("it is out of place")
	}
	s.f.Clock.tick(e.At)
	return nil
}

func (s *State) apply(e eventlog.Event) error {
	if e.Key != "" {
		put(&s.f.Keys, e.Key, e.Seq)
	}
	s.f.Tally.Apply(e.Body, s.f.Counts.Turns)
	switch b := e.Body.(type) {
	case *eventlog.Started:
		s.f.Start, s.f.Setup, s.f.Policy, s.f.Goal = *b, b.Setup, b.Policy, b.Goal
		s.f.Lineage.Agent, s.f.Copies.Mark = b.Policy, b.Mark
		s.f.History.setUp(&b.Setup)
		s.keepListings(b.Listings...)
		s.label(b.Labels)
	case *eventlog.Labelled:
		s.label(b.Labels)
	case *eventlog.UserSpoke:
		s.userSpoke(b)
	case *eventlog.ContextAdded:
		s.contextAdded(b)
	case *eventlog.UsageReported:
		s.f.Spend.cover(b)
	case *eventlog.FactJudged:
		s.factJudged(b)
	case *eventlog.Ended:
		return s.ended(b)
	default:
		return s.applyToControl(b)
	}
	return nil
}

func (s *State) userSpoke(b *eventlog.UserSpoke) {
	text, kind := b.Content.Text(), KindUser
	if s.f.Goal == "" {
		s.f.Goal, kind = text, KindGoal
	} else {
		s.f.SubGoal = text
	}
	s.f.Message = userMessage{s.f.Head.Seq, text}
	s.f.Unheard = append(s.f.Unheard, s.f.Message)
	s.f.Inbox = append(s.f.Inbox, s.newItem(kind, eventlog.RoleUser, b.Content))
	s.f.Counts.TurnsSinceMessage, s.f.Trail = 0, nil
	s.ageApprovals()
}

func (s *State) contextAdded(b *eventlog.ContextAdded) {
	kind := KindTold
	if b.Pinned {
		kind = KindGoal
	}
	s.f.Inbox = append(s.f.Inbox, s.newItem(kind, b.Role, b.Content))
}

// mention has the model hear something of the runtime's, whenever it is next asked.
func (s *State) mention(content eventlog.Content) {
	if len(content) > 0 {
		s.f.Inbox = append(s.f.Inbox, s.newItem(KindTold, eventlog.RoleUser, content))
	}
}

func (s *State) emptyInbox() { s.hear(len(s.f.Inbox), s.f.Message) }

// hear moves the first n messages of the inbox to the history. The last of the user's among them is latest.
func (s *State) hear(n int, latest userMessage) {
	n = min(n, len(s.f.Inbox))
	for _, m := range s.f.Inbox[:n] {
		s.f.History.add(m)
	}
	s.f.Inbox, s.f.Heard = append([]item(nil), s.f.Inbox[n:]...), latest
	s.f.Unheard = without(s.f.Unheard, func(m userMessage) bool { return m.Seq <= latest.Seq })
}

func (s *State) ended(b *eventlog.Ended) error {
	f := &s.f
	switch { // a stop answers what was waiting, or it would be due again at once
	case f.Stop.Request != nil:
		s.hear(f.Stop.Inbox, f.Stop.Message)
	case f.Halt != nil || b.Reason.Final() || b.Reason == eventlog.StopTranscriptEnd, b.Reason == eventlog.StopContextTooLong && f.Phase == PhaseIdle:
		s.emptyInbox()
	}
	if f.Phase == PhaseAsked {
		f.Clock.countWork()
		s.dropRequest()
	}
	s.rest(b)
	f.Ended, f.Halt, f.Stop, f.FollowUp, f.Gap, f.Checks = b, nil, stop{}, false, false, nil
	f.Failure, f.Attempts, f.Revisions = nil, Attempts{}, Revisions{}
	f.Errand, f.Pressure, f.Throttle, f.Barred = nil, Pressure{}, throttle{}, nil
	s.dropPause()
	if f.Phase == PhaseActing {
		return errors.New("the turn has not ended")
	}
	f.Phase = PhaseIdle
	return nil
}
