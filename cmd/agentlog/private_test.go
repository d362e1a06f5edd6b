//go:build unix

package main_test

import (
	"encoding/base64"
	"io/fs"
	"os"
	"strings"
	"testing"
)

// shared makes a file that anyone may read, with more in it than any report has.
func (u *user) shared(name string) {
	u.write(name, strings.Repeat("stale\n", 1<<16))
	check(os.Chmod(u.path(name), 0o664))
}

func (u *user) expectMode(want fs.FileMode, names ...string) {
	u.Helper()
	for _, name := range names {
		if info := must(os.Stat(u.path(name))); info.Mode().Perm() != want || info.Size() == 0 || strings.Contains(u.read(name), "stale\n") {
			u.Errorf("%s has the mode %o and %d bytes, want %o and only new content", name, info.Mode().Perm(), info.Size(), want)
		}
	}
}

func TestReportsAreForTheirOwnerAlone(t *testing.T) {
	u, session := newUser(t), fixture("sessions/refund-1.jsonl")
	u.shared("old.md")
	u.shared("target.html")
	check(os.Symlink("target.html", u.path("link.html")))
	u.run(0, "replay", session, "--junit", "new.xml", "--markdown", "old.md", "--html", "link.html")
	u.run(0, "import", session)
	u.run(0, "verify", "--save-heads", "heads.json")
	u.write("answers.jsonl", "")
	check(os.Chmod(u.path("answers.jsonl"), 0o644))
	// The scripted model leaves the recorded path, so this replay is inconclusive.
	u.run(3, "replay", session, "--model", "anthropic:scripted", "--base-url", talkative(t).URL, "--free", "--answers", "answers.jsonl", "--save", "runs.jsonl")
	u.expectMode(0o600, "new.xml", "old.md", "target.html", "heads.json", "answers.jsonl", "runs.jsonl")
	u.run(0, "replay", session, "--junit", "/dev/stdout").says("<testsuite")
}

func TestOutputThatQuotesASessionMakesItsFilePrivate(t *testing.T) {
	u := newUser(t)
	u.run(0, "import", fixture("sessions/refund-1.jsonl"))
	for line, want := range map[string]fs.FileMode{
		"export": 0o600, "export --format atif": 0o600, "show refund-1": 0o600, "replay --json": 0o600, "explain refund-1": 0o600,
		"completion bash": 0o664,
	} {
		u.shared("out")
		file, cmd := must(os.Create(u.path("out"))), u.command(strings.Fields(line)...)
		cmd.Stdout = file
		check(cmd.Run())
		check(file.Close())
		u.expectMode(want, "out")
	}
}

func TestFindAndMaskKnowTheSameSpellings(t *testing.T) {
	const text = "ann+lee/42"
	u := newUser(t)
	for _, spelled := range []string{`ann+lee\/42`, `ann\u002Blee/42`, "ann%2blee%2f42", base64.StdEncoding.EncodeToString([]byte(text + "\n"))[:14]} {
		u.write("chat.jsonl", chat("Look it up", "curl "+spelled))
		id := decode[struct{ Sessions []struct{ ID string } }](u.run(0, "list", "chat.jsonl", "--json")).Sessions[0].ID
		u.run(0, "explain", id, "chat.jsonl", "--find", text).says("in the context now")
		u.write("masked.jsonl", u.run(0, "export", "chat.jsonl", "--mask", text).stdout)
		if masked := u.read("masked.jsonl"); strings.Contains(masked, "curl "+spelled[:3]) || !strings.Contains(masked, "curl ") {
			t.Errorf("with %s, the export is %s", spelled, masked)
		}
		u.run(0, "verify", "masked.jsonl")
	}
}
