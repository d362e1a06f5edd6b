package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// Label sets labels on any session of a log, whether it is running, at rest or imported, and returns
// all that it then has. An empty value removes its key. If nothing changes, nothing is recorded.
func Label(ctx context.Context, log eventlog.Log, session string, labels map[string]string) (map[string]string, error) {
	if err := checkLabels(labels); err != nil {
		return nil, err
	}
	s, err := projector.Load(ctx, log, session)
	for attempt := 0; err == nil; attempt++ {
		changes := maps.Clone(labels)
		maps.DeleteFunc(changes, func(key, value string) bool { return s.Labels()[key] == value })
		if len(changes) == 0 {
			s.Index(ctx, log)
			return s.Labels(), nil
		}
		if attempt == maxConflicts {
			return nil, tooManyConflicts(session)
		}
		e := eventlog.Event{Body: &eventlog.Labelled{Labels: changes}}
		if s.Start().Origin == nil { // an imported session keeps its transcript's clock, since more of that may follow
			e.At = max(eventlog.At(time.Now()), s.Latest())
		}
		if _, err = eventlog.Append(ctx, log, session, s.Head(), e); err == nil || errors.Is(err, eventlog.ErrConflict) {
			err = s.CatchUp(ctx, log)
		}
	}
	return nil, err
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
