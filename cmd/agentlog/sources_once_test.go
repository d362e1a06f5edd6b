package main_test

import (
	"encoding/json"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
)

func TestOneSessionIsReadFromItsFullestCopy(t *testing.T) {
	full := claudeReplies("ferry", 1, 2, 3)
	lastLine := strings.LastIndex(strings.TrimSuffix(full, "\n"), "\n") + 1
	for name, stale := range map[string]string{"lacks a turn": claudeReplies("ferry", 1, 2), "lacks a result": full[:lastLine]} {
		for _, names := range [][2]string{{"s/a.jsonl", "s/b.jsonl"}, {"s/b.jsonl", "s/a.jsonl"}} {
			t.Run(name+" in "+names[0], func(t *testing.T) {
				u := newUser(t)
				u.write(names[0], stale)
				u.write(names[1], full)
				u.write("s/other.jsonl", claudeReplies("other", 5))
				for _, command := range []string{
					"show ferry --json", "show fer --context", "explain ferry --json", "diff ferry other --json", "diff other ferry --json",
					"export", "export --session ferry", "export --format atif", "export --mask ferry", "list --json",
				} {
					args := strings.Fields(command)
					clean := []string{names[1], "s/other.jsonl"}
					if got, want := u.run(0, append(args, "s")...).stdout, u.run(0, append(args, clean...)...).stdout; got != want {
						t.Errorf("%s:\n%s\nand without the stale copy:\n%s", command, got, want)
					}
				}
				// To compare the copies is still possible.
				for _, operands := range [][2]string{{"ferry", "ferry"}, {"fer", "rry"}} {
					u.run(0, "diff", operands[0], operands[1], "s", "--json").says("s/a.jsonl", "s/b.jsonl")
				}
			})
		}
	}
}

func TestAnExportKeepsACopyThatWentAnotherWay(t *testing.T) {
	u := newUser(t)
	u.write("s/a.jsonl", claudeReplies("ferry", 1, 3))
	u.write("s/b.jsonl", claudeReplies("ferry", 1, 2, 5))
	u.run(0, "export", "s", "--format", "atif").says("rm f3", "rm f5")
	u.run(0, "show", "ferry", "s").says("rm f5").omits("rm f3")
}

func TestCopiesOfARolloutWithNoTimesCountOnce(t *testing.T) {
	const rollout = `{"id":"0a1b2c3d-1111-4222-8333-444455556666","timestamp":"2025-08-01T10:00:00Z","instructions":"Be brief."}
{"type":"message","role":"user","content":[{"type":"input_text","text":"Hello."}]}
{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Hello."}]}
`
	u := newUser(t)
	u.write("s/a.jsonl", rollout)
	u.write("s/b.jsonl", rollout)
	u.adds("1 turns, 0 calls, 0 in, 0 out", "s")
	if listed := decode[struct{ Sessions []usedBy }](u.run(0, "list", "s", "--json")).Sessions; len(listed) != 1 {
		t.Errorf("it lists %v", listed)
	}
	u.run(3, "replay", "s").says("1 of 1 session")
	u.write("s/c.jsonl", strings.Replace(rollout, "0a1b", "ffff", 1))
	u.adds("2 turns, 0 calls, 0 in, 0 out", "s")
}

func TestLinksAreFollowedAndNothingIsReadTwice(t *testing.T) {
	u := newUser(t)
	u.write("top/s/own.jsonl", chat("Tidy up.", "ls")) // With no times or ids, it would count each time that it was read.
	u.write("far/deep/other.jsonl", chat("Push.", "git push"))
	u.write("top/beside.jsonl", chat("Stay out.", "pwd"))
	link := func(name, target string) { check(os.Symlink(u.path(target), u.path(name))) }
	link("top/s/a-deep", "far/deep")
	link("top/s/b-far", "far")
	link("top/s/c-far", "far")
	link("top/s/alias.jsonl", "top/s/own.jsonl")
	link("top/s/self", "top/s")
	link("far/deep/back", "top/s")
	const both = "4 turns, 2 calls, 0 in, 0 out"
	u.adds(both, "top/s")
	u.adds(both, "far", "top/s", "top/s/b-far/deep/other.jsonl")
	u.run(0, "list", "top/s", "--json").says("top/s/own.jsonl", "top/s/a-deep/other.jsonl")
	checked := []string{"replay", "top/s", "--set", "budget.turns=5", "--check"}
	u.run(0, checked...)

	for target, why := range map[string]string{"top": "which holds it", "unmounted": "is not there"} {
		link("top/s/odd", target)
		u.adds(both, "top/s")
		u.run(0, "list", "top/s").complains("warning: top/s/odd: the link is not followed", why)
		u.run(2, checked...).complains(why)
		check(os.Remove(u.path("top/s/odd")))
	}
}

func TestServeListsWhatListDoesAndNamesUnreadableFiles(t *testing.T) {
	u := newUser(t)
	u.write("s/a.jsonl", claudeReplies("first", 1, 2))
	u.write("s/b.jsonl", claudeReplies("resumed", 1, 2, 4))
	u.write("cut.jsonl.gz", "\x1f\x8b\x08")
	// It complains, which u.site would not allow.
	s := &site{process: u.start("serve", "s", "cut.jsonl.gz", "--listen", "0", "--json")}
	until(t, "serve to listen", func() bool { return json.Unmarshal([]byte(s.stdout.String()), s) == nil })
	t.Cleanup(func() { _ = s.Wait() }) // The test's context has killed it.
	type document struct {
		Sessions []struct {
			Turns int     `json:"turns"`
			Cost  float64 `json:"cost_usd"`
		} `json:"sessions"`
		Damaged int `json:"damaged"`
	}
	for query, want := range map[string]struct {
		turns, damaged int
		cost           float64
	}{"limit=1": {1, 1, 0.018}, "after=resumed": {2, 0, 0.0135}, "q=resumed": {3, 1, 0.0315}} {
		text, _ := s.fetch(http.StatusOK, "GET /api/sessions?"+query, "")
		got := decode[document](outcome{T: t, stdout: text})
		if len(got.Sessions) != 1 || got.Sessions[0].Turns != want.turns || got.Sessions[0].Cost != want.cost || got.Damaged != want.damaged {
			t.Errorf("%s: got %+v, want %+v", query, got, want)
		}
	}
	for _, route := range []string{"GET /", "GET /api/sessions", "GET /api/stats"} {
		s.page(http.StatusOK, route, "").says("cut.jsonl.gz: it cannot be decompressed")
	}
	s.page(http.StatusOK, "GET /", "").says("Cost $0.0315")
	u.run(0, "diff", "first", "resumed", "s", "--json").says(`"cost_usd": 0.0135`, `"cost_usd": 0.0315`)
}

func TestAWorktreeBelongsToTheProjectThatHoldsIt(t *testing.T) {
	u := newUser(t)
	for i, folder := range []string{
		"/home/dev/ferry", "/home/dev/ferry/.claude/worktrees/agent-1", "/home/dev/ferry/.claude/worktrees/fix/.claude/worktrees/agent-2/src",
		`C:\\dev\\ferry\\.claude\\worktrees\\fix`, "/home/dev/worktrees/port",
	} {
		id := strconv.Itoa(i)
		u.write("s/"+id+".jsonl", strings.ReplaceAll(claudeReplies(id, 2*i+2), "/home/dev/ferry", folder))
	}
	u.groups("ferry:4/0 port:1/0", "s", "--by", "project")
}
