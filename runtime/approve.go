package runtime

import (
	"context"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/schema"
	"github.com/agentlog/agentlog/projector"
)

const approved = "approved"

// Approve lets a held call run; [Runtime.Wait] gives what follows.
// The call may be a descendant's. Giving the same answer again changes nothing, and giving another is an [ErrNotPending].
func (o *Operator) Approve(ctx context.Context, session, call string, options ...RequestOption) error {
	r, err := remarksOf(options, editsArgs|standing|hasSeen)
	if err != nil {
		return err
	}
	forSession := r.uses&standing != 0
	said := fmt.Sprintf("%s %t %s", approved, forSession, eventlog.ToolCall{Args: r.args}.Digest())
	return o.answer(ctx, session, call, fold.StageHeld, said, func(s *fold.State, c *fold.Call) (eventlog.Input, error) {
		if r.uses&hasSeen != 0 && projector.LastSeq(s.Unheard()) > r.seen {
			return nil, fmt.Errorf("session %s, call %s is not approved: %w", session, call, ErrNewMessage)
		}
		given := &eventlog.ApprovalGiven{Call: call, Digest: c.Digest(), Granted: true, Standing: forSession, Author: r.Author}
		def, _ := s.Tool(c.Tool)
		given.SameArgs = forSession && (def.Sandbox != "" || controls.RunsCommand(c.ToolCall))
		if r.uses&editsArgs == 0 {
			return given, nil
		}
		if err := schema.Check(def.Schema, r.args); err != nil {
			return nil, eventlog.Invalid(fmt.Errorf("call %s cannot be edited so: %w", call, err))
		}
		given.Args, given.Message = r.args, "A person changed this call's arguments to: "+r.args
		return given, nil
	})
}

// Deny refuses a held call, and is otherwise as [Operator.Approve].
func (o *Operator) Deny(ctx context.Context, session, call string, options ...RequestOption) error {
	author, err := authorOf(options)
	if err != nil {
		return err
	}
	return o.answer(ctx, session, call, fold.StageHeld, "denied", func(_ *fold.State, c *fold.Call) (eventlog.Input, error) {
		return &eventlog.ApprovalGiven{Call: call, Digest: c.Digest(), Author: author}, nil
	})
}

// Resolve says what became of a call in doubt: [eventlog.OutcomeOK] if it took effect, [eventlog.OutcomeNotRun]
// if it did not, or [eventlog.OutcomeUnknown]. The call is never run again. That it did not is an
// [ErrStillRunning] until its command has ended. It is otherwise as [Operator.Approve].
func (o *Operator) Resolve(ctx context.Context, session, call string, as eventlog.Outcome, options ...RequestOption) error {
	if as != eventlog.OutcomeOK && as != eventlog.OutcomeNotRun && as != eventlog.OutcomeUnknown {
		return eventlog.Invalid(fmt.Errorf("a call in doubt is resolved as ok, not_run or unknown, not %q", as))
	}
	author, err := authorOf(options)
	if err != nil {
		return err
	}
	return o.answer(ctx, session, call, fold.StageInDoubt, string(as), func(_ *fold.State, c *fold.Call) (eventlog.Input, error) {
		if as == eventlog.OutcomeNotRun {
			if err := o.checkEnded(c); err != nil {
				return nil, err
			}
		}
		return &eventlog.DoubtResolved{Call: call, Outcome: as, Author: author}, nil
	})
}

// answer records an input for a call that waits at a stage. What was said is part of its key.
func (o *Operator) answer(
	ctx context.Context, session, call string, waits fold.Stage, said string,
	input func(*fold.State, *fold.Call) (eventlog.Input, error),
) error {
	if err := checkSessionID(session); err != nil {
		return err
	}
	maker, err := o.makerOf(ctx, session, call)
	if err != nil {
		return err
	}
	return o.recordGranting(ctx, maker, standingGrant{call, session}, func(s *fold.State) ([]eventlog.Event, error) {
		key := call + ":" + said
		if strings.HasPrefix(said, approved) { // after a revocation, the same approval is a new one
			key += fmt.Sprint(":", s.Revocations())
		}
		c := s.Call(call)
		if c != nil && c.AskedAgain > 0 { // and so is one that the call was held for again
			key += fmt.Sprint(":", c.AskedAgain)
		}
		var why string
		switch {
		case s.Keyed(key) > 0:
			return nil, nil
		case c == nil:
			why = "it is not open"
		case s.Stopping() != nil:
			why = "the session was " + string(s.Stopping().Reason)
		case c.Stage != waits:
			why = "it is " + string(c.Stage)
		case waits == fold.StageHeld && c.Until != 0 && c.Until <= max(eventlog.At(o.now()), s.Latest()):
			why = "the request has lapsed"
		default:
			body, err := input(s, c)
			return []eventlog.Event{{Key: key, Body: body}}, err
		}
		return nil, fmt.Errorf("session %s, call %s: %w: %s", session, call, ErrNotPending, why)
	})
}
