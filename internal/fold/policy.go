package fold

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/canonical"
)

// policy is the part that holds what the session may do: the policy in force, where that came from, and the approvals
// that stand for later calls. The fold only stores a policy, and never evaluates one.
type policy struct {
	Text      string // as JSON
	Source    policySource
	AmendedAt uint64 // the sequence number of the latest amendment

	Grants      []eventlog.Grant
	Revocations int
}

// policySource says how the policy in force comes about: it is the agent's policy with the amendments applied.
type policySource struct {
	Agent      string // the agent's policy, as the session last followed it
	Amendments []Amendment
	Unverified bool // the session is a copy, and no driver here has worked its policy out yet
}

// Amendment is a change that a person made to a session's policy. Was and Now are whole policies, as JSON text.
type Amendment struct {
	Was, Now string
	// Copied is set if the amendment came with a copy of the session, so that nobody here is known to have made it.
	Copied bool
}

func (p *policy) start(text string) { p.Text, p.Source.Agent = text, text }

func (p *policy) amend(text string, seq uint64) { p.Text, p.AmendedAt = text, seq }

// traceSource works out whether an event changes the agent's policy or amends the session's. Call it before amend.
func (p *policy) traceSource(b *eventlog.Amended, ss *session) {
	switch {
	case b.Resets:
		p.Source = policySource{Agent: b.Policy}
	case ss.Fork != nil && ss.ForkedAt+1 == ss.Head.Seq && b.Author == (eventlog.Author{}):
		p.Source = policySource{Agent: b.Policy} // This is how the first release reset a fork.
	case b.Agent != "":
		p.Source.Agent, p.Source.Unverified = b.Agent, false
	case ss.Start.Parent != "" && b.By == "session "+ss.Start.Parent:
		p.Source.Agent = b.Policy // This is how the first release had a child follow its parent.
	case b.Policy != p.Text:
		p.Source.Amendments = append(p.Source.Amendments, Amendment{Was: p.Text, Now: b.Policy})
		p.recognizeAgentPolicy(b.Policy, ss.Setup.Recipe)
	}
}

// recognizeAgentPolicy is for the first release's command line, which recorded a new policy file as an amendment, and put
// the file's digest in the recipe. That was a change of the agent's policy, and must not be applied again to a later one.
func (p *policy) recognizeAgentPolicy(text, recipe string) {
	if len(p.Source.Amendments) == 0 || p.Source.Unverified {
		return
	}
	if strings.Contains(recipe, fmt.Sprintf("%x", sha256.Sum256([]byte(text)))) {
		p.Source = policySource{Agent: text}
	}
}

// markCopied notes that the policy and its amendments came with a copy of the session.
func (p *policy) markCopied() {
	p.Source.Unverified = true
	for i := range p.Source.Amendments {
		p.Source.Amendments[i].Copied = true
	}
	// Children follow the count of revocations, which the copy's amendment is about to raise. But each child gets such an
	// amendment of its own, and must keep an approval that it has been given since.
	p.Revocations--
}

func (p *policy) grant(g eventlog.Grant) { p.Grants = append(p.Grants, g) }

func (p *policy) dropGrants(drop func(eventlog.Grant) bool) { p.Grants = without(p.Grants, drop) }

func (p *policy) revokeGrants() {
	p.Grants = nil
	p.Revocations++
}

func (p *policy) fork() { p.Grants = nil }

func (s *State) amended(b *eventlog.Amended) {
	if b.Copy != "" {
		s.recordCopy(b.Copy)
	} else {
		s.policy.traceSource(b, &s.session)
	}
	s.policy.amend(b.Policy, s.session.Head.Seq)
	s.policyChanged(b.Revokes)
	s.guard.amended(b)
	s.batch.wakeChildren()
}

// policyChanged has the waiting calls judged again, after a change to the session's policy or to an ancestor's.
func (s *State) policyChanged(revokes bool) {
	if revokes {
		s.policy.revokeGrants()
	}
	for c := range s.batch.all {
		c.outdate()
		s.dropRuling(c)
		if revokes {
			c.revokeApprovals()
		}
	}
}

// Policy is the session's policy as JSON text: that of its start, or of its latest amendment.
func (s *State) Policy() string { return s.policy.Text }

// AgentPolicy is the agent's policy as the session last followed it, without amendments.
func (s *State) AgentPolicy() string { return s.policy.Source.Agent }

// Amendments are the changes that people have made to the session's policy, the earliest first.
func (s *State) Amendments() []Amendment { return s.policy.Source.Amendments }

// AmendedAt is the sequence number of the latest amendment, or zero.
func (s *State) AmendedAt() uint64 { return s.policy.AmendedAt }

// FollowsAgentPolicy reports whether the session's policy is known to be the given policy with the session's amendments.
func (s *State) FollowsAgentPolicy(agentPolicy string) bool {
	return s.policy.Source.Agent == agentPolicy && !s.policy.Source.Unverified
}

// Grants are the approvals that stand for later calls of this session.
func (s *State) Grants() []eventlog.Grant { return s.policy.Grants }

// Revocations counts the amendments that have withdrawn approvals.
func (s *State) Revocations() int { return s.policy.Revocations }

// GrantFor returns the id of the earlier call whose approval also covers a held call, or the empty string.
func (s *State) GrantFor(c *Call) string {
	grants := slices.Clip(s.policy.Grants)
	for i := range s.family.Bounds {
		grants = append(grants, s.family.Bounds[i].Grants...)
	}
	for _, g := range grants {
		covers := !s.tooWide(g) && (g.Args == "" || sameJSON(g.Args, c.Args))
		if covers && g.Tool == c.Tool && c.Hold == (Hold{g.Control, g.Message}) && !c.Ruling.Undecided {
			return g.Call
		}
	}
	return ""
}

// tooWide reports whether a grant is for every command of a shell. Such a grant is ignored, since an approved command
// runs outside the sandbox.
func (s *State) tooWide(g eventlog.Grant) bool {
	def, _ := s.Tool(g.Tool)
	return def.Sandbox != "" && g.Args == ""
}

// sameJSON reports whether two texts are equal as JSON values.
func sameJSON(a, b string) bool { return a == b || canonical.JSON(a) == canonical.JSON(b) }
