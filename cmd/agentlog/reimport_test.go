package main_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript"
)

var variantSuffix = regexp.MustCompile(`~\d+`)

// shown is a log's totals and its list. A session that was stored again has a suffix and a later place, which are left
// out.
func (u *user) shown(log string) (lines []string) {
	for _, s := range decode[struct{ Sessions []map[string]any }](u.run(0, "list", log, "--json")).Sessions {
		delete(s, "source")
		lines = append(lines, variantSuffix.ReplaceAllString(string(must(json.Marshal(s))), ""))
	}
	slices.Sort(lines)
	return append(lines, u.run(0, "stats", log).stdout, u.run(0, "stats", log, "--by", "model").stdout)
}

// importsAsIfFresh imports a source into a log that has it already, and then once more.
func (u *user) importsAsIfFresh(t *testing.T, source string) {
	u.run(0, "import", source, "--log", "fresh.db")
	want := u.shown("fresh.db")
	if slices.Equal(u.shown("agentlog.db"), want) {
		t.Fatal("the log has nothing to bring up to date")
	}
	u.run(0, "import", source)
	if diff := cmp.Diff(want, u.shown("agentlog.db")); diff != "" {
		t.Errorf("(-fresh +imported again):\n%s", diff)
	}
	u.importsNothing(t, source)
	u.run(0, "verify")
}

func (u *user) importsNothing(t *testing.T, source string) {
	done := decode[struct{ Added, Extended, Present int }](u.run(0, "import", source, "--json"))
	if done.Added+done.Extended > 0 || done.Present == 0 {
		t.Errorf("importing %s gave %+v", source, done)
	}
}

// firstImport returns a folder of transcripts, and the first release's export of a log that it imported them into.
func firstImport() (transcripts, export string) {
	dir := must(filepath.Abs(filepath.Join("testdata", "reimport")))
	return filepath.Join(dir, "transcripts"), filepath.Join(dir, "first-release.jsonl")
}

func TestImportingAgainReplacesTheFirstReleasesReading(t *testing.T) {
	u := newUser(t)
	transcripts, export := firstImport()
	u.run(0, "import", export)
	u.importsAsIfFresh(t, transcripts)
	u.importsNothing(t, export)
	if ids := strings.Fields(u.list()); !slices.Contains(ids, "15f4b8b86deffcb2") {
		t.Errorf("plain.json reads as it did, and yet has another id among %v", ids)
	}
}

func TestImportingAgainKeepsWhatAPersonLabelled(t *testing.T) {
	u := newUser(t)
	transcripts, export := firstImport()
	u.run(0, "import", export)
	for id, label := range map[string]string{
		"agent-a1": "was=warmup", "4d6af8335f75269f": "was=rows", "named-2": "was=pair", "dfa5750792d8f633": "was=injected",
	} {
		u.run(0, "label", id, label)
	}
	u.run(0, "label", "agent-a1", "project=")
	u.run(0, "import", transcripts)
	u.run(0, "label", "agent-a1", "since=yes")
	for label, want := range map[string]string{
		"was=warmup": "agent-a1~2", "since=yes": "agent-a1~2", "project=app": "",
		"was=rows": "fb3465d37f45ce59 a815d9d26b71e6f4", "was=pair": "named", "was=injected": "9d92c6d115b1f73f",
	} {
		if got := u.list("--label", label); got != want {
			t.Errorf("%s is on %q, want %q", label, got, want)
		}
	}
}

func TestAnOldSessionStaysUntilTheLogHasAllThatItHeld(t *testing.T) {
	u := newUser(t)
	transcripts, export := firstImport()
	u.run(0, "import", export)
	hasOldRows := func() bool { return strings.Contains(u.list(), "4d6af8335f75269f") }
	if u.run(0, "import", transcripts, "--session", "fb3465d37f45ce59"); !hasOldRows() {
		t.Error("one conversation of a dump superseded the session that had both")
	}
	if u.run(0, "import", transcripts, "--session", "a815d9d26b71e6f4"); hasOldRows() {
		t.Error("the dump's old session is still listed")
	}
	other := string(must(os.ReadFile(filepath.Join(transcripts, "warmup.jsonl"))))
	// With the same ids and times, its reply would be a copy of the first one's.
	u.write("other.jsonl", strings.NewReplacer("Ready.", "Set.", "Warmup", "Search.", "msg_1", "msg_2", `"u2"`, `"u3"`, "10:00:01", "10:00:02").Replace(other))
	u.run(0, "import", "other.jsonl").says("Added 1 session")
	if got := u.list("--label", "project=app"); got != "agent-a1~2 agent-a1" {
		t.Errorf("a different transcript with the same id left %q", got)
	}
}

func TestTheCorpusImportsAgainAsIfFresh(t *testing.T) {
	u, corpus := newUser(t), shared(t, "corpus")
	log := must(eventlog.Open(u.path("agentlog.db")))
	check(filepath.WalkDir(corpus, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.Contains(filepath.Ext(entry.Name()), "json") {
			return err
		}
		file, err := transcript.Parse(must(os.ReadFile(path)))
		for i := 0; err == nil && i < len(file.Sessions); i++ {
			s := file.Sessions[i]
			records := must(eventlog.Seal(s.ID, eventlog.Head{}, asTheFirstReleaseRead(s.Events)...))
			must(transcript.Import(t.Context(), log, s.ID, func(yield func(eventlog.Record, error) bool) {
				for i := 0; i < len(records) && yield(records[i], nil); i++ {
				}
			}))
		}
		return nil // Some files are no transcripts.
	}))
	check(log.Close())
	u.importsAsIfFresh(t, corpus)
}

// asTheFirstReleaseRead takes out of a transcript's events what the first release did not read.
func asTheFirstReleaseRead(events []eventlog.Event) (old []eventlog.Event) {
	for _, e := range events {
		switch b := e.Body.(type) {
		case *eventlog.Started:
			b.Folder, b.Origin.Reader = nil, 0
		case *eventlog.TurnBegan:
			b.Folder = nil
		case *eventlog.ModelReplied:
			if b.Identity, b.Passes = nil, nil; b.Usage != nil {
				b.Usage.CacheWrite1h = 0
			}
		case *eventlog.ContextAdded:
			if b.Content.Text() == "Warmup" {
				e.Body = &eventlog.UserSpoke{Content: b.Content}
			}
		case *eventlog.Noted:
			if b.Subagent != nil {
				continue
			}
		}
		old = append(old, e)
	}
	return old
}
