package operator

import (
	"fmt"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// CheckLabels refuses labels that a session cannot have.
func CheckLabels(labels map[string]string) error {
	const maxKey, maxValue = 200, 4096
	for key, value := range labels {
		if key == "" || len(key) > maxKey || len(value) > maxValue || !utf8.ValidString(key) || !utf8.ValidString(value) {
			return fmt.Errorf("label %.40q: want UTF-8, with a key of 1 to %d bytes and a value of up to %d", key, maxKey, maxValue)
		}
	}
	switch outcome := projector.Outcome(labels[projector.LabelOutcome]); outcome {
	case "", projector.Passed, projector.Failed, projector.Unknown:
		return nil
	default:
		return fmt.Errorf("the outcome is passed, failed or unknown, not %.40q", outcome)
	}
}

// CheckTenant refuses new labels that would take a session from its tenant. The session's context is that tenant's, and
// must not meet another's tools or memory. An imported session runs nothing, so it may be labelled again.
func CheckTenant(s *fold.State, labels map[string]string) error {
	if ChangesTenant(s.Labels(), labels) && s.Mode().Driven() {
		return eventlog.Invalid(fmt.Errorf("session %s has another tenant, which cannot be changed", s.Session()))
	}
	return nil
}

// ChangesTenant reports whether changes to some labels would replace or remove a tenant that those have.
func ChangesTenant(labels, changes map[string]string) bool {
	was := labels[projector.LabelTenant]
	now, set := changes[projector.LabelTenant]
	return set && was != "" && now != was
}

// LabelsAfter returns the labels that a session will have after some inputs. The caller must not change them.
func LabelsAfter(s *fold.State, inputs []eventlog.Event) map[string]string {
	labels := s.Labels()
	for _, e := range inputs {
		switch b := e.Body.(type) {
		case *eventlog.Started:
			labels = fold.WithLabels(nil, b.Labels)
		case *eventlog.Labelled:
			labels = fold.WithLabels(labels, b.Labels)
		}
	}
	return labels
}
