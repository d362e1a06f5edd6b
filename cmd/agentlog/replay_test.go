package main_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"
)

var sessions, careful = fixture("sessions"), fixture("policies/careful.yaml")

const noPush = "default: allow\nrules: [{name: no-push, when: 'runs(command, \"git push\")', then: deny}]"

func TestFixturesReplayExactlyAndUnderTheirOwnPolicy(t *testing.T) {
	u := newUser(t)
	u.run(0, "replay", sessions).says("36 sessions replayed exactly")
	u.run(0, "replay", sessions, "--policy", fixture("policies/support.yaml"), "--check").says("No change in 36 sessions")
}

func TestBacktestJSON(t *testing.T) {
	u := newUser(t)
	r := decode[report](u.run(1, "replay", sessions, "--policy", careful, "--json", "--check", "--label", "task=lost-parcel"))
	want := "{4 1 3 0 1 2 [{rules.look-first 0 0} {rules.refund-once 0 0} {rules.confirm-first 0 0} {rules.large-refund 0 0} {default 0 0} {budget.turns 0 0} {drift.repeat 26 3}]}"
	if got := fmt.Sprint(r.Summary); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	s := r.Sessions[2]
	want = "lost-parcel-3 3 failed changed [{4 drift.repeat track_parcel allow stop exact} {5 drift.repeat track_parcel allow stop shadow}]"
	if got := fmt.Sprintf("%s %s %s %s %v", s.ID, s.Labels["trial"], s.Outcome, s.Verdict, s.Findings[:2]); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAPolicyThatBlocksEverythingIsNotFlattered(t *testing.T) {
	u := newUser(t)
	u.write("p.yaml", "default: deny\nrules: [{name: all, tool: '[gt]*', then: deny}, {name: idle, tool: none, then: deny}]")
	u.run(0, "replay", sessions, "--policy", "p.yaml").says(
		"passed 26 26 100%", "failed 10 10 100%", "28% had failed. The base rate is 28%", "does not tell them apart",
		"rules.idle never fired", "default deny", " refund 20 18 ", "budget.turns (removed) allow 1")
}

func TestEachFindingsCommandShowsIt(t *testing.T) {
	u := newUser(t)
	u.write("p.yaml", noPush)
	u.write("-it's $(odd)/a b.jsonl", chat("ship it", "cd app && git push"))
	out := u.run(0, "replay", "--policy", "p.yaml", "--", "-it's $(odd)").stdout
	command := regexp.MustCompile(`agentlog (show .*)`).FindStringSubmatch(out)[1]
	u.run(0, must(shell.Fields(command, nil))...).says("turn 1 user ship it call bash", "git push")
}

func TestARareFindingIsNotBuriedUnderCommonOnes(t *testing.T) {
	u := newUser(t)
	u.write("p.yaml", strings.Replace(noPush, "allow", "ask", 1))
	for i := range 9 {
		u.write(fmt.Sprint(i, ".jsonl"), chat(fmt.Sprint(i), "ls"))
	}
	u.write("last.jsonl", chat("one", "ls")+chat("two", "git push"))
	u.run(0, "replay", ".", "--policy", "p.yaml").says("First findings turn 3 rules.no-push")
}

func TestSetWithoutAndSweep(t *testing.T) {
	u := newUser(t)
	u.run(0, "replay", sessions, "--set", "budget.turns=10").says("2 of 36", "failed 2 sessions 12 turns 22,080 tokens")
	u.run(0, "replay", sessions, "--without", "rules.large-refund").says("3 of 36", "rules.large-refund ask → allow")
	u.run(0, "replay", sessions, "--policy", careful, "--without", "drift.repeat", "--set", "rules.confirm-first.then=ask").says("8 of 36", "assumed granted")
	u.run(0, "replay", sessions, "--sweep", "budget.turns=5,10,20").says("5 5 (14%) 1 (4%) 4 (40%) 0 25 37,465 10 2 (6%)", "20 0 (0%)")
	sweep := decode[struct{ Runs []report }](u.run(1, "replay", sessions, "--policy", careful, "--sweep", "drift.repeat.then=[remind,block],stop", "--json", "--check"))
	if len(sweep.Runs) != 2 || sweep.Runs[0].Summary.Changed != 11 {
		t.Errorf("got %+v", sweep)
	}
	for want, flags := range map[string][]string{
		`unknown key "trns"; the nearest is "turns"`: {"--set", "budget.trns=3"},
		"no such control; it has rules.large-refund": {"--without", "rules.typo"},
		"drift.repeat.then: is required":             {"--set", "drift.repeat.count=3"},
		"budget.turns: want a number":                {"--sweep", "budget.turns=1,x"},
		"--sweep: want a key":                        {"--sweep", "budget.turns"},
		"--set: want KEY=VALUE":                      {"--set", "budget.turns"},
		"given once":                                 {"--policy", careful, "--policy", careful},
		"missing.yaml":                               {"--policy", "missing.yaml"},
		"unknown flag":                               {"--polcy", careful},
	} {
		if o := u.run(2, append([]string{"replay", sessions, "--json"}, flags...)...).complains(want); o.stdout != "" {
			t.Errorf("%v printed %s", flags, o.stdout)
		}
	}
}

func TestWhatWasNotEvaluatedIsNeverAPass(t *testing.T) {
	u := newUser(t)
	u.write("p.yaml", noPush)
	u.write("calls.jsonl", chat("look", "ls"))
	u.write("talk.json", `[{"role":"user","content":"hi"},{"role":"assistant","content":"hello"}]`)
	check(os.Mkdir(u.path("empty"), 0o700))
	u.run(0, "replay", "calls.jsonl", "talk.json", "--policy", "p.yaml", "--check")
	u.run(3, "replay", "talk.json", "--policy", "p.yaml", "--check").says("nothing to evaluate")
	u.run(3, "replay", "empty", "--policy", "p.yaml").says("no sessions")
	u.run(3, "replay", "calls.jsonl").says("imported from a transcript", "--policy FILE")
	u.run(3, "replay", "calls.jsonl", "--set", "budget.tokens=5").says("budget.tokens: token usage is not recorded")
	u.run(3, "replay", sessions, "--policy", careful, "--label", "task=none")
}

func TestAFolderGoesOnPastOtherAndBrokenFiles(t *testing.T) {
	u := newUser(t)
	u.write("p.yaml", noPush)
	u.write("runs/a.jsonl", chat("one", "git push"))
	u.write("runs/deep/b.jsonl", chat("two", "ls")+`{"role":"user","cont`)
	u.write("runs/notes.md", "# Notes")
	u.write("runs/package.json", `{"name":"x"}`)
	u.run(0, "replay", "runs", "runs/a.jsonl", "--policy", "p.yaml").says("1 of 2 sessions", "Skipped 2 files").
		complains("notes.md", "package.json", "b.jsonl: line 5: the last line is half written")

	u.write("runs/broken.jsonl", strings.Replace(chat("three", "ls"), `"tool"`, `"robot"`, 1))
	u.run(2, "replay", "runs", "--policy", "p.yaml").says("1 of 2 sessions", "Left out 1 file").complains("broken.jsonl: line 3: a message has the unknown role")
	u.run(2, "import", "runs").says("Added 2 sessions").complains("broken.jsonl: line 3")
	u.run(2, "stats", "runs/notes.md").complains("notes.md: not a transcript")
	u.run(2, "stats", "nowhere").complains("nowhere: no such file")

	check(os.Truncate(u.path("runs/a.jsonl"), 2<<30)) // sparse
	u.run(2, "stats", "runs/a.jsonl").complains("too large: the limit is 1 GiB")
}

func TestTerminalEscapesPrintAsText(t *testing.T) {
	const evil = "\x1b]0;title\x07\x1b[2J\u009b31m\u202e\r"
	u := newUser(t)
	u.env = []string{"CLICOLOR_FORCE=1", "TERM=xterm-256color"} // or the pipe alone would strip them
	u.write("p.yaml", "default: deny")
	u.write("runs/a\x1b[2J.jsonl", strings.Replace(chat("hi"+evil, "ls"+evil), `"bash"`, `"bash\u001b[2J"`, 1))
	u.write("runs/b\x1b[2J.txt", "other")
	u.run(0, "import", "runs")
	id := decode[report](u.run(3, "replay", "--json")).Sessions[0].ID
	ours := regexp.MustCompile("\x1b\\[[0-9;]*m")
	for _, args := range [][]string{
		{"replay", "runs", "--policy", "p.yaml"}, {"label", id, "k" + evil + "=v" + evil}, {"list"}, {"stats"}, {"show", id}, {"show", id, "--full"}, {"show", id, "--json"}, {"export"},
	} {
		o := u.run(0, args...)
		if text := ours.ReplaceAllString(o.stdout+o.stderr, ""); strings.ContainsAny(text, "\x1b\x07\u009b\r") || !strings.Contains(text, "[2J") {
			t.Errorf("%q printed %q", args, text)
		}
	}
	u.run(0, "list").says("\x1b[")
	u.env = nil
	if strings.Contains(u.run(0, "replay", "--policy", "p.yaml").stdout, "\x1b") {
		t.Error("a pipe got colour")
	}
}

func TestAMaskedExportStillReplays(t *testing.T) {
	u, session := newUser(t), fixture("sessions/blind-refund-1.jsonl")
	masked := u.run(0, "export", session, "--mask", "A-1013").stdout
	if slip := u.run(2, "export", session, "--mask", "A-1013", "--mask", "a-1013").complains("--mask number 2"); strings.Contains(masked, "A-1013") || slip.stdout != "" {
		t.Errorf("it printed %s, and after a slip %s", masked, slip.stdout)
	}
	u.write("kept.jsonl", masked)
	u.run(0, "replay", "kept.jsonl").says("1 session replayed exactly")
}
