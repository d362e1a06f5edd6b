package driver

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
	"github.com/agentlog/agentlog/runtime/internal/commit"
	"github.com/agentlog/agentlog/runtime/internal/effect"
	"github.com/agentlog/agentlog/runtime/internal/operator"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// childRun drives the child of a call until the child is at rest. The parent's driver waits for it as for an effect, so
// a whole tree is driven in one process.
type childRun struct {
	*driver
	parent string
	call   string
	labels map[string]string // the parent's
	brief  func(context.Context) (Brief, error)
	// over is set if the call has been closed, and the child is only to be stopped.
	over bool
}

// childAnswer is what a run gives its parent's driver: a report and perhaps the call's result, or an error that stops
// that driver too. It embeds the report so that it can travel among the answers of effects.
type childAnswer struct {
	*eventlog.ChildReported
	result *eventlog.ToolReturned
	err    error
}

// dismissChildren stops each child whose call is over, once.
func (d *driver) dismissChildren() {
	var dismissing []string
	for _, call := range d.state.Dismissed() {
		if dismissing = append(dismissing, call.ID); !slices.Contains(d.effects.dismissing, call.ID) {
			d.startChild(&call)
		}
	}
	d.effects.dismissing = dismissing
}

// childrenWorkedUntil is the latest time at which a running descendant is known to have worked, or zero if none is
// running. A child that cannot be read is skipped here, and reported when it is driven.
func (d *driver) childrenWorkedUntil(s *fold.State, depth int) (until eventlog.Time) {
	for _, call := range s.Batch() {
		if call.Child == "" || call.Stage != fold.StageRunning || depth == 0 {
			continue
		}
		if child, err := fold.Load(d.storage, d.pool.log, call.Child); err == nil {
			until = max(until, child.WorkedUntil(), d.childrenWorkedUntil(child, depth-1))
		}
	}
	return until
}

// startChild drives the child of a call that has just started, or stops the child of one that has been dismissed.
func (d *driver) startChild(c *fold.Call) {
	run := &childRun{
		driver: newDriver(d.pool, c.Child), parent: d.session, call: c.ID, labels: maps.Clone(d.state.Labels()),
		over: c.Stage == fold.StageClosed,
	}
	run.lifetime, run.ancestors, run.tree = d.effects.childCtx, d.ancestors.forChild(d.session, c.ID), d.tree
	run.masker, run.draining = d.masker, d.childrenDraining
	child, unusable := d.agent.Code.Child(d.state, c, d.policy)
	run.agent, run.inheritsPolicy, run.brief = child.Agent, child.InheritsPolicy, child.Brief
	earlier := d.effects.addChild(run.driver)
	go func() {
		if earlier != nil { // the earlier driver is about to stop, and still has the lease
			earlier.nudge()
			<-earlier.done
		}
		d.effects.answers <- run.answer(unusable)
		close(run.done)
	}()
}

// answer drives the child, and returns what its parent is to record, which may be nil. unusable is why the child's
// agent cannot be had, if it cannot.
func (r *childRun) answer(unusable error) eventlog.Input {
	var err error
	if r.state, err = commit.LoadOrNew(r.storage, r.pool.log, r.session); err != nil {
		return r.failed(err)
	}
	briefed := r.state.HandedOver() != nil && r.state.HandedOver().Call == r.call
	if r.over {
		return r.stop(briefed, unusable)
	}
	first := newRequest(operator.NoInput)
	if unusable == nil && !briefed {
		first.input, unusable = r.briefInput()
	}
	if unusable == nil {
		if unusable = r.drive(&first); unusable != nil && !errors.Is(unusable, operator.ErrNotOurs) {
			return r.failed(unusable)
		}
	}
	switch {
	case r.lifetime.Err() != nil:
		return nil
	case unusable != nil:
		return r.gaveUp(briefed, unusable)
	case r.state.Head().Seq == 0 || r.ancestors.stop() != nil: // the call is over or about to be, and the child is then dismissed
		return nil
	}
	return &childAnswer{ChildReported: r.state.ReportTo(r.call), result: r.result()}
}

