package record

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/internal/traffic/playback"
	"github.com/agentlog/agentlog/replay/source"
)

// TB is what [Playback] uses of a test. A *testing.T has these methods.
type TB interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// PlaybackConfig says which recordings [Playback] answers from. It needs Sources or a Log.
type PlaybackConfig struct {
	// Sources are logs, exports, and folders that hold them.
	Sources []string
	// Log is an open log.
	Log eventlog.Log
	// Filter chooses among their sessions.
	Filter source.Filter
	// Ignore has regular expressions. What one matches, or its groups if it has any, may differ from the recording.
	Ignore []string
	// IgnoreFields names JSON fields that may differ, such as "temperature" or "tools.description".
	IgnoreFields []string
	// Secrets are those of the [Config] that made the recordings, or what this run has in their place.
	Secrets []string
	// Partial lets the test play only a part of what one recorder kept.
	Partial bool
}

// Playback returns a transport that answers model requests from recordings, with no network and no key. Only the model
// is played back: the program's own tools do run.
//
// A request with no recording gets an error that the SDKs do not retry. It also fails the test when that ends,
// whatever the program did with the error. So does a transport that got no model request at all, or only a part of those
// that one recorder kept and that the filter chooses.
// docs/reference/playback.md says how a request may differ from its recording.
func Playback(t TB, config PlaybackConfig) http.RoundTripper {
	t.Helper()
	player, err := load(t.Context(), config)
	if err != nil {
		t.Fatalf("playback: %v", err)
		return nil
	}
	t.Cleanup(func() {
		t.Helper()
		report := player.Report()
		test, canSkip := t.(interface{ Skipped() bool })
		skipped := canSkip && test.Skipped()
		if report.Bypassed() && !skipped {
			t.Errorf("playback: no model request reached the transport, so nothing was tested. " +
				"The code ended early, or its SDK has another HTTP client and may have called a real model.")
		}
		if len(report.Differed) > 0 {
			t.Logf("playback: allowed to differ: %s", strings.Join(report.Differed, ", "))
		}
		for _, miss := range report.Misses {
			lines := miss.Lines()
			if miss.Ignore != "" {
				lines = append(lines, fmt.Sprintf("  If that difference does not matter, add %#q to Ignore.", miss.Ignore))
			} else if miss.IgnoreField != "" {
				lines = append(lines, fmt.Sprintf("  If that difference does not matter, add %q to IgnoreFields.", miss.IgnoreField))
			}
			t.Errorf("playback: %s", strings.Join(lines, "\n"))
		}
		if more := report.Missed - len(report.Misses); more > 0 {
			t.Errorf("playback: %d more had no recording", more)
		}
		if len(report.Alternatives) > 0 && !skipped {
			t.Errorf("playback: %s", describeAlternatives(report))
		}
		tell := t.Logf
		if report.Incomplete && !skipped {
			tell = t.Errorf
			tell("playback: the recorded run has more requests than were played. %s\n"+
				"If it should now ask less, record again. To play a part, choose it with Filter, or set Partial.", report.UnplayedCauses())
		}
		for _, unplayed := range report.Unplayed {
			tell("playback: %s", unplayed)
		}
		for _, route := range report.Refused {
			t.Logf("playback: answered %q with 404, since only requests for replies are recorded", route)
		}
	})
	return player
}

// describeAlternatives gives the label of each other run that the test may have been meant to repeat.
func describeAlternatives(report playback.Report) string {
	lines := []string{playback.SeveralRuns + " To choose another, add to Filter.Labels:"}
	for _, other := range report.Alternatives {
		lines = append(lines, fmt.Sprintf("  %q: %q  (%s)", journal.RunLabel, other.Run, other))
	}
	if report.MoreAlternatives > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", report.MoreAlternatives))
	}
	return strings.Join(lines, "\n")
}

func load(ctx context.Context, config PlaybackConfig) (*playback.Player, error) {
	player, err := playback.New(playback.Config{
		Ignore: config.Ignore, IgnoreFields: config.IgnoreFields, Partial: config.Partial,
		Secrets: slices.Concat(config.Secrets, credential.InEnvironment(os.Environ())),
	})
	if err != nil {
		return nil, err
	}
	set, err := source.Find(ctx, config.Sources...)
	if err != nil {
		return nil, err
	}
	if set.Filter = config.Filter; config.Log != nil {
		set.Add(source.FromLog(config.Log, "the log"))
	}
	sessions, notes, err := player.Load(ctx, set)
	for _, broken := range notes.Broken {
		err = errors.Join(err, broken)
	}
	switch {
	case err != nil || sessions > 0:
		return player, err
	case reflect.ValueOf(config.Filter).IsZero():
		return nil, playback.ErrNoRecordings
	default:
		return nil, playback.ErrNoneChosen
	}
}
