package runtime

import (
	"context"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// AnswerOption adds something to a person's answer about a call.
type AnswerOption func(*answer)

type answer struct{ by, why string }

// By records who answered.
func By(who string) AnswerOption { return func(a *answer) { a.by = who } }

// Because records why. The model is told, unless the answer is an approval.
func Because(why string) AnswerOption { return func(a *answer) { a.why = why } }

// Approve lets a held call run. It returns once the approval is durable; [Runtime.Wait] gives what follows.
// Giving the same answer again changes nothing, and giving another is an [ErrNotPending].
func (rt *Runtime) Approve(ctx context.Context, session, call string, options ...AnswerOption) error {
	return rt.answer(ctx, session, call, projector.StageHeld, "approved", approval(call, true, options))
}

// Deny refuses a held call, and is otherwise as [Runtime.Approve].
func (rt *Runtime) Deny(ctx context.Context, session, call string, options ...AnswerOption) error {
	return rt.answer(ctx, session, call, projector.StageHeld, "denied", approval(call, false, options))
}

// Resolve says what became of a call in doubt: [eventlog.OutcomeOK] if it took effect, [eventlog.OutcomeNotRun]
// if it did not, or [eventlog.OutcomeUnknown]. The call is never run again. It is otherwise as [Runtime.Approve].
func (rt *Runtime) Resolve(ctx context.Context, session, call string, as eventlog.Outcome, options ...AnswerOption) error {
	if as != eventlog.OutcomeOK && as != eventlog.OutcomeNotRun && as != eventlog.OutcomeUnknown {
		return fmt.Errorf("a call in doubt is resolved as ok, not_run or unknown, not %q", as)
	}
	a := answerOf(options)
	return rt.answer(ctx, session, call, projector.StageInDoubt, string(as), &eventlog.DoubtResolved{Call: call, Outcome: as, By: a.by, Why: a.why})
}

func answerOf(options []AnswerOption) (a answer) {
	for _, option := range options {
		option(&a)
	}
	return a
}

func approval(call string, granted bool, options []AnswerOption) *eventlog.ApprovalGiven {
	a := answerOf(options)
	return &eventlog.ApprovalGiven{Call: call, Granted: granted, By: a.by, Why: a.why}
}

// answer records an input for a call that waits at a stage. What was said is part of its key.
func (rt *Runtime) answer(ctx context.Context, session, call string, waits projector.Stage, said string, body eventlog.Input) error {
	key := call + ":" + said
	_, err := rt.submit(ctx, session, newRequest(func(s *projector.State) ([]eventlog.Event, error) {
		if s.Head().Seq == 0 || s.Keyed(key) > 0 {
			return noInput(s)
		}
		if c := s.Call(call); c == nil || c.Stage != waits {
			return nil, fmt.Errorf("session %s, call %s: %w", session, call, ErrNotPending)
		}
		return []eventlog.Event{{Key: key, Body: body}}, nil
	}))
	return err
}
