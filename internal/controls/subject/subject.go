// Package subject says on whose behalf a control judges.
//
// A session answers to its own policy, and a child also answers to the policy of each ancestor. An ancestor's policy
// was written about that ancestor: its budget covers all of its descendants, and its rules mean its own user and its
// own working folder. A [Subject] answers such questions for either case, so a control is written only once.
package subject

import (
	"iter"
	"maps"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Subject is the session whose policy is being applied: the session at work, or one of its ancestors. It is a small
// value that reads through to the state, so making one allocates nothing.
type Subject struct {
	// State belongs to the session at work, even if the subject is an ancestor.
	State *fold.State

	generation int
}

// Self returns the session at work as a subject.
func Self(s *fold.State) Subject { return Subject{State: s} }

// Ancestors yields a subject for each ancestor of a session, beginning with its parent.
func Ancestors(s *fold.State) iter.Seq[Subject] {
	return func(yield func(Subject) bool) {
		for i := range s.Bounds() {
			if !yield(Subject{s, i + 1}) {
				return
			}
		}
	}
}

// Parent returns the subject's parent. It reports false for the root of the tree.
func (s Subject) Parent() (Subject, bool) {
	return Subject{s.State, s.generation + 1}, s.generation < len(s.State.Bounds())
}

// Generation is how far the subject is above the session at work: 0 for that session itself, and 1 for its parent.
func (s Subject) Generation() int { return s.generation }

// IsAncestor reports whether the subject is not the session at work.
func (s Subject) IsAncestor() bool { return s.generation > 0 }

// bound is what the session at work has recorded about an ancestor.
func (s Subject) bound() *eventlog.Bound { return &s.State.Bounds()[s.generation-1] }

// Session is the subject's id.
func (s Subject) Session() string {
	if s.IsAncestor() {
		return s.bound().Session
	}
	return s.State.Session()
}

// Policy is the text of the subject's recorded policy.
func (s Subject) Policy() string {
	if s.IsAncestor() {
		return s.bound().Policy
	}
	return s.State.Policy()
}

// Labels are the subject's labels.
func (s Subject) Labels() map[string]string {
	if s.IsAncestor() {
		return s.bound().Labels
	}
	return s.State.Labels()
}

// Began is the subject's start time.
func (s Subject) Began() eventlog.Time {
	if s.IsAncestor() {
		return s.bound().Began
	}
	return s.State.StartTime()
}

// AncestorFolder is the path of an ancestor's working folder, at which the relative paths in its policy start. It is
// empty for the session at work, and for an ancestor that has no folder.
func (s Subject) AncestorFolder() string {
	if s.IsAncestor() {
		return s.bound().Folder
	}
	return ""
}

// Share is how many sessions may be drawing on the subject's budgets at once. The session at work is one of them, and
// may use an equal part of what is left.
func (s Subject) Share() int {
	if s.IsAncestor() {
		return s.bound().Share
	}
	return 1
}

// Charged is the usage that counts against the subject's budgets. For an ancestor it is an estimate, which assumes
// that each concurrent child has used as much as the session at work.
func (s Subject) Charged() eventlog.Charge {
	if s.IsAncestor() {
		return s.State.ChargedTo(s.bound())
	}
	return s.State.Charged()
}

// Turn is the number that a call's turn has for the subject. An ancestor counts the turns of its descendants too.
func (s Subject) Turn(call *fold.Call) int {
	if s.IsAncestor() {
		return s.Charged().Turns
	}
	return call.Turn
}

// RanByTool counts the calls that ran, or may have run, in earlier turns of the subject and of its descendants.
// The caller must not change the map.
func (s Subject) RanByTool() map[string]int {
	own := s.State.RanByTool()
	if !s.IsAncestor() || len(s.bound().Ran) == 0 {
		return own
	}
	all := make(map[string]int, len(own))
	maps.Copy(all, own)
	for _, count := range s.bound().Ran {
		all[count.Tool] += count.Calls
	}
	return all
}

// Worked is the time that the subject has spent in model calls and tool calls. An ancestor is at work for as long as
// its child is.
func (s Subject) Worked() (worked time.Duration, known bool) {
	if s.IsAncestor() {
		b := s.bound()
		return (b.Worked + max(s.State.LatestTime().Sub(b.Since), 0)).Duration(), b.Since != 0
	}
	return s.State.Worked()
}

// UserMessages are the texts that the subject's rules may take for the last user message. There is at least one. An
// ancestor's come from its own user, so what a model tells its child never passes for the user's word.
func (s Subject) UserMessages() []string {
	switch {
	case !s.IsAncestor():
		return s.State.UserMessages()
	case len(s.bound().Messages) == 0:
		return []string{""}
	}
	return s.bound().Messages
}
