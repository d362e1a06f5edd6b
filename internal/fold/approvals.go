package fold

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Hold is why a call waits for approval.
type Hold struct{ Control, Message string }

// Unjudged reports whether the call needs a ruling: it is new, or it, its tool or the policy has changed before it started.
// Meanwhile a held call stays held, so that it can be answered.
func (c *Call) Unjudged() bool {
	return c.Stage == StageProposed || (c.Stage == StageHeld || c.Stage == StageAllowed) && c.Ruling.Verdict == ""
}

func (s *State) unjudge(c *Call) {
	if c.Stage != StageHeld && c.Stage != StageAllowed || c.Unjudged() || s.Lapsed(c) {
		return
	}
	s.f.Counts.ToolCalls-- // it is counted again if it is admitted again
	c.Ruling, c.Checks = eventlog.Ruled{}, nil
}

// Grants are the approvals that stand for later calls of this session.
func (s *State) Grants() []eventlog.Grant { return s.f.Grants }

// Unsure are the calls whose outcome is not known, with those of descendants.
func (s *State) Unsure() []eventlog.UnsureCall { return s.f.Unsure }

// Revocations counts the amendments that have withdrawn approvals.
func (s *State) Revocations() int { return s.f.Revocations }

// AmendedAt is the sequence number of the latest amendment, or zero.
func (s *State) AmendedAt() uint64 { return s.f.Amended }

func (s *State) amended(b *eventlog.Amended) {
	s.f.Amended = s.f.Head.Seq
	s.f.Policy = b.Policy
	s.judgeAgain(b.Revokes)
	s.stirChildren()
}

func (s *State) judgeAgain(revokes bool) {
	if revokes {
		s.f.Grants = nil
		s.f.Revocations++
	}
	for i := range s.f.Batch {
		call := &s.f.Batch[i]
		call.Outdated = call.Starts > 0
		s.unjudge(call)
		if revokes && call.Stage == StageAllowed && len(call.Cleared) > 0 {
			call.Stage = StageHeld
		}
		if revokes {
			call.Approved, call.Cleared = false, nil
		}
	}
}

// Granted returns the earlier call whose approval also covers a held one, or the empty string.
func (s *State) Granted(c *Call) string {
	grants := slices.Clip(s.f.Grants)
	for i := range s.f.Bounds {
		grants = append(grants, s.f.Bounds[i].Grants...)
	}
	for _, g := range grants {
		covers := !s.tooWide(g) && (g.Args == "" || canonical(g.Args) == canonical(c.Args))
		if covers && g.Tool == c.Tool && c.Hold == (Hold{g.Control, g.Message}) && !c.Ruling.Undecided {
			return g.Call
		}
	}
	return ""
}

// tooWide is true of a grant for every command of a shell, which counts for nothing, since an approved command is not confined.
func (s *State) tooWide(g eventlog.Grant) bool {
	def, _ := s.Tool(g.Tool)
	return def.Sandbox != "" && g.Args == ""
}

// Twin returns an earlier call in the session's tree with an unknown outcome, whose effect c might repeat, or the empty string.
func (s *State) Twin(c *Call) string {
	unsure := s.unsure(s.f.Bounds)
	if i := slices.IndexFunc(unsure, c.mayRepeat); i >= 0 {
		return unsure[i].Call
	}
	return ""
}

func (s *State) unsure(bounds []eventlog.Bound) []eventlog.UnsureCall {
	all := slices.Clip(s.f.Unsure)
	for i := range bounds {
		for _, u := range bounds[i].Unsure {
			if !slices.Contains(all, u) && !slices.Contains(s.f.Risked, u.Call) {
				all = append(all, u)
			}
		}
	}
	return all
}

func (c *Call) mayRepeat(earlier eventlog.UnsureCall) bool {
	return c.Tool == earlier.Tool && (c.Resource != "" && c.Resource == earlier.Resource || c.same(&Call{ToolCall: eventlog.ToolCall{Tool: earlier.Tool, Args: earlier.Args}}))
}

// Lifted reports whether a hold for this reason has been lifted already. A person's approval of the very call
// covers every reason, unless the user has written since, which that person cannot have seen.
func (c *Call) Lifted(why Hold) bool {
	return c.Approved && !c.SpokenSince || slices.Contains(c.Cleared, why)
}

// ageApprovals notes that the user has written after every approval so far.
func (s *State) ageApprovals() {
	for i := range s.f.Batch {
		s.f.Batch[i].SpokenSince = s.f.Batch[i].Approved
	}
}

// reopen takes back the ruling that let a call through, for a stricter one that comes just before its start.
func (s *State) reopen(c *Call, verdict eventlog.Verdict) {
	s.unjudge(c)
	if c.Approved && verdict == eventlog.VerdictAsk {
		c.Approved = false
		c.AskedAgain++
	}
}

func (c *Call) hold(why Hold, until eventlog.Time) { c.Stage, c.Hold, c.Until = StageHeld, why, until }

func (c *Call) clear() {
	c.Stage, c.Until = StageAllowed, 0
	c.Cleared = append(c.Cleared, c.Hold)
}

func (s *State) approvalGiven(c *Call, b *eventlog.ApprovalGiven) {
	if b.Digest != c.Digest() {
		return
	}
	if !b.Granted {
		c.Stage, c.Outcome, c.Why, c.Until = StageAnswered, eventlog.OutcomeRefused, b.Why, 0
		return
	}
	if b.Standing {
		grant := eventlog.Grant{Tool: c.Tool, Control: c.Hold.Control, Message: c.Hold.Message, Call: c.ID}
		if b.SameArgs {
			grant.Args = cmp.Or(b.Args, c.Args)
		}
		s.f.Grants = append(s.f.Grants, grant)
	}
	if b.Args != "" {
		c.Until = 0 // it was answered in time
		s.unjudge(c)
		c.Args, c.Edited, c.Reminders, c.RemindedBy = b.Args, eventlog.Text(b.Message), nil, nil
		c.Resource = s.resourceOf(&c.ToolCall)
	}
	c.clear()
	c.Approved, c.SpokenSince, c.Checks = true, false, nil // time has passed, so the checks are asked again
}

func (s *State) forgetTwins(c *Call) {
	for _, unsure := range slices.Clone(s.unsure(s.f.Bounds)) {
		if c.mayRepeat(unsure) {
			s.risk([]string{unsure.Call})
		}
	}
}

// risk forgets the unsure calls that a person has chosen to repeat. A child keeps their ids, to tell its parent.
func (s *State) risk(calls []string) {
	s.f.Unsure = without(s.f.Unsure, func(u eventlog.UnsureCall) bool { return slices.Contains(calls, u.Call) })
	for _, call := range calls {
		if len(s.f.Bounds) > 0 && !slices.Contains(s.f.Risked, call) {
			s.f.Risked = append(s.f.Risked, call)
		}
	}
}

// without leaves nil for nothing, as a snapshot would.
func without[T any](all []T, drop func(T) bool) []T {
	if all = slices.DeleteFunc(all, drop); len(all) == 0 {
		return nil
	}
	return all
}