// failed passes the error of the child's driver up to its parent's, unless that is stopping anyway.
func (r *childRun) failed(err error) eventlog.Input {
	if r.lifetime.Err() != nil || r.draining.Err() != nil {
		return nil
	}
	return &childAnswer{err: fmt.Errorf("its child %s: %w", r.session, err)}
}

// stop ends a child whose call is over. That needs nothing of the child's agent, which may be gone or be another by
// now.
func (r *childRun) stop(briefed bool, unusable error) eventlog.Input {
	if start := r.state.Started(); start.Parent != r.parent {
		r.state = fold.New(r.session)
	} else if briefed {
		if unusable != nil || start.Agent != r.agent.Name {
			r.agent = r.pool.agentThatIsGone(r.state)
		}
		if err := r.drive(new(newRequest(operator.NoInput))); err != nil || r.lifetime.Err() != nil {
			return r.failed(err)
		}
	}
	report := r.state.ReportTo(r.call)
	report.Reason = cmp.Or(report.Reason, eventlog.StopCancelled)
	return &childAnswer{ChildReported: report}
}

// gaveUp closes the call of a child that cannot be driven. If the child has been at work, the outcome is unknown.
func (r *childRun) gaveUp(briefed bool, why error) eventlog.Input {
	returned := &eventlog.ToolReturned{Call: r.call, Outcome: eventlog.OutcomeNotRun, Content: eventlog.Text(decide.NotRunMessage(effect.ErrorText(why)))}
	if briefed {
		returned.Outcome, returned.Content = eventlog.OutcomeUnknown, eventlog.Text("The child could not go on: "+effect.ErrorText(why)+"\n"+decide.EffectUnknown)
	}
	return returned
}

// briefInput asks the agent's code for the child's work, and returns the request that records it.
func (r *childRun) briefInput() (operator.InputFunc, error) {
	brief, err := effect.Guard(secret.WithMasker(r.lifetime, r.masker), r.brief)
	if err != nil {
		return nil, err
	}
	if operator.ChangesTenant(r.labels, brief.Message.Labels) {
		return nil, errors.New("a child cannot have another tenant than its parent")
	}
	return func(s *fold.State) ([]eventlog.Event, error) { return r.handOver(s, brief), nil }, nil
}

// handOver returns the events that give a child its work. The child may be new, or a thread that has worked before.
func (r *childRun) handOver(s *fold.State, brief Brief) []eventlog.Event {
	m := brief.Message
	if s.SeqOfKey(m.Key) > 0 || r.ancestors.stop() != nil {
		return nil
	}
	handed := eventlog.Event{Body: brief.HandedOver}
	if s.Head().Seq > 0 {
		events := []eventlog.Event{handed, m.Event()}
		if reason := s.StopReason(); reason.Final() && reason.Resumable() { // its budget may have been raised
			events = append(events, eventlog.Event{Body: &eventlog.Resumed{}})
		}
		return events
	}
	labels := map[string]string{}
	maps.Copy(labels, r.labels)
	delete(labels, projector.LabelOutcome)
	maps.Copy(labels, m.Labels)
	m.Labels = labels
	start := r.agent.Started()
	start.Parent = r.parent
	return slices.Insert(m.Start(start), 1, handed)
}

// result is the result of the parent's call, or nil while the child has not ended.
func (r *childRun) result() *eventlog.ToolReturned {
	if r.state.Ended() == nil {
		return nil
	}
	result := resultOf(r.state)
	returned, text := &eventlog.ToolReturned{Call: r.call, Outcome: eventlog.OutcomeOK}, cmp.Or(result.Value, result.Text)
	if result.Status != projector.StatusCompleted {
		returned.Outcome = eventlog.OutcomeError
		text = fmt.Sprintf("The child stopped short (%s), and may have done part of its work. %s\n%s", result.StopReason, result.Detail, text)
	}
	returned.Content = effect.Storable(eventlog.Text(text))
	return returned
}
