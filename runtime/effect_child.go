package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/policy"
)

// childRun drives the child of a call until that is at rest. Its ancestors' drivers wait for it, so a tree is driven in one place.
type childRun struct {
	*driver
	call Call
	tool *Tool // nil if the agent no longer has it
	// over is set if the call has been closed, and the child is only to be stopped.
	over bool
}

// childAnswer is all that a run has to record in the parent, or else why the parent's driver cannot go on either.
type childAnswer struct {
	*eventlog.ChildReported
	result *eventlog.ToolReturned
	err    error
}

// dismissChildren has each child whose call is over driven to its end, once.
func (d *driver) dismissChildren() {
	var dismissing []string
	for _, call := range d.state.Dismissed() {
		if dismissing = append(dismissing, call.ID); !slices.Contains(d.effects.dismissing, call.ID) {
			d.startChild(&call)
		}
	}
	d.effects.dismissing = dismissing
}

// childrenWorkedUntil is zero if no child is at work. One that cannot be read is reported when it is driven.
func (d *driver) childrenWorkedUntil(s *fold.State, depth int) (until eventlog.Time) {
	for _, call := range s.Batch() {
		if call.Child == "" || call.Stage != fold.StageRunning || depth == 0 {
			continue
		}
		if child, err := fold.Load(d.storage, d.rt.log, call.Child); err == nil {
			until = max(until, child.WorkedUntil(), d.childrenWorkedUntil(child, depth-1))
		}
	}
	return until
}

// startChild takes a call that has just started, or one that has been dismissed.
func (d *driver) startChild(c *fold.Call) {
	run := &childRun{driver: newDriver(d.rt, c.Child), call: d.callOf(c), over: c.Stage == fold.StageClosed}
	run.life, run.line, run.tree = d.effects.driving, d.line.through(d.session, c.ID), d.tree
	unfit := errors.New("the agent no longer has this tool")
	if tool := d.agent.tool(c.Tool); tool != nil && tool.child != nil {
		run.role, unfit = d.rt.roleUnder(&d.agent, (*policy.Policy)(d.policy), tool.child)
		run.tool, run.follows = tool, d.rt.cast[tool.child].agent.Policy == nil
	}
	earlier := d.effects.adopt(run.driver)
	go func() {
		if earlier != nil { // it is to stop, and still has the lease
			earlier.nudge()
			<-earlier.done
		}
		d.effects.answers <- run.answer(unfit)
		close(run.done)
	}()
}

func (r *childRun) answer(unfit error) eventlog.Input {
	var err error
	if r.state, err = loadOrNew(r.storage, r.rt.log, r.session); err != nil {
		return r.broke(err)
	}
	briefed := r.state.HandedOver() != nil && r.state.HandedOver().Call == r.call.ID
	if r.over {
		return r.stop(briefed, unfit)
	}
	first := newRequest(noInput)
	if unfit == nil && !briefed {
		first.input, unfit = r.work()
	}
	if unfit == nil {
		if unfit = r.drive(&first); unfit != nil && !errors.Is(unfit, ErrNotOurs) {
			return r.broke(unfit)
		}
	}
	switch {
	case r.life.Err() != nil:
		return nil
	case unfit != nil:
		return r.gaveUp(briefed, unfit)
	case r.state.Head().Seq == 0 || r.line.stop() != nil: // its call is over, or is about to be, and it is then dismissed
		return nil
	}
	return &childAnswer{ChildReported: r.state.ReportTo(r.call.ID), result: r.result()}
}

func (r *childRun) broke(err error) eventlog.Input {
	if r.life.Err() != nil || r.rt.draining.Err() != nil {
		return nil
	}
	return &childAnswer{err: fmt.Errorf("its child %s: %w", r.session, err)}
}

