package operator

import (
	"fmt"
	"maps"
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
	was := s.Labels()[projector.LabelTenant]
	if now, set := labels[projector.LabelTenant]; set && was != "" && now != was && s.Mode().Driven() {
		return eventlog.Invalid(fmt.Errorf("session %s has another tenant, which cannot be changed", s.Session()))
	}
	return nil
}

// LabelsAfter returns the labels that a session will have after some inputs. The caller must not change them.
func LabelsAfter(s *fold.State, inputs []eventlog.Event) map[string]string {
	labels := s.Labels()
	for _, e := range inputs {
		switch b := e.Body.(type) {
		case *eventlog.Started:
			labels = WithLabels(nil, b.Labels)
		case *eventlog.Labelled:
			labels = WithLabels(labels, b.Labels)
		}
	}
	return labels
}

// WithLabels returns a copy of labels with some changes, in which an empty value removes its key.
func WithLabels(labels, changes map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, labels)
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return all
}
