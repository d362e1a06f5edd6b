package runtime

import (
	"context"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/toolcall"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/schema"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// Approve lets a held call run; [Runtime.Wait] gives what follows. The call may be a descendant's. Giving the same
// answer again changes nothing. Giving another is an [ErrNotPending], and so is the same answer from another person or
// with another reason. While the kill switch is on, the error is an [ErrKilled].
func (o *Operator) Approve(ctx context.Context, session, call string, options ...RequestOption) error {
	r, err := requestOptionsOf(options, editsArgs|standing|hasSeen)
	if err != nil {
		return err
	}
	forSession := r.uses&standing != 0
	key := fmt.Sprintf("approved %t %s", forSession, eventlog.ToolCall{Args: r.args}.Digest())
	approve := func(s *fold.State, c *fold.Call) (eventlog.Input, error) {
		if r.uses&hasSeen != 0 && projector.LastSeq(s.Unheard()) > r.seen {
			return nil, fmt.Errorf("session %s, call %s is not approved: %w", session, call, ErrNewMessage)
		}
		given := &eventlog.ApprovalGiven{Call: call, Digest: c.Digest(), Granted: true, Standing: forSession, Author: r.Author}
		def, _ := s.Tool(c.Tool)
		given.SameArgs = forSession && (def.Sandbox != "" || toolcall.HasCommand(c.Tool, c.Args))
		if r.uses&editsArgs == 0 {
			return given, nil
		}
		if err := schema.Check(def.Schema, r.args); err != nil {
			return nil, eventlog.Invalid(fmt.Errorf("call %s cannot be edited so: %w", call, err))
		}
		given.Args, given.Message = r.args, "A person changed this call's arguments to: "+r.args
		return given, nil
	}
	return o.recorder.Answer(ctx, session, operator.Answer{Call: call, Stage: fold.StageHeld, Key: key, Approves: true, Author: r.Author, Input: approve})
}

// Deny refuses a held call. In all else it is like [Operator.Approve].
func (o *Operator) Deny(ctx context.Context, session, call string, options ...RequestOption) error {
	author, err := authorOf(options)
	if err != nil {
		return err
	}
	deny := func(_ *fold.State, c *fold.Call) (eventlog.Input, error) {
		return &eventlog.ApprovalGiven{Call: call, Digest: c.Digest(), Author: author}, nil
	}
	return o.recorder.Answer(ctx, session, operator.Answer{Call: call, Stage: fold.StageHeld, Key: "denied", Author: author, Input: deny})
}

// Resolve says what became of a call in doubt: [eventlog.OutcomeOK] if it took effect, [eventlog.OutcomeNotRun] if it
// did not, or [eventlog.OutcomeUnknown]. The call is never run again. While the call's command is still running, saying
// that it did not take effect is an [ErrStillRunning]. In all else Resolve is like [Operator.Approve].
func (o *Operator) Resolve(ctx context.Context, session, call string, as eventlog.Outcome, options ...RequestOption) error {
	if as != eventlog.OutcomeOK && as != eventlog.OutcomeNotRun && as != eventlog.OutcomeUnknown {
		return eventlog.Invalid(fmt.Errorf("a call in doubt is resolved as ok, not_run or unknown, not %q", as))
	}
	author, err := authorOf(options)
	if err != nil {
		return err
	}
	resolve := func(_ *fold.State, c *fold.Call) (eventlog.Input, error) {
		if as == eventlog.OutcomeNotRun {
			if err := o.recorder.CheckEnded(c); err != nil {
				return nil, err
			}
		}
		return &eventlog.DoubtResolved{Call: call, Outcome: as, Author: author}, nil
	}
	return o.recorder.Answer(ctx, session, operator.Answer{Call: call, Stage: fold.StageInDoubt, Key: string(as), Author: author, Input: resolve})
}