// stop needs nothing of the child's agent, which may be gone or be another by now.
func (r *childRun) stop(briefed bool, unfit error) eventlog.Input {
	if start := r.state.Started(); start.Parent != r.call.Session {
		r.state = fold.New(r.session)
	} else if briefed {
		if unfit != nil || start.Agent != r.agent.Name {
			r.role = &role{agent: Agent{Name: start.Agent, Policy: r.rt.agent.Policy}, setup: *r.state.Setup()}
		}
		if err := r.drive(new(newRequest(noInput))); err != nil || r.life.Err() != nil {
			return r.broke(err)
		}
	}
	report := r.state.ReportTo(r.call.ID)
	report.Reason = cmp.Or(report.Reason, eventlog.StopCancelled)
	return &childAnswer{ChildReported: report}
}

// gaveUp cannot say that the call did nothing if its child has been at work.
func (r *childRun) gaveUp(briefed bool, why error) eventlog.Input {
	returned := &eventlog.ToolReturned{Call: r.call.ID, Outcome: eventlog.OutcomeNotRun, Content: eventlog.Text(decide.NotRunMessage(reasonText(why)))}
	if briefed {
		returned.Outcome, returned.Content = eventlog.OutcomeUnknown, eventlog.Text("The child could not go on: "+reasonText(why)+"\n"+decide.EffectUnknown)
	}
	return returned
}

// work is the input that gives the child its brief.
func (r *childRun) work() (inputFunc, error) {
	var brief Brief
	asked := effect{timeout: hookTimeout, broke: func(why error) eventlog.Input { return checked("", "", why) }}
	asked.run = func(ctx context.Context) eventlog.Input {
		made, err := r.tool.brief(ctx, r.call)
		if ctx.Err() == nil {
			brief = made
		}
		return checked("", "", cmp.Or(err, ctx.Err()))
	}
	if answer, _ := asked.answer(r.life).(*eventlog.Checked); answer == nil || answer.Verdict != eventlog.VerdictAllow {
		return nil, errors.New(cmp.Or(answer, new(eventlog.Checked)).Message)
	}
	m, err := brief.message(r.call.ID)
	if err != nil {
		return nil, err
	}
	return func(s *fold.State) ([]eventlog.Event, error) { return r.handOver(s, &brief, m), nil }, nil
}

func (r *childRun) handOver(s *fold.State, brief *Brief, m *message) []eventlog.Event {
	if s.Keyed(m.key) > 0 || r.line.stop() != nil {
		return nil
	}
	handed := eventlog.Event{Body: &eventlog.HandedOver{From: cmp.Or(brief.From, r.call.Session), To: r.session, Call: r.call.ID, State: brief.State, Checked: brief.Checked, Worktree: brief.Worktree}}
	if s.Head().Seq > 0 {
		events := []eventlog.Event{handed, m.spoken()}
		if reason := s.StopReason(); reason.Final() && reason.Resumable() { // its budget may have been raised
			events = append(events, eventlog.Event{Body: &eventlog.Resumed{}})
		}
		return events
	}
	labels := map[string]string{}
	maps.Copy(labels, r.call.Labels)
	delete(labels, projector.LabelOutcome)
	maps.Copy(labels, m.labels)
	m.labels = labels
	events := r.start(m)
	events[0].Body.(*eventlog.Started).Parent = r.call.Session
	return slices.Insert(events, 1, handed)
}

// result is nil while the child has not ended.
func (r *childRun) result() *eventlog.ToolReturned {
	if r.state.Ended() == nil {
		return nil
	}
	result := resultOf(r.state)
	returned, text := &eventlog.ToolReturned{Call: r.call.ID, Outcome: eventlog.OutcomeOK}, cmp.Or(result.Value, result.Text)
	if result.Status != projector.StatusCompleted {
		returned.Outcome = eventlog.OutcomeError
		text = fmt.Sprintf("The child stopped short (%s), and may have done part of its work. %s\n%s", result.StopReason, result.Detail, text)
	}
	returned.Content = storable(eventlog.Text(text))
	return returned
}
