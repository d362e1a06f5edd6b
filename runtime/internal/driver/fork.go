package driver

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// Fork starts a new session from the end of a turn of another. runtime.Runtime.Fork says what the fork keeps.
func (p *Pool) Fork(ctx context.Context, parent string, turn int, session string, author eventlog.Author) error {
	if err := operator.CheckSessionID(session); err != nil {
		return err
	}
	if err := p.recorder.NoticeCopy(ctx); err != nil {
		return err
	}
	events, s, err := upToTurn(ctx, p.log, parent, turn)
	if err != nil {
		return err
	}
	whole, err := fold.Load(ctx, p.log, parent)
	if err != nil {
		return err
	}
	relabel := labelsOfFork(s, whole)
	agent, err := p.agentOfFork(ctx, s, session, fold.WithLabels(s.Labels(), relabel))
	if err != nil {
		return err
	}
	start := *s.Started()
	start.Agent, start.Recipe, start.Parent, start.Origin = agent.Name, agent.Setup.Recipe, "", nil
	if start.Policy == "" {
		start.Policy = agent.Policy.String()
	}
	events[0].Body = &start
	for _, e := range events {
		if changed, ok := e.Body.(*eventlog.AgentChanged); ok {
			changed.Recipe = start.Recipe
		}
	}
	events = append(events, eventlog.Event{Body: &eventlog.Forked{Parent: parent, Seq: s.Head().Seq, Hash: s.Head().Hash.String(), Turn: turn, Author: author}})
	amendments, err := p.policyOfFork(s, agent, whole.Copied())
	if err != nil {
		return err
	}
	events = append(events, amendments...)
	if len(relabel) > 0 {
		events = append(events, eventlog.Event{Body: &eventlog.Labelled{Labels: relabel}})
	}
	return p.recorder.Append(ctx, session, func(s *fold.State) ([]eventlog.Event, error) {
		if s.Head().Seq > 0 {
			return nil, operator.Exists(session)
		}
		return events, operator.CheckNewID(session, agent.Masker)
	})
}

// labelsOfFork returns the changes to a fork's labels. s is the parent at the point where it is forked. The fork has no
// outcome yet, and has its parent's tenant even if that was set later.
func labelsOfFork(s, whole *fold.State) map[string]string {
	changes := map[string]string{projector.LabelOutcome: "", projector.LabelTenant: whole.Labels()[projector.LabelTenant]}
	maps.DeleteFunc(changes, func(key, value string) bool { return s.Labels()[key] == value })
	return changes
}

// agentOfFork returns the agent that a fork goes on under: its parent's if the pool has that, and otherwise the default.
func (p *Pool) agentOfFork(ctx context.Context, parent *fold.State, session string, labels map[string]string) (*Agent, error) {
	name := parent.Started().Agent
	if !p.names[name] {
		name = ""
	}
	return p.resolve(ctx, session, name, labels)
}

// policyOfFork returns the events that remove from a fork the amendments that it may not keep. s is the parent at the
// point where it is forked.
func (p *Pool) policyOfFork(s *fold.State, agent *Agent, ofCopy bool) ([]eventlog.Event, error) {
	reset := []eventlog.Event{{Body: &eventlog.Amended{Policy: agent.RecordedPolicy, Resets: true}}}
	if len(s.Bounds()) > 0 || s.Policy() != "" && !p.owns(s) { // a child was bound by its ancestors too, which the fork lacks
		return reset, nil
	}
	if !ofCopy {
		return nil, nil
	}
	amendments := slices.Clone(s.Amendments())
	for i := range amendments {
		amendments[i].Copied = true
	}
	restricted, _, err := controls.ReapplyAmendments(agent.RecordedPolicy, amendments)
	if err != nil || restricted == agent.RecordedPolicy {
		return reset, err
	}
	kept := &eventlog.Amended{Policy: restricted, Author: eventlog.Author{Why: "The fork keeps the restrictions of its parent, which is a copy."}}
	return append(reset, eventlog.Event{Body: kept}), nil
}

// upToTurn returns a session's events to the end of a turn, marked as observed, and its state there.
func upToTurn(ctx context.Context, log eventlog.Log, session string, turn int) (events []eventlog.Event, s *fold.State, err error) {
	s = fold.New(session)
	atEnd := func() bool { return s.Counts().Turns == turn && s.Phase() == fold.PhaseIdle }
	for e, err := range eventlog.Events(log.Read(ctx, session, 0)) {
		if err == nil && atEnd() && !belongsToTurn(e.Body, turn) {
			break
		}
		if err == nil {
			err = s.Apply(e)
		}
		if err != nil {
			return nil, nil, err
		}
		if _, unknown := e.Body.(*eventlog.Unknown); !unknown {
			e.Observed = true
			events = append(events, e)
		}
	}
	if !atEnd() {
		return nil, nil, eventlog.Invalid(fmt.Errorf("session %s has no finished turn %d: a fork can start at 0 to %d", session, turn, s.Turn()-1))
	}
	return events, s, s.CheckVersion()
}

// belongsToTurn reports whether an event that follows the end of a turn is still part of that turn. For turn 0, every
// input before the first turn is.
func belongsToTurn(body eventlog.Body, turn int) bool {
	switch b := body.(type) {
	case *eventlog.SentBack:
		return true
	case *eventlog.Ended:
		return b.Reason.ByModel()
	case eventlog.Decision:
		return false
	}
	return turn == 0
}
