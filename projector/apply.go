package projector

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
)

// Fold applies a session's events to a new state. With an error, it returns the state as far as it came.
func Fold(session string, events iter.Seq2[eventlog.Event, error]) (*State, error) {
	s := New(session)
	return s, s.applyAll(events)
}

func (s *State) applyAll(events iter.Seq2[eventlog.Event, error]) error {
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
	s.f.Tally.Apply(e.Body)
	switch b := e.Body.(type) {
	case *eventlog.Started:
		s.f.Start, s.f.Goal, s.f.History = *b, b.Goal, newHistory(b)
		s.label(b.Labels)
	case *eventlog.Labelled:
		s.label(b.Labels)
	case *eventlog.Claimed:
		s.claimed()
	case *eventlog.Released:
		s.f.Driven = false
	case *eventlog.UserSpoke:
		s.userSpoke(b)
	case *eventlog.ContextAdded:
		s.f.Inbox = append(s.f.Inbox, eventlog.Message{Role: b.Role, Content: b.Content})
	case *eventlog.UsageReported:
		s.f.Spend.cover(b)
	case *eventlog.TurnBegan:
		return s.turnBegan(b)
	case *eventlog.ModelAsked:
		return s.modelAsked(b)
	case *eventlog.ModelReplied:
		s.modelReplied(b)
	case *eventlog.ModelFailed:
		s.modelFailed(b)
	case *eventlog.ReplyCommitted:
		return s.replyCommitted(b)
	case *eventlog.TurnEnded:
		return s.turnEnded()
	case *eventlog.Compacted:
		return s.compacted(b)
	case *eventlog.Ended:
		return s.ended(b)
	default:
		return s.applyToCall(b)
	}
	return nil
}

func (s *State) move(from, to Phase) error {
	was := s.f.Phase
	s.f.Phase = to
	if was != from {
		return fmt.Errorf("the turn is %s, not %s", was, from)
	}
	return nil
}

func (s *State) claimed() {
	s.f.Claim, s.f.Driven = s.f.Head.Seq, true
	if s.f.Phase == PhaseAsked {
		s.f.Phase = PhaseBegun
	}
	for i := range s.f.Batch {
		if call := &s.f.Batch[i]; call.Stage == StageRunning {
			call.Stage = StageInterrupted
		}
	}
}

func (s *State) userSpoke(b *eventlog.UserSpoke) {
	text := b.Content.Text()
	if s.f.Goal == "" {
		s.f.Goal = text
	} else {
		s.f.SubGoal = text
	}
	s.f.Message = userMessage{s.f.Head.Seq, text}
	s.f.Inbox = append(s.f.Inbox, eventlog.Message{Role: eventlog.RoleUser, Content: b.Content})
	s.f.Counts.TurnsSinceMessage = 0
}

func (s *State) emptyInbox() {
	for _, m := range s.f.Inbox {
		s.f.History.add(m)
	}
	s.f.Inbox, s.f.Heard = nil, s.f.Message
}

func (s *State) turnBegan(b *eventlog.TurnBegan) error {
	if want := s.Turn(); b.Turn != want {
		return fmt.Errorf("turn %d is next, not turn %d", want, b.Turn)
	}
	s.emptyInbox()
	s.f.Aside, s.f.FollowUp, s.f.Ended = b.Aside, false, nil
	return s.move(PhaseIdle, PhaseBegun)
}

func (s *State) modelAsked(b *eventlog.ModelAsked) error {
	s.f.Counts.ModelCalls++
	if want := s.f.Counts.ModelCalls; b.Request != want {
		return fmt.Errorf("request %d is next, not request %d", want, b.Request)
	}
	s.f.Clock.startWork()
	return s.move(PhaseBegun, PhaseAsked)
}

func (s *State) awaits(request int) bool {
	return s.f.Phase == PhaseAsked && request == s.f.Counts.ModelCalls
}

// modelReplied counts the spend even of a reply that comes too late to be used.
func (s *State) modelReplied(b *eventlog.ModelReplied) {
	s.spend(b.Model, b.Usage, b.Cost)
	if s.awaits(b.Request) {
		s.f.Clock.countWork()
		s.f.Phase, s.f.Reply = PhaseReplied, b
	}
}

func (s *State) modelFailed(b *eventlog.ModelFailed) {
	if b.Usage != nil {
		s.spend("", b.Usage, b.Cost)
	}
	if s.awaits(b.Request) {
		s.f.Clock.countWork()
		s.f.Phase, s.f.Failure = PhaseFailed, b.Error
	}
}

func (s *State) spend(model string, usage *eventlog.Usage, cost *eventlog.Money) {
	s.f.Spend = s.f.Spend.Plus(spendOf(usage, cost))
	if usage != nil {
		model = cmp.Or(model, s.f.Start.Model)
		put(&s.f.ByModel, model, s.f.ByModel[model].Plus(*usage))
	}
}

func (s *State) replyCommitted(b *eventlog.ReplyCommitted) error {
	if err := s.move(PhaseReplied, PhaseActing); err != nil {
		return err
	}
	s.f.Counts.Turns++
	if s.f.Heard == s.f.Message { // else the turn was begun for an earlier message
		s.f.Counts.TurnsSinceMessage++
	}
	content, err := s.openBatch(s.f.Reply.Content, b.Calls)
	if !s.f.Aside {
		s.f.History.add(eventlog.Message{Role: eventlog.RoleAssistant, Content: content})
	}
	return err
}

func (s *State) turnEnded() error {
	results, err := s.closeBatch()
	s.f.FollowUp = len(results) > 0
	if s.f.FollowUp && !s.f.Aside {
		s.f.History.add(eventlog.Message{Role: eventlog.RoleTool, Content: results})
	}
	return cmp.Or(s.move(PhaseActing, PhaseIdle), err)
}

func (s *State) compacted(b *eventlog.Compacted) error {
	s.emptyInbox()
	s.f.History = newHistory(&s.f.Start)
	if len(b.Summary) > 0 {
		s.f.History.add(eventlog.Message{Role: eventlog.RoleUser, Content: b.Summary})
	}
	return s.move(PhaseIdle, PhaseIdle)
}

func (s *State) ended(b *eventlog.Ended) error {
	f := &s.f
	if f.Halt != nil || b.Reason == eventlog.StopTranscriptEnd {
		s.emptyInbox() // the stop answers what was waiting, or it would be due again at once
	}
	checkpoint := Checkpoint{Head: f.Head, Turns: f.Counts.Turns, Spend: f.Spend, Ended: *b, Heard: f.Heard.Seq}
	if f.Halt == nil && f.Phase == PhaseIdle && f.Reply != nil {
		checkpoint.Answer = f.Reply.Content.Text()
	}
	f.Checkpoints = append(f.Checkpoints, checkpoint)
	f.Ended, f.Halt, f.FollowUp = b, nil, false
	if f.Phase == PhaseFailed {
		f.Phase, f.Failure = PhaseIdle, ""
	}
	return s.move(PhaseIdle, PhaseIdle)
}
