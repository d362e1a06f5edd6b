package controls_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
)

func TestScopeHoldsPathsToTheirPlaces(t *testing.T) {
	for place, paths := range map[string]struct{ in, out string }{
		"src":         {"src src/a.go ./src/x/b.go src/x/../c.go", "srcs/a.go src/../a.go /src/a.go ../src/a.go ."},
		"src/**":      {"src src/a.go src/x/b.go", "a.go srcs"},
		"src/**/*.go": {"src/a.go src/x/b.go", "src/a.md a.go"},
		"*.md":        {"a.md docs/a.md", "a.go ../a.md /etc/a.md ~/a.md"},
		".":           {". a.go src/a.go ..x", ".. ../a.go a/../../b /a ~/.ssh/id"},
		"*":           {"a.go src/a.go", "../a.go /a"},
		"/work/app/":  {"/work/app /work/app/a.go", "/work/apple /work/app/../b work/app"},
		"**/test":     {"test a/test a/b/test/c.go", "releases/latest latest a/tests"},
		"src/*.go":    {"src/a.go src/x/b.go src/x/y/c.go", "a.go src/a.md"},
		"a*z":         {"az a/z ab/cz a/b/c/z", "a z b/az"},
		"src/*":       {"src src/a src/x/b", "srcs"},
		"~/notes":     {"~/notes/a", "notes/a ~/notes/../a ~/../notes/a"},
		"../shared":   {"../shared/a", "../../shared/a shared/a"},
	} {
		for want, names := range map[string]string{"allow": paths.in, "block": paths.out} {
			for name := range strings.FieldsSeq(names) {
				s := newSession(t, fmt.Sprintf("default: allow\ndrift: {scope: {paths: %q, then: block}}", place))
				if got := s.turn(fmt.Sprintf(`look {"path":%q}`, name)); got != want {
					t.Errorf("%s in %s: got %s", name, place, got)
				}
			}
		}
	}
}

func TestAPatchNamesItsPaths(t *testing.T) {
	s := newSession(t, "default: allow\ndrift: {scope: {write_paths: src, then: block}}")
	patch := func(lines string) string {
		return fmt.Sprintf(`apply_patch {"input":%q}`, "*** Begin Patch\n*** Update File: src/a b\n"+lines)
	}
	if got := s.turn(patch("+x"), patch("*** Move to: src/../b")); got != "allow block" {
		t.Errorf("got %s", got)
	}
}

func TestScopeLimitsToolsWritesAndTime(t *testing.T) {
	s := newSession(t, "default: allow\ndrift: {scope: {tools: [look, edit], write_paths: src, time: 1h, then: [remind, block]}}")
	got := []string{s.turn(`look {"path":"etc"}`, `edit {"path":"src/a"}`), s.turn(`edit {"files":["src/a","etc/b"]}`), s.turn(`shell {}`)}
	s.now += 3600e6
	s.apply(&eventlog.Noted{})
	if got := strings.Join(append(got, s.turn(`look {}`)), ", "); got != "allow allow, remind allow, block, block" {
		t.Errorf("got %s", got)
	}

	s = newSession(t, "default: allow\ndrift: {scope: {until: 2026-03-01T12:00:01Z, then: stop}}")
	if got := s.turn(`look {}`) + ", " + s.turn(`look {}`); got != "allow, stop" {
		t.Errorf("until: got %s", got)
	}
	s = newSession(t, "default: allow\ndrift: {scope: {time: 1h, then: stop}}")
	s.now = 0
	if s.turn(`look {}`); len(s.last.Missing) != 1 {
		t.Errorf("without times it lacks %v", s.last.Missing)
	}
}

func TestScopeKnowsTheWorkingFolder(t *testing.T) {
	for _, c := range []struct {
		folder         eventlog.Folder
		place, in, out string
	}{
		{ferry, "*", "/home/dev/ferry/a /disk/ferry/src/a ../ferry/a", "/home/dev/ferry2/a /home/dev/ferry/../a /etc/a ~/a"},
		{ferry, "src", "/home/dev/ferry/src/a", "/home/dev/ferry/a /src/a ~/ferry/src/a"},
		{ferry, "*.md", "/home/dev/ferry/docs/a.md", "/home/dev/a.md"},
		{ferry, "**/ferry", "a/ferry/b", "/home/dev/ferry/a"},
		{ferry, "/home/dev/ferry/src", "src/a /disk/ferry/src/a", "a ../src/a"},
		{ferry, "/home/dev", "a ../b", "../../b"},
		{ferry, "../shared", "../shared/a /home/dev/shared/a", "shared/a"},
		{windows, "*", `C:\Users\dev\app\a src\a`, `C:\Users\dev\a ..\a D:\a \\host\share\a`},
		{windows, `C:\Users\dev\app\src`, `src\a c:\Users\dev\app\src\a`, `a`},
		{eventlog.Folder{}, "*", "a", `/home/dev/ferry/a C:\a`},
	} {
		for want, names := range map[string]string{"allow": c.in, "block": c.out} {
			for name := range strings.FieldsSeq(names) {
				s := sessionIn(t, c.folder, fmt.Sprintf("default: allow\ndrift: {scope: {write_paths: %q, then: block}}", c.place))
				if got := s.turn(edit(name)); got != want {
					t.Errorf("%s in %s of %s: got %s", name, c.place, c.folder.Path, got)
				}
			}
		}
	}
}

func TestScopeSeesTheFilesOfACommand(t *testing.T) {
	for line, want := range map[string]string{
		"echo x > b.txt":                 "block",
		"echo x > src/b.txt 2>/dev/null": "allow",
		"echo x > /home/dev/ferry/src/b": "allow",
		"echo x > src/$NAME":             "block",
		"echo x > 'src":                  "block",
		"cat README.md":                  "allow",
		"sort < $NAME":                   "allow",
	} {
		s := sessionIn(t, ferry, "default: allow\ndrift: {scope: {write_paths: src, then: block}}")
		s.expect(want, bash(line))
	}
	s := sessionIn(t, ferry, "default: allow\ndrift: {scope: {paths: src, then: block}}")
	s.expect("allow block", bash("sort < src/a"), bash("sort < a"))
	s.expect("allow block", `Grep {"pattern":"x","path":"src","glob":"*.go"}`, `Grep {"pattern":"x"}`)
}
