package runtime

import (
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
)

// agentPolicy is the policy that the session is to follow, as a session records it.
func (d *driver) agentPolicy() string {
	if bounds := d.state.Bounds(); d.follows && len(bounds) > 0 {
		return bounds[0].Policy
	}
	return d.recordedPolicy
}

// followAgent returns the input that brings the session's policy up to date with its agent's, or nil if none is due.
// A session that is ending is left as it is, since nothing more starts in it, and its agent may be gone.
func (d *driver) followAgent() (*eventlog.Amended, error) {
	s, agent := d.state, d.agentPolicy()
	if s.Follows(agent) || s.Stopping() != nil || s.Ended() != nil && !d.resuming {
		return nil, nil
	}
	amendments := s.Amendments()
	text, clashes, err := controls.Remake(agent, amendments)
	if err != nil {
		return nil, fmt.Errorf("the policy of session %s: %w", s.Session(), err)
	}
	var notes []string
	if len(amendments) > 0 && amendments[0].Copied {
		notes = append(notes, "Of the amendments that came with the copy, only the restrictions are kept.")
	}
	if len(amendments) > 0 && !amendments[len(amendments)-1].Copied {
		notes = append(notes, "The session's amendments are made again.")
	}
	if len(clashes) > 0 {
		notes = append(notes, "Both an amendment and the agent changed "+strings.Join(clashes, ", ")+".")
	}
	return &eventlog.Amended{Policy: text, Agent: agent, Author: eventlog.Author{Why: strings.Join(notes, " ")}}, nil
}

// followPolicy keeps d.policy the one that the session has recorded.
func (d *driver) followPolicy() (err error) {
	switch text := d.state.Policy(); {
	case d.policy != nil && text == d.policyText:
	case text == d.agent.Policy.String():
		d.policy, d.policyText = (*controls.Policy)(d.agent.Policy), text
	default:
		if d.policy, err = controls.Recorded(text); err != nil {
			return fmt.Errorf("the policy of session %s: %w", d.session, err)
		}
		d.policyText = text
	}
	return nil
}
