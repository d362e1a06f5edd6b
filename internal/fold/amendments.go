package fold

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// Amendment is a change that a person made to a session's policy. Was and Now are whole policies, as JSON text.
type Amendment struct {
	Was, Now string
	// Copied is set if the amendment came with a copy of the session, so that nobody here is known to have made it.
	Copied bool
}

// lineage is where a session's policy comes from.
type lineage struct {
	Agent      string // the agent's policy, as the session last followed it
	Amendments []Amendment
	Unproven   bool // the session is a copy, and no driver here has worked its policy out yet
}

// AgentPolicy is the agent's policy as the session last followed it, without amendments.
func (s *State) AgentPolicy() string { return s.f.Lineage.Agent }

// Amendments are the changes that people have made to the session's policy, the earliest first.
func (s *State) Amendments() []Amendment { return s.f.Lineage.Amendments }

// Follows reports whether the session's policy is known to be this agent's policy with the session's amendments.
func (s *State) Follows(agentPolicy string) bool {
	return s.f.Lineage.Agent == agentPolicy && !s.f.Lineage.Unproven
}

// trackPolicy notes what kind of change an event makes to the policy, before the change is applied.
func (s *State) trackPolicy(b *eventlog.Amended) {
	l := &s.f.Lineage
	switch {
	case b.Copy != "":
		s.arrived(b)
	case b.Resets:
		*l = lineage{Agent: b.Policy}
	case s.f.Fork != nil && s.f.ForkedAt+1 == s.f.Head.Seq && b.Author == (eventlog.Author{}): // how the first release reset a fork
		*l = lineage{Agent: b.Policy}
	case b.Agent != "":
		l.Agent, l.Unproven = b.Agent, false
	case s.f.Start.Parent != "" && b.By == "session "+s.f.Start.Parent: // how the first release had a child follow its parent
		l.Agent = b.Policy
	case b.Policy != s.f.Policy:
		l.Amendments = append(l.Amendments, Amendment{Was: s.f.Policy, Now: b.Policy})
		s.recognizeAgentPolicy(b.Policy, s.f.Setup.Recipe)
	}
}

// recognizeAgentPolicy is for the first release's command line, which recorded a new policy file as an amendment, and put
// the file's digest in the recipe. That was a change of the agent's policy, and must not be made again on a later one.
func (s *State) recognizeAgentPolicy(policy, recipe string) {
	l := &s.f.Lineage
	if len(l.Amendments) > 0 && !l.Unproven && strings.Contains(recipe, fmt.Sprintf("%x", sha256.Sum256([]byte(policy)))) {
		*l = lineage{Agent: policy}
	}
}
