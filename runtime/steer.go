package runtime

import (
	"context"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/operator"
	"github.com/agentlog/agentlog/runtime/policy"
)

// Pause lets what is in flight finish, and has the session start nothing more until [Operator.Resume].
// Messages and approvals are recorded meanwhile. A session that is at rest pauses when it next has work.
func (o *Operator) Pause(ctx context.Context, session string, options ...RequestOption) error {
	return o.steer(ctx, session, options, func(s *fold.State, author eventlog.Author) (eventlog.Input, error) {
		if s.Pausing() != nil {
			return nil, nil
		}
		return &eventlog.PauseRequested{Author: author}, nil
	})
}

// Resume lifts a pause, and takes up a session that ended for a cause that may have been fixed since: see
// [eventlog.StopReason.Resumable]. On any other session it records nothing. [Runtime.Wait] gives what follows. A child
// is resumed with its whole tree.
func (o *Operator) Resume(ctx context.Context, session string, options ...RequestOption) error {
	root := o.Root(ctx, session)
	return o.steer(ctx, root, options, func(s *fold.State, author eventlog.Author) (eventlog.Input, error) {
		resumed, ended := &eventlog.Resumed{Author: author}, s.Ended()
		if s.Guarded() {
			return nil, operator.Guarded(s, "and goes on only there; amend lifts a stop")
		}
		if ended == nil || !ended.Reason.Resumable() {
			if s.Pausing() == nil && s.Paused() == nil && s.PausedChild() == nil && (root == session || ended != nil) {
				return nil, nil
			}
			return resumed, nil
		}
		if history := (*projector.State)(s).Request().Messages; len(history) > 0 && history[len(history)-1].Role == eventlog.RoleAssistant {
			resumed.Message = "The session was interrupted here. Go on."
		}
		return resumed, nil
	})
}

// Resume is [Operator.Resume]. If the session is this runtime's, it also records the runtime's agent and policy there,
// even if the session has nothing to do yet.
func (rt *Runtime) Resume(ctx context.Context, session string, options ...RequestOption) error {
	if err := rt.Operator.Resume(ctx, session, options...); err != nil {
		return err
	}
	return rt.pool.RecordAgent(ctx, session)
}

// Cancel ends the session's work at once: nothing starts after it has returned. A call that is running has its
// context ended, and its outcome is unknown. Its descendants end with it. A new message takes the session up again.
//
// Of a recorded session it ends only the record. If the program still runs, [Operator.Kill] stops its requests.
func (o *Operator) Cancel(ctx context.Context, session string, options ...RequestOption) error {
	author, err := authorOf(options)
	if err != nil {
		return err
	}
	var open []string
	cancel := func(s *fold.State) ([]eventlog.Event, error) {
		for _, call := range s.Batch() {
			if call.Child != "" && call.Stage != fold.StageClosed {
				open = append(open, call.Child)
			}
		}
		if s.StopReason() != "" || s.Head().Seq == 0 {
			return nil, nil
		}
		return []eventlog.Event{{Body: &eventlog.StopRequested{Reason: eventlog.StopCancelled, Author: author}}}, nil
	}
	err = o.recorder.Record(ctx, session, cancel)
	// A driver would cancel the children too, but there may be none, and they would then seem to be waiting still.
	for told := map[string]bool{session: true}; err == nil && len(open) > 0; {
		child := open[0]
		if open = open[1:]; !told[child] {
			told[child], err = true, o.recorder.Append(ctx, child, cancel)
		}
	}
	return err
}

// Amend edits the session's policy, such as its budget or its rules, and has the calls that have not started judged
// again. A session that a budget has stopped goes on once it is also resumed. If the agent's policy changes later, the
// amendment is applied to the new one. In a guarded session, any amendment lifts a stop, even one with no edits.
func (o *Operator) Amend(ctx context.Context, session string, edits []policy.Edit, options ...RequestOption) error {
	r, err := requestOptionsOf(options, revokes|resets)
	if err != nil {
		return err
	}
	return o.recorder.Record(ctx, session, func(s *fold.State) ([]eventlog.Event, error) {
		p, err := controls.Recorded(s.Policy())
		if err != nil {
			return nil, fmt.Errorf("the policy of session %s: %w", session, err)
		}
		if p, err = p.With(edits...); err != nil {
			return nil, err
		}
		amended := &eventlog.Amended{Policy: p.String(), Revokes: r.uses&revokes != 0, Resets: r.uses&resets != 0, Author: r.Author}
		if amended.Policy == s.Policy() && !amended.Revokes && (!amended.Resets || len(s.Amendments()) == 0) && s.GuardStop() == nil {
			return nil, nil
		}
		if err := p.CanTakeOver(s); err != nil {
			return nil, eventlog.Invalid(err)
		}
		return []eventlog.Event{{Body: amended}}, nil
	})
}

// Strike takes a message or a result out of the context before the model is next asked. event is the sequence number of
// the event that holds it. A reply is taken out with its results, and the model is told of the writes among them. The
// log keeps all of it. What states the goal cannot be struck.
func (o *Operator) Strike(ctx context.Context, session string, event uint64, options ...RequestOption) error {
	return o.steer(ctx, session, options, func(s *fold.State, author eventlog.Author) (eventlog.Input, error) {
		switch kind, holds := s.InContext(event); {
		case !holds:
			return nil, eventlog.Invalid(fmt.Errorf("the context of session %s has nothing from event %d", session, event))
		case kind == fold.KindGoal:
			return nil, eventlog.Invalid(fmt.Errorf("event %d states the goal of session %s, which stays; start another session for another goal", event, session))
		case slices.ContainsFunc(s.Strikes(), func(earlier eventlog.Struck) bool { return earlier.Event == event }):
			return nil, nil
		}
		return &eventlog.Struck{Event: event, Author: author}, nil
	})
}

// steer records the input that ask makes, if it makes one, with the author that the options name.
func (o *Operator) steer(ctx context.Context, session string, options []RequestOption, ask func(*fold.State, eventlog.Author) (eventlog.Input, error)) error {
	author, err := authorOf(options)
	if err != nil {
		return err
	}
	return o.recorder.Record(ctx, session, func(s *fold.State) ([]eventlog.Event, error) {
		body, err := ask(s, author)
		if body == nil {
			return nil, err
		}
		return []eventlog.Event{{Body: body}}, err
	})
}

// Kill turns on the kill switch of the whole log. Once it returns, no session records the start of a model call or a
// tool that then runs. Each session that has work to do ends as if cancelled, with the reason [eventlog.StopKilled],
// until [Operator.LiftKill].
func (o *Operator) Kill(ctx context.Context, options ...RequestOption) error {
	return o.setKill(ctx, true, options)
}

// LiftKill lets sessions run again. Those that the switch has ended stay so until they are resumed.
func (o *Operator) LiftKill(ctx context.Context, options ...RequestOption) error {
	return o.setKill(ctx, false, options)
}

// Killed returns the event that turned the log's kill switch on, or nil if the switch is off.
func (o *Operator) Killed(ctx context.Context) (*eventlog.KillSwitched, error) {
	return o.recorder.Kill.Read(ctx)
}

func (o *Operator) setKill(ctx context.Context, on bool, options []RequestOption) error {
	author, err := authorOf(options)
	if err != nil {
		return err
	}
	return o.recorder.SetKill(ctx, on, author)
}
