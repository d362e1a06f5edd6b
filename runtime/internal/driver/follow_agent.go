package driver

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
)

// agentChanged reports whether the driver's agent differs from the one that the session has recorded. A model's prices
// count only if the session has none for that model, since a session keeps the first that it records.
func (d *driver) agentChanged() bool {
	recorded := *d.state.Setup()
	recorded.Listings = d.agent.Setup.Listings
	unrecorded := func(l eventlog.Listing) bool { return d.state.Listing(l.Model) == nil }
	return !reflect.DeepEqual(&recorded, &d.agent.Setup) || slices.ContainsFunc(d.agent.Setup.Listings, unrecorded)
}

// mustRecordAgent reports whether a resumed session with nothing to do needs an append just to record its new agent.
func (d *driver) mustRecordAgent() bool {
	return d.resuming && d.state.Head().Seq > 0 && (d.agentChanged() || d.state.AgentPolicy() != d.agentPolicy())
}

// agentPolicy is the policy that the session is to follow, as a session records it.
func (d *driver) agentPolicy() string {
	if bounds := d.state.Bounds(); d.inheritsPolicy && len(bounds) > 0 {
		return bounds[0].Policy
	}
	return d.agent.RecordedPolicy
}

// followAgent returns the input that brings the session's policy up to date with its agent's, or nil if none is due.
// A session that is ending is left as it is, since nothing more starts in it, and its agent may be gone.
func (d *driver) followAgent() (*eventlog.Amended, error) {
	s, agent := d.state, d.agentPolicy()
	if d.agent.Policy == nil || s.FollowsAgentPolicy(agent) || s.Stopping() != nil || s.Ended() != nil && !d.resuming {
		return nil, nil
	}
	amendments := s.Amendments()
	text, clashes, err := controls.ReapplyAmendments(agent, amendments)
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

// followPolicy keeps d.policy in step with the policy that the session has recorded.
func (d *driver) followPolicy() (err error) {
	switch text := d.state.Policy(); {
	case d.policy != nil && text == d.policyText:
	case d.agent.Policy != nil && text == d.agent.Policy.String():
		d.policy, d.policyText = d.agent.Policy, text
	default:
		if d.policy, err = controls.Recorded(text); err != nil {
			return fmt.Errorf("the policy of session %s: %w", d.session, err)
		}
		d.policyText = text
	}
	return nil
}
