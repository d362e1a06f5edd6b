// Package explain says why a recorded session went as it did: what the model was shown in a turn and
// which control made each decision, with [TurnOf], and what became of a text in the context, with [Find].
//
// Both fold the session once, and take the context from that fold, so they hold no rule of their own about it.
package explain

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Turn is one turn of a session, with all that led up to it since the one before.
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

// Main is the last attempt at a reply, or else the last errand, or nil.
func (t *Turn) Main() *Attempt {
	var main *Attempt
	for i := range t.Attempts {
		if a := &t.Attempts[i]; main == nil || a.Purpose == "" || main.Purpose != "" {
			main = a
		}
	}
	return main
}

// TurnOf explains a turn, or with 0, the last in which a model was asked.
func TurnOf(session string, events iter.Seq2[eventlog.Event, error], turn int) (*Turn, error) {
	r := reader{s: fold.New(session), turn: Turn{Session: session, Turn: cmp.Or(turn, 1)}, fixed: turn != 0}
	for e, err := range events {
		if err == nil {
			err = r.read(e)
		}
		if err != nil {
			return nil, err
		}
		if r.passed && (!e.Observed || r.turn.CopiedFrom != "") { // else it may yet prove to be a fork's copy
			break
		}
	}
	t := &r.turn
	if len(t.Attempts) == 0 {
		t.Decisions = slices.DeleteFunc(t.Decisions, func(d Decision) bool { return d.Turn < t.Turn })
		if turn != 0 && len(t.Decisions) == 0 {
			return nil, eventlog.Invalid(fmt.Errorf("session %s has no turn %d: it has %d", session, turn, r.s.Counts().Turns))
		}
	}
	quote(t.Decisions)
	return t, nil
}

// reader keeps what belongs to one turn.
type reader struct {
	s    *fold.State
	turn Turn
	// fixed is set if that turn was asked for, and passed once a later one has asked the model.
	fixed, passed bool
	lastTurn      int // of the event before
	policyEvent   uint64
	followed      bool // that event is one by which the session followed its agent
	aside         bool
}

func (r *reader) read(e eventlog.Event) error {
	s, turn := r.s, r.s.Turn()
	if _, ends := e.Body.(*eventlog.Ended); ends {
		turn = r.lastTurn
	}
	r.lastTurn = turn
	repeated := s.Keyed(e.Key) > 0
	decision, decides := decisionOf(s, e)
	if err := cmp.Or(s.Apply(e), s.Understood()); err != nil || repeated {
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
	case *eventlog.TurnBegan:
		r.aside = b.Aside
	case *eventlog.ModelAsked:
		r.asked(e, b, turn)
	}
	if r.passed || turn < r.turn.Turn {
		return nil
	}
	r.turn.follow(s, e.Body)
	if decides {
		decision.Turn, decision.PolicyEvent, decision.Followed = turn, r.policyEvent, r.followed
		r.turn.Decisions = append(r.turn.Decisions, decision)
	}
	return nil
}

func (r *reader) asked(e eventlog.Event, b *eventlog.ModelAsked, turn int) {
	t := &r.turn
	if turn > t.Turn && !r.fixed {
		t.Turn, t.Attempts, t.CopiedFrom = turn, nil, ""
	}
	if turn >= t.Turn && !r.passed {
		t.Decisions = slices.DeleteFunc(t.Decisions, func(d Decision) bool { return d.Turn != t.Turn })
	}
	if r.passed = turn > t.Turn; turn == t.Turn {
		t.Imported = e.Observed && b.Digest == ""
		t.Attempts = append(t.Attempts, attemptOf(r.s, e.Seq, b, r.aside))
	}
}
