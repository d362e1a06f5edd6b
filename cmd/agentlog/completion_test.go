//go:build unix

package main_test

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestTheVersionIsThatOfTheBuild(t *testing.T) {
	u, built := newUser(t), must(buildinfo.ReadFile(binary))
	u.run(0, "--version").says("agentlog " + built.Main.Version + " " + built.GoVersion)
	if got := decode[struct{ Version string }](u.run(0, "--version", "--json")).Version; got != built.Main.Version {
		t.Errorf("got %q, want %q", got, built.Main.Version)
	}
}

func TestHelpIsOnlyForWhatExists(t *testing.T) {
	u := newUser(t)
	u.run(0).says("Examples:", "Look after a log:")
	u.run(0, "help", "pause").says("Examples: agentlog pause")
	u.run(2, "help", "paws").complains(`no command "paws"`)
	u.run(2, "paws").complains("unknown command", "pause")
	u.run(2, "completion", "csh").complains("bash, zsh, fish")
}

func TestIDsAndValuesAreOffered(t *testing.T) {
	u := newUser(t)
	const files, noFiles, folders, noSpace, filesElse, inOrder = ":0", ":4", ":16", ":6", ":32", ":36"
	offers := func(line, want string) {
		t.Helper()
		if got := u.run(0, strings.Split("__completeNoDesc "+line, " ")...).stdout; strings.Join(strings.Fields(got), " ") != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
	offers("show ", noFiles)
	if made := must(os.ReadDir(u.dir)); len(made) > 0 {
		t.Errorf("completing has made %v", made)
	}
	u.run(0, "import", fixture("sessions/refund-1.jsonl"), fixture("sessions/refund-2.jsonl"), fixture("sessions/outage-1.jsonl"))
	u.run(0, "import", fixture("sessions/cancel-1.jsonl"), "--log", "other.db")
	u.run(0, append(u.scripted(say("Hi.")), "--id", "$(date)")...)
	u.run(0, "kill")
	for line, want := range map[string]string{
		"approve ": "outage-1 refund-2 refund-1 " + inOrder, "list --session ref": "refund-2 refund-1 " + inOrder,
		"tail --log other.db ": "cancel-1 " + inOrder, "diff refund-1 out": "outage-1 " + filesElse,
		"show refund-1 a.json ": files, "compare a ": files, "replay --policy ": files, "list --log ": files,
		"send refund-1 ": noFiles, "kill ": noFiles, "show --turn ": noFiles, "run --workspace ": folders, "init ": folders,
		"resolve refund-1 --as ": "done not-done unknown " + noFiles, "export --format ": "atif openai-chat " + noFiles,
		"diff --match ": "strict in-order any-order " + noFiles, "label refund-1 --outcome ": "passed failed unknown " + noFiles,
		"replay --baseline ": "anthropic: openai: openai-chat: " + noSpace, "completion z": "zsh " + noFiles,
	} {
		offers(line, want)
	}
}

// Each script is given only what its shell's own completion system would give it.
func TestTheShellsCompleteAnID(t *testing.T) {
	for shell, script := range map[string]string{
		"bash": `eval "$(agentlog completion bash)"; _init_completion() { words=(agentlog show out) cword=2 cur=out; }
			__start_agentlog; echo "${COMPREPLY[@]}"`,
		"zsh": `compdef() { :; }; eval "$(agentlog completion zsh)"; _describe() { echo $completions; }
			words=(agentlog show out) CURRENT=3; _agentlog`,
		"fish": `agentlog completion fish | source; complete --do-complete "agentlog show out"`,
	} {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil {
				t.Skip(err)
			}
			u := newUser(t)
			u.run(0, "import", fixture("sessions/outage-1.jsonl"))
			check(os.Symlink(binary, u.path("agentlog")))
			cmd := exec.CommandContext(t.Context(), shell, "-c", script)
			cmd.Dir, cmd.Env = u.dir, slices.Concat(u.command().Env, []string{"PATH=" + u.dir + ":" + os.Getenv("PATH")})
			if got, err := cmd.Output(); err != nil || strings.TrimSpace(string(got)) != "outage-1" {
				t.Errorf("got %q and %v", got, err)
			}
		})
	}
}
