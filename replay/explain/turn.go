// Package explain says why a recorded session went as it did: what the model was shown in a turn and
// which control made each decision, with [TurnOf], and what became of a text in the context, with [Find].
// [Why] asks a model again, to find the part of the context that brings a call about.
//
// All three read the session once through the runtime's own fold, and take the context from there. So they have no rule of
// their own about what a model was shown.
package explain

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/timeline"
)

// Turn is one turn of a session, with everything that led up to it since the previous turn.
type Turn struct {
	Session string `json:"id"`
	Turn    int    `json:"turn"`
	// Imported is set if the turn is from a transcript, which may lack parts of what was sent.
	Imported bool `json:"imported"`
	// CopiedFrom is the session in which the turn took place, if this is a fork of it.
	CopiedFrom string `json:"copied_from,omitzero"`
	// Attempts is empty if the session stopped, or waits, before the model was asked.
	Attempts []Attempt `json:"attempts"`
	// Decisions of the last turn include those that kept the next from beginning.
	Decisions []Decision `json:"decisions"`
}

// Main returns the last attempt at a reply, or else the last auxiliary call, or nil.
func (t *Turn) Main() *Attempt {
	var main *Attempt
	for i := range t.Attempts {
		if a := &t.Attempts[i]; main == nil || a.Purpose == "" || main.Purpose != "" {
			main = a
		}
	}
	return main
}

// TurnOf explains a turn. With turn 0, it explains the last turn in which a model was asked.
func TurnOf(session string, events iter.Seq2[eventlog.Event, error], turn int) (*Turn, error) {
	r := turnReader{Reader: timeline.NewReader(session), turn: Turn{Session: session, Turn: cmp.Or(turn, 1)}, fixed: turn != 0}
	for e, err := range events {
		if err == nil {
			err = r.read(e)
		}
		if err != nil {
			return nil, err
		}
		if r.passed && (!e.Observed || r.turn.CopiedFrom != "") { // An observed turn may still prove to be a fork's copy.
			break
		}
	}
	t := &r.turn
	if len(t.Attempts) == 0 {
		t.Decisions = slices.DeleteFunc(t.Decisions, func(d Decision) bool { return d.Turn < t.Turn })
		if turn != 0 && len(t.Decisions) == 0 {
			return nil, eventlog.Invalid(fmt.Errorf("session %s has no turn %d: it has %d", session, turn, r.State.Counts().Turns))
		}
	}
	for i := range t.Attempts {
		t.Attempts[i].complete()
	}
	addSettings(t.Decisions)
	return t, nil
}

// turnReader reads a session, and keeps what belongs to one turn.
type turnReader struct {
	*timeline.Reader
	turn        Turn
	fixed       bool   // the caller chose the turn; otherwise it is the latest so far
	passed      bool   // a later turn has asked the model
	policyEvent uint64 // the event that holds the policy in force
	followed    bool   // in that event, the session followed its agent's policy
}

func (r *turnReader) read(e eventlog.Event) error {
	decision, decides := decisionOf(r.State, e)
	step, err := r.Add(e)
	if err != nil || step.Repeat {
		return err
	}
	switch b := e.Body.(type) {
	case *eventlog.Started:
		r.policyEvent = e.Seq
	case *eventlog.Amended:
		if b.Copy == "" {
			r.policyEvent, r.followed = e.Seq, b.FollowsAgent()
		}
	case *eventlog.Forked:
		if len(r.turn.Attempts) > 0 && r.turn.CopiedFrom == "" {
			r.turn.CopiedFrom = b.Parent
		}
	case *eventlog.ModelAsked:
		r.asked(&step)
	}
	if decides && !r.passed && step.Turn >= r.turn.Turn {
		decision.Turn, decision.PolicyEvent, decision.Followed = step.Turn, r.policyEvent, r.followed
		r.turn.Decisions = append(r.turn.Decisions, decision)
	}
	return nil
}

func (r *turnReader) asked(step *timeline.Step) {
	t := &r.turn
	if step.Turn > t.Turn && !r.fixed {
		t.Turn, t.Attempts, t.CopiedFrom = step.Turn, nil, ""
	}
	if step.Turn >= t.Turn && !r.passed {
		t.Decisions = slices.DeleteFunc(t.Decisions, func(d Decision) bool { return d.Turn != t.Turn })
	}
	if r.passed = step.Turn > t.Turn; step.Turn == t.Turn {
		t.Imported = step.Observed && step.Attempt.Asked.Digest == "" && step.Attempt.Asked.Sent == nil
		t.Attempts = append(t.Attempts, attemptOf(r.State, step))
	}
}
