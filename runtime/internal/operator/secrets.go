package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// Only a process that has an agent can mask that agent's secrets, so no other stores free text in its sessions. It
// refuses a request that is about its text. Any other request is recorded without its reason, or nobody could stop the
// session.

// ErrSecretsUnknown is the error that the package runtime exports under this name.
var ErrSecretsUnknown = errors.New("its agent has secrets that only its own service can mask, so this text was not recorded")

// reasonLeftOut is stored in the place of a reason that could not be masked.
const reasonLeftOut = "[reason left out: the agent's secrets could not be masked in it]"

// These bound the look at the latest sessions before the kill switch is given a reason.
const (
	recentSessions = 100
	recentTimeout  = time.Second
)

// maskerFor returns the masker for a session's new events. If that lacks the agent's secrets, it refuses the events or
// leaves their reasons out.
func (r *Recorder) maskerFor(ctx context.Context, s *fold.State, events []eventlog.Event) (*secret.Masker, error) {
	session, start, labels := s.Session(), s.Started(), LabelsAfter(s, events)
	for _, e := range events {
		if first, starts := e.Body.(*eventlog.Started); starts {
			start = first
		}
	}
	tenant, agent := labels[projector.LabelTenant], start.Agent
	if bounds := s.Bounds(); len(bounds) > 0 { // a child has the secrets of its root's agent
		root := bounds[len(bounds)-1]
		session, agent, labels = root.Session, root.Agent, root.Labels
	}
	if r.MaskerOf != nil && fold.ModeOf(start).Driven() {
		if masker, err := r.MaskerOf(ctx, session, agent, labels); masker != nil || err != nil && slices.ContainsFunc(events, hasContent) {
			return masker, err
		}
	}
	if r.lacksSecrets(s.Setup(), agent) || s.Session() == KillStream && r.lacksRecentSecrets(ctx, events) {
		if err := r.withholdText(s, events); err != nil {
			return nil, err
		}
	}
	return r.Masker.For(tenant), nil
}

func (r *Recorder) lacksSecrets(setup *eventlog.Setup, agent string) bool {
	return setup.HasSecrets && !r.MasksAgent[agent] && !r.AllowUnmasked
}

// withholdText refuses the events that are about their text, and takes the reasons out of the others.
func (r *Recorder) withholdText(s *fold.State, events []eventlog.Event) error {
	for _, e := range events {
		if hasContent(e) || addsText(s, e) {
			return eventlog.Invalid(fmt.Errorf("session %s: %w", s.Session(), ErrSecretsUnknown))
		}
		if hasReason(e) {
			authorOf(e).Why = reasonLeftOut
			if r.OnReasonLeftOut != nil {
				r.OnReasonLeftOut()
			}
		}
	}
	return nil
}

// lacksRecentSecrets is lacksSecrets for the reason of the kill switch, which belongs to no agent. It goes by the agents
// with which the latest sessions began, and looks no further back, since the switch waits for the answer. If the log is
// slow, the reason is left out.
func (r *Recorder) lacksRecentSecrets(ctx context.Context, events []eventlog.Event) bool {
	if !slices.ContainsFunc(events, hasReason) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, recentTimeout)
	defer cancel()
	left := recentSessions
	for stream, err := range r.Log.Sessions(ctx) {
		if left--; left < 0 {
			break
		} else if err != nil {
			continue
		}
		for e, err := range eventlog.Events(r.Log.Read(ctx, stream.Session, 0)) { // No error may keep the switch from working.
			if start, ok := e.Body.(*eventlog.Started); err == nil && ok && start.Parent == "" && r.lacksSecrets(&start.Setup, start.Agent) {
				return true
			}
			break
		}
	}
	return ctx.Err() != nil
}

// RefusesText reports whether text for a session's model would be refused with [ErrSecretsUnknown].
func (r *Recorder) RefusesText(ctx context.Context, s *fold.State) bool {
	if !s.Setup().HasSecrets { // There is no need to resolve its agent.
		return false
	}
	_, err := r.maskerFor(ctx, s, []eventlog.Event{{Body: new(eventlog.UserSpoke)}})
	return errors.Is(err, ErrSecretsUnknown)
}

// hasContent reports whether an event has text from outside that the model is told.
func hasContent(e eventlog.Event) bool {
	switch b := e.Body.(type) {
	case *eventlog.UserSpoke, *eventlog.CallCompleted:
		return true
	case *eventlog.ApprovalGiven:
		return b.Args != "" || !b.Granted && b.Why != ""
	case *eventlog.DoubtResolved:
		return b.Why != ""
	case *eventlog.FactJudged:
		return b.Why != ""
	case *eventlog.Struck:
		return b.Why != ""
	}
	return false
}

// addsText reports whether an event brings free text into a session's labels or its policy. The outcome is one of three
// words, and all of a policy but its rules' conditions and messages is names and numbers.
func addsText(s *fold.State, e eventlog.Event) bool {
	switch b := e.Body.(type) {
	case *eventlog.Labelled:
		for key, value := range b.Labels {
			if value != "" && key != projector.LabelOutcome {
				return true
			}
		}
	case *eventlog.Amended:
		had := ruleTexts(s.Policy())
		return slices.ContainsFunc(ruleTexts(b.Policy), func(text string) bool { return text != "" && !slices.Contains(had, text) })
	}
	return false
}

func ruleTexts(recorded string) (texts []string) {
	var policy struct {
		Rules []struct {
			When    string `json:"when"`
			Message string `json:"message"`
		} `json:"rules"`
	}
	_ = json.Unmarshal([]byte(recorded), &policy) // The amendment has been made from a policy that could be read.
	for _, rule := range policy.Rules {
		texts = append(texts, rule.When, rule.Message)
	}
	return texts
}

func hasReason(e eventlog.Event) bool {
	author := authorOf(e)
	return author != nil && author.Why != ""
}

// authorOf returns the author of a request that works as well without its reason, and otherwise nil.
func authorOf(e eventlog.Event) *eventlog.Author {
	switch b := e.Body.(type) {
	case *eventlog.PauseRequested:
		return &b.Author
	case *eventlog.Resumed:
		return &b.Author
	case *eventlog.StopRequested:
		return &b.Author
	case *eventlog.KillSwitched:
		return &b.Author
	case *eventlog.ApprovalGiven:
		return &b.Author
	case *eventlog.Labelled:
		return &b.Author
	case *eventlog.Amended:
		if b.Copy == "" { // The reason for pausing a copy is the runtime's own.
			return &b.Author
		}
	}
	return nil
}

// CheckNewID refuses to start a session whose id holds a secret. An id cannot be masked, since it is how the session is
// found.
func CheckNewID(session string, masker *secret.Masker) error {
	if masker.In(session) {
		return eventlog.Invalid(errors.New("the id of the new session holds a secret; choose another"))
	}
	return nil
}
