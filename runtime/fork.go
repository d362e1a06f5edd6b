package runtime

import (
	"context"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// Fork starts a new session from the end of a turn of another, which may be another agent's or an imported one.
// Turn 0 is just before the first. The fork holds a copy of the events up to there, and goes on under this agent;
// [Runtime.Wait] gives what follows. The log is rewound, but the world is not: what the parent did later stays done.
//
// It follows this agent's policy, and keeps the parent's amendments, its count of turns and what its rules know of earlier
// calls. A fork of a [Child], or of a session that [Only] refuses, keeps no amendment, and one of a copy keeps only those
// that restrict it. It inherits no approval, request or outcome label, and its tokens, cost and time start from zero.
func (rt *Runtime) Fork(ctx context.Context, parent string, turn int, session string) error {
	if err := checkSessionID(session); err != nil {
		return err
	}
	if err := rt.noticeCopy(ctx); err != nil {
		return err
	}
	events, s, err := upToTurn(ctx, rt.log, parent, turn)
	if err != nil {
		return err
	}
	start := *s.Started()
	start.Agent, start.Recipe, start.Parent, start.Origin = rt.agent.Name, rt.setup.Recipe, "", nil
	if start.Policy == "" {
		start.Policy = rt.agent.Policy.String()
	}
	events[0].Body = &start
	for _, e := range events {
		if changed, ok := e.Body.(*eventlog.AgentChanged); ok {
			changed.Recipe = start.Recipe
		}
	}
	events = append(events, eventlog.Event{Body: &eventlog.Forked{Parent: parent, Seq: s.Head().Seq, Hash: s.Head().Hash.String(), Turn: turn}})
	amendments, err := rt.policyOfFork(ctx, s)
	if err != nil {
		return err
	}
	events = append(events, amendments...)
	if s.Labels()[projector.LabelOutcome] != "" {
		events = append(events, eventlog.Event{Body: &eventlog.Labelled{Labels: map[string]string{projector.LabelOutcome: ""}}})
	}
	return rt.appendInputs(ctx, session, func(s *fold.State) ([]eventlog.Event, error) {
		if s.Head().Seq > 0 {
			return nil, exists(session)
		}
		return events, rt.checkNewID(session)
	})
}

// policyOfFork is the events that take from a fork the amendments that it may not keep. s is the parent where it is forked.
func (rt *Runtime) policyOfFork(ctx context.Context, s *fold.State) ([]eventlog.Event, error) {
	reset := []eventlog.Event{{Body: &eventlog.Amended{Policy: rt.recordedPolicy, Resets: true}}}
	if len(s.Bounds()) > 0 || s.Policy() != "" && !rt.ours(s) { // a child's own policy was never all that held it
		return reset, nil
	}
	whole, err := fold.Load(ctx, rt.log, s.Session())
	if err != nil || !whole.Copied() {
		return nil, err
	}
	amendments := slices.Clone(s.Amendments())
	for i := range amendments {
		amendments[i].Copied = true
	}
	restricted, _, err := controls.Remake(rt.recordedPolicy, amendments)
	if err != nil || restricted == rt.recordedPolicy {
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
	return events, s, s.Understood()
}

// belongsToTurn takes in what closes a turn after its end, and before the first turn, whatever leads up to it.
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
