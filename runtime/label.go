package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// Label sets labels on any session, whether it is running, at rest or imported, and returns
// all that it then has. An empty value removes its key. If nothing changes, nothing is recorded.
func (o *Operator) Label(ctx context.Context, session string, labels map[string]string) (all map[string]string, err error) {
	if err := errors.Join(checkSessionID(session), eventlog.Invalid(checkLabels(labels))); err != nil {
		return nil, err
	}
	var state *fold.State // appendInputs leaves it current
	err = o.appendInputs(ctx, session, func(s *fold.State) ([]eventlog.Event, error) {
		state = s
		changes := maps.Clone(labels)
		maps.DeleteFunc(changes, func(key, value string) bool { return s.Labels()[key] == value })
		if len(changes) == 0 || s.Head().Seq == 0 {
			return noInput(s)
		}
		return []eventlog.Event{{Body: &eventlog.Labelled{Labels: changes}}}, nil
	})
	if err != nil {
		return nil, err
	}
	return state.Labels(), nil
}

func checkLabels(labels map[string]string) error {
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
