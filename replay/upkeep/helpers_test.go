package upkeep_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/agentlog/agentlog/eventlog"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func expectError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

// noise does not compress.
func noise(rng *rand.Rand, n int) string {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte('!' + rng.IntN(90))
	}
	return string(b)
}

func logPath(t *testing.T) string { return filepath.Join(t.TempDir(), "log.db") }

func noted(text string) eventlog.Event { return eventlog.Event{Body: &eventlog.Noted{About: text}} }

// add appends to a session wherever it stands.
func add(ctx context.Context, log eventlog.Log, session string, events ...eventlog.Event) (eventlog.Head, error) {
	head, err := log.Head(ctx, session)
	if err != nil {
		return head, err
	}
	return eventlog.Append(ctx, log, session, head, events...)
}

// chain returns the head after each event that can be read. Equal heads mean equal events.
func chain(ctx context.Context, log eventlog.Log, session string) (heads []eventlog.Head, err error) {
	var at eventlog.Head
	for record, err := range log.Read(ctx, session, 0) {
		if err != nil {
			return heads, err
		}
		at = at.Next(session, record.Data)
		heads = append(heads, at)
	}
	return heads, nil
}

type chains map[string][]eventlog.Head

// chainsOf leaves out the marks of copies, which a backup adds to what it copies.
func chainsOf(ctx context.Context, log eventlog.Upkeep) chains {
	all := chains{}
	for _, stream := range must(log.Heads(ctx)) {
		if !strings.HasPrefix(stream.Session, eventlog.CopyPrefix) {
			all[stream.Session] = must(chain(ctx, log, stream.Session))
		}
	}
	return all
}

// chainsIn expects a whole file.
func chainsIn(ctx context.Context, path string) chains {
	log := must(eventlog.Attach(path))
	defer log.Close()
	check(log.Check(ctx))
	return chainsOf(ctx, log)
}

func isPrefix(part, whole []eventlog.Head) bool {
	return len(part) <= len(whole) && slices.Equal(part, whole[:len(part)])
}

func filesBeside(path string) (names []string) {
	for _, entry := range must(os.ReadDir(filepath.Dir(path))) {
		names = append(names, entry.Name())
	}
	return names
}
