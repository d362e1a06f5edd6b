package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var runPlants = flag.Bool("plants", false, "build the product with each planted bug in turn, and run the quick set on it")

// plant is a bug, as an edit of one of the product's files. It reaches the compiler through an overlay, so no file changes.
type plant struct {
	name, file string
	was, now   string
	caughtBy   []check // whichever a seed breaks first
}

var plants = []plant{{
	name: "an effect starts before its commit", file: "runtime/internal/driver/commit.go",
	was: `err = pending.Store(d.storage, d.pool.log)`,
	now: `_ = d.startEffects(pending)
		pending.Decisions = nil
		err = pending.Store(d.storage, d.pool.log)`,
	caughtBy: []check{durableBeforeEffect},
}, {
	name: "a write in doubt runs again", file: "internal/decide/doubt.go",
	was: `if !effect.Repeatable() || !call.Effect.Repeatable() || `, now: `if `,
	caughtBy: []check{noRepeatedWrite},
}, {
	name: "a rejected reply enters the history", file: "internal/fold/apply.go",
	was: `case *eventlog.ReplyRejected:`,
	now: `case *eventlog.ReplyRejected:
		s.history.add(s.newItem(KindReply, eventlog.RoleAssistant, eventlog.Text(s.turn.Reply.Content.Text())))`,
	caughtBy: []check{rejectedStaysOut},
}, {
	name: "decisions are kept after a sequence conflict", file: "runtime/internal/driver/commit.go",
	was: `d.state = nil // it holds decisions that were never stored`,
	now: `d.state = nil
		if d.claim > 0 && d.catchUp() == nil {
			var kept []eventlog.Event
			for _, record := range pending.Records() {
				e, _ := record.Decode()
				e.At = d.now()
				kept = append(kept, e)
			}
			if _, err := eventlog.Append(d.storage, d.pool.log, d.session, d.state.Head(), kept...); err == nil && d.catchUp() == nil {
				d.stored(pending)
				return d.startEffects(pending)
			}
			d.state = nil
		}`,
	caughtBy: []check{nothingAfterStop, requestIsRebuilt, replaysExactly},
}, {
	name: "an ambiguous append is repeated", file: "runtime/internal/commit/store.go",
	was: `return lookFor(ctx, log, session, records[len(records)-1].Head, err)`, now: `return err`,
	caughtBy: []check{storedOnce},
}}

// planted returns the path of the plant's file, and its text with the bug in it.
func (p plant) planted(t *testing.T) (path, text string) {
	path, err := filepath.Abs(filepath.Join("..", "..", p.file))
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(path)
	if n := strings.Count(string(source), p.was); err != nil || n != 1 {
		t.Fatalf("the plant no longer fits: %s has %q %d times, and not once: %v", p.file, p.was, n, err)
	}
	return path, strings.Replace(string(source), p.was, p.now, 1)
}

func (p plant) overlay(t *testing.T) string {
	path, text := p.planted(t)
	dir := t.TempDir()
	edited, overlay := filepath.Join(dir, "edited.go"), filepath.Join(dir, "overlay.json")
	listing, _ := json.Marshal(map[string]map[string]string{"Replace": {path: edited}})
	for name, content := range map[string][]byte{edited: []byte(text), overlay: listing} {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return overlay
}

func TestEveryPlantFitsTheProduct(t *testing.T) {
	for _, p := range plants {
		t.Run(p.name, func(t *testing.T) { p.planted(t) })
	}
}

var verdictLine = regexp.MustCompile(`seed \d+ breaks ([a-z-]+): .*`)

func TestPlantedBugsAreCaught(t *testing.T) {
	if !*runPlants {
		t.Skip("it builds the product once for each plant: ask for it with -plants")
	}
	for _, p := range plants {
		t.Run(p.name, func(t *testing.T) {
			output, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", p.overlay(t), "-vet=off", "-count=1", "-cpu=1", "-run=Seeds", ".").CombinedOutput()
			verdict := verdictLine.FindSubmatch(output)
			if verdict == nil {
				t.Fatalf("no check catches it: %v\n%s", err, output)
			}
			if t.Logf("%.200s", verdict[0]); !slices.Contains(p.caughtBy, check(verdict[1])) {
				t.Errorf("it should break one of %v", p.caughtBy)
			}
		})
	}
}
