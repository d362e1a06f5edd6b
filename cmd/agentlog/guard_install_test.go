//go:build unix

package main_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	claudeSettings = ".claude/settings.json"
	noPushes       = "default: allow\nrules: [{name: no-push, when: 'runs(command, \"git push\")', then: deny}]\n"
)

// newInstaller returns a user who names no log, and a second one whose folder is the first one's home.
func newInstaller(t *testing.T) (u, home *user) {
	u = newUser(t)
	u.defaultLog = true
	return u, &user{T: t, dir: u.home}
}

// hookCommands returns the commands that a settings file runs before a call.
func hookCommands(settings string) (commands []string) {
	var file struct {
		Hooks map[string][]struct {
			Hooks []struct {
				Command string `json:"command"`
			} `json:"hooks"`
		} `json:"hooks"`
	}
	check(json.Unmarshal([]byte(settings), &file))
	for _, group := range file.Hooks["PreToolUse"] {
		for _, handler := range group.Hooks {
			commands = append(commands, handler.Command)
		}
	}
	return commands
}

// runInstalledHook runs a hook's command as Claude Code does before a shell command, and returns all that it prints.
func (u *user) runInstalledHook(hook, id, command string) (printed string, code int) {
	cmd := exec.CommandContext(u.Context(), "sh", "-c", hook)
	cmd.Dir, cmd.Env = u.dir, u.command().Env
	cmd.Stdin = strings.NewReader(string(must(json.Marshal(map[string]any{
		"session_id": "0b7c2a52-8f0e-4d0b-9d55-1f1f6f3f0001", "cwd": u.dir, "hook_event_name": "PreToolUse",
		"tool_name": "Bash", "tool_use_id": id, "tool_input": map[string]string{"command": command},
	}))))
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

// guardProblems returns the kinds of problem that status finds, and requires the exit code that goes with them.
func (u *user) guardProblems(want ...string) {
	u.Helper()
	type status struct {
		Guards []struct {
			Problems []struct {
				Kind string `json:"kind"`
			} `json:"problems"`
		} `json:"guards"`
	}
	var got []string
	printed := u.run(min(len(want), 1), "guard", "status", "--json")
	for _, guard := range decode[status](printed).Guards {
		for _, problem := range guard.Problems {
			got = append(got, problem.Kind)
		}
	}
	if !slices.Equal(got, want) {
		u.Errorf("want the problems %q, got\n%s", want, printed.stdout)
	}
}

func TestGuardInstallKeepsALinkAndItsFilesModeAndUninstallItsBytes(t *testing.T) {
	u, home := newInstaller(t)
	const before = "{\n\t\"model\": \"opus\",\n\t\"hooks\": {\n\t\t\"PreToolUse\": [ {\"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]} ]\n\t}\n}"
	home.write("dotfiles/claude.json", before)
	check(os.Chmod(home.path("dotfiles/claude.json"), 0o640))
	check(os.Mkdir(home.path(".claude"), 0o700))
	check(os.Symlink("../dotfiles/claude.json", home.path(claudeSettings)))

	u.run(1, "guard", "status").says("not installed")
	if u.run(0, "guard", "install", "claude-code", "--dry-run").says("Nothing has been changed"); home.read(claudeSettings) != before {
		t.Error("a dry run changed the settings")
	}
	u.run(0, "guard", "install", "claude-code").says("Installed the guard", "builtin:guard")
	installed := home.read("dotfiles/claude.json")
	if commands := hookCommands(installed); len(commands) != 2 || commands[0] != "mine" {
		t.Errorf("the hooks are %q", commands)
	}
	if u.run(0, "guard", "install", "claude-code", "--json").says(`"changed": false`); home.read(claudeSettings) != installed {
		t.Error("a second install changed the settings")
	}
	u.run(0, "guard", "status").says("the guard is ready")
	u.run(0, "guard", "install", "claude-code", "--policy", "careful")
	u.run(0, "guard", "install", "claude-code").says("builtin:careful")
	u.run(0, "guard", "uninstall").says("Removed the guard for Claude Code")
	if after := home.read("dotfiles/claude.json"); after != before || must(os.Stat(home.path(claudeSettings))).Mode().Perm() != 0o640 {
		t.Errorf("the mode has changed, or the settings:\n%s", after)
	}
	must(os.Readlink(home.path(claudeSettings)))
	u.run(0, "guard", "uninstall", "claude-code").says("no such guard")
}

func TestGuardInstallFollowsTheClientsVariablesAndLeavesNothingBehind(t *testing.T) {
	u, home := newInstaller(t)
	u.env = []string{"CLAUDE_CONFIG_DIR=" + home.path("a"), "CODEX_HOME=" + home.path("b")}
	for file, args := range map[string][]string{
		home.path("a/settings.json"): {"claude-code"}, home.path("b/hooks.json"): {"codex"},
		u.path(".claude/settings.local.json"): {"claude-code", "--project"}, u.path(".codex/hooks.json"): {"codex", "--project"},
	} {
		u.run(0, append([]string{"guard", "install"}, args...)...)
		if commands := hookCommands(string(must(os.ReadFile(file)))); len(commands) != 1 {
			t.Errorf("%s has the hooks %q", file, commands)
		}
		u.run(0, append([]string{"guard", "uninstall"}, args...)...)
		if _, err := os.Stat(filepath.Dir(file)); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the folder of %s is still there", file)
		}
	}
}

func TestGuardInstallRefusesBadInputAndChangesNothing(t *testing.T) {
	u, home := newInstaller(t)
	const commented = "{\n  // mine\n}\n"
	home.write(claudeSettings, commented)
	u.write("bad.yaml", "default: alow\n")
	u.run(2, "guard", "install", "claude-code").complains("settings.json", "line 2", "comments")
	u.run(2, "guard", "install", "codex", "--policy", "bad.yaml").complains("bad.yaml", "alow")
	u.run(2, "guard", "install", "codex", "--policy", "gone.yaml").complains("gone.yaml", "no such file")
	u.run(2, "guard", "install", "codex", "--policy", "").complains("--policy is empty")
	u.run(2, "guard", "install", "claude-code", "--allow").complains("needs a --policy")
	u.run(2, "guard", "install", "codex", "--log", "bad.yaml").complains("is not a log")
	u.run(2, "guard", "install", "codex", "--log", "gone/x.db").complains("the log's folder")
	u.run(2, "guard", "install", "cursor").complains("claude-code or codex")
	u.run(2, "guard", "install").complains("claude-code or codex")
	u.run(2, "guard", "instal")
	u.guardProblems("settings")
	if _, err := os.Stat(home.path(".codex")); err == nil || home.read(claudeSettings) != commented {
		t.Error("a refused install has changed settings")
	}
	u.dir = u.home
	u.run(2, "guard", "install", "codex", "--project").complains("all your projects")
}

// installWithProgramAt runs install from another name of the binary, as if the user kept it there.
func (u *user) installWithProgramAt(program string, args ...string) (printed string, err error) {
	check(os.MkdirAll(filepath.Dir(program), 0o700))
	if os.Link(binary, program) != nil {
		u.Skip("the binary cannot be linked into the test's folder")
	}
	cmd := u.command(append([]string{"guard", "install", "claude-code"}, args...)...)
	cmd.Path = program
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestGuardHookWorksFromAnOddPathAndBlocksOnceItsProgramHasGone(t *testing.T) {
	u, home := newInstaller(t)
	if printed, err := u.installWithProgramAt(home.path("go-build123/b001/exe/agentlog")); err == nil || !strings.Contains(printed, "go install") {
		t.Errorf("under go run: %v\n%s", err, printed)
	}
	const policy = `my "rules" $HOME's.yaml`
	u.write(policy, noPushes)
	program := home.path(`it's a "bin" $(x)/agentlog`)
	must(u.installWithProgramAt(program, "--policy", policy))
	u.guardProblems()
	hook := hookCommands(home.read(claudeSettings))[0]
	if printed, code := u.runInstalledHook(hook, "a", "git push"); code != 0 || !strings.Contains(printed, `"deny"`) {
		t.Errorf("the hook exits with %d, and says %s", code, printed)
	}
	u.run(0, "guard", "status").says("the guard is on", "last fired")

	check(os.Remove(program))
	if printed, code := u.runInstalledHook(hook, "b", "ls"); code != 2 || !strings.Contains(printed, "agentlog guard status") {
		t.Errorf("without its program, the hook exits with %d, and says %s", code, printed)
	}
	u.guardProblems("program")
}

func TestGuardPolicyEditLoosensNothingUntilAPersonAcceptsIt(t *testing.T) {
	u, home := newInstaller(t)
	u.write("p.yaml", noPushes)
	u.run(0, "guard", "install", "claude-code", "--policy", "p.yaml")
	calls := 0
	denies := func(want bool, command string) {
		t.Helper()
		calls++
		printed, _ := u.runInstalledHook(hookCommands(home.read(claudeSettings))[0], strings.Repeat("c", calls), command)
		if strings.Contains(printed, `"deny"`) != want {
			t.Errorf("call %d, %s: the hook says %q", calls, command, printed)
		}
	}
	check(os.Remove(u.path("p.yaml")))
	denies(true, "git push")
	u.guardProblems("policy")
	u.run(0, "review", "p.yaml", "--undo")
	u.guardProblems()

	u.write("p.yaml", strings.ReplaceAll(noPushes, "push", "tag"))
	denies(true, "git push origin")
	denies(true, "git tag v1")
	u.guardProblems("policy_edited")
	u.run(0, "replay", fixture("sessions"), "--policy", "p.yaml") // An edit can be tried before it is accepted.
	u.run(4, "review", "p.yaml").says("+rules")
	u.run(0, "review", "p.yaml", "--accept")
	denies(false, "git push origin main")
	u.guardProblems()
}

func TestGuardOfAProjectTakesThePlaceOfTheUsersAndCountsACallOnce(t *testing.T) {
	u, home := newInstaller(t)
	u.write("p.yaml", "default: allow\nbudget: {tool_calls: 2}\n")
	u.run(0, "guard", "install", "claude-code", "--policy", "careful")
	u.run(0, "guard", "install", "claude-code", "--policy", "p.yaml", "--project")
	for id, allowed := range []bool{true, true, false} {
		for _, settings := range []string{home.read(claudeSettings), u.read(".claude/settings.local.json")} {
			printed, _ := u.runInstalledHook(hookCommands(settings)[0], string(rune('a'+id)), "touch "+string(rune('a'+id)))
			if strings.Contains(printed, "permissionDecision") == allowed {
				t.Errorf("call %d: the hook says %q", id+1, printed)
			}
		}
	}
	u.run(0, "guard", "uninstall", "claude-code").says("still installed", "--project")
}

// writeClaudeSession writes a transcript with one command that has run.
func writeClaudeSession(home *user, at time.Time, command string) {
	line := `{"sessionId":"s1","cwd":"/src/app","timestamp":"` + at.UTC().Format(time.RFC3339) + `",`
	home.write(".claude/projects/-src-app/s1.jsonl", line+`"type":"assistant","message":{"role":"assistant","content":[`+
		`{"type":"tool_use","id":"a","name":"Bash","input":{"command":"`+command+`"}}]}}`+"\n"+
		line+`"type":"user","message":{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"ok"}]}}`+"\n")
	check(os.Chtimes(home.path(".claude/projects/-src-app/s1.jsonl"), at, at))
}

func TestGuardInstallFirstTriesThePolicyAndNamesWhatCannotBeEnforced(t *testing.T) {
	u, home := newInstaller(t)
	writeClaudeSession(home, time.Now().Add(-time.Hour), "git push")
	home.write(".claude/projects/-src-app/broken.jsonl", "{")
	u.write("p.yaml", noPushes+"retry: {attempts: 3}\n")
	u.run(0, "guard", "install", "claude-code", "--policy", "p.yaml").says("rules.no-push", "cannot enforce", "retry")
	u.run(0, "guard", "install", "claude-code", "--json").says(`"changed": 1`, `"control": "retry"`)
	u.guardProblems() // That session is older than the guard.
}

func TestGuardStatusFindsWhatKeepsTheHookFromFiring(t *testing.T) {
	u, home := newInstaller(t)
	u.run(0, "guard", "install", "claude-code")
	u.write(claudeSettings, `{"disableAllHooks": true}`)
	u.guardProblems("disabled")
	u.write(".claude/settings.local.json", `{"disableAllHooks": false}`)
	u.guardProblems()
	home.write(claudeSettings, strings.Replace(home.read(claudeSettings), `"hooks": [`, `"matcher": "Edit", "hooks": [`, 1))
	u.guardProblems("incomplete")
	u.run(0, "guard", "install", "claude-code")
	writeClaudeSession(home, time.Now().Add(time.Hour), "ls")
	u.guardProblems("not_firing")
	u.run(0, "guard", "uninstall")

	u.run(0, "guard", "install", "codex").says("does not run yet", "/hooks")
	if _, err := os.Stat(home.path(".codex/config.toml")); err == nil {
		t.Error("install has written Codex's config, where its trust is")
	}
	u.guardProblems("untrusted")
	home.write(".codex/config.toml", "notes = '''\n[features]\nhooks = false\n'''\nlist = [[\"]\"], {a = 1}]\n[other]\nhooks = false # [features]\n")
	u.guardProblems("untrusted")
	for _, off := range []string{"[features]\r\nhooks = false\r\n", "list = [1]\nfeatures.hooks = false", `"features" = {a = [1], hooks = false}`} {
		home.write(".codex/config.toml", off)
		u.guardProblems("disabled", "untrusted")
	}
}

func TestGuardPolicyChangesOnlyALoopInThePublicSessions(t *testing.T) {
	shared := os.Getenv("AGENTLOG_SHARED")
	if shared == "" {
		t.Skip("AGENTLOG_SHARED does not name the folder of public transcripts")
	}
	// This session was asked to count to 20 with pauses, and calls "sleep 0.5" for each. That is a loop, though a wanted one.
	const counting = "019e5671-f744-7861-9a93-a3209834df75"
	got := decode[report](newUser(t).run(0, "replay", shared+"/corpus/claude-code", shared+"/corpus/codex", "--policy", "guard", "--json"))
	for _, session := range got.Sessions {
		for _, finding := range session.Findings {
			if session.ID != counting || finding.Control != "drift.repeat" {
				t.Errorf("%s: %+v", session.ID, finding)
			}
		}
	}
	// The transcripts that lack times or usage leave the limits on cost inconclusive.
	if got.Summary.Changed != 1 || got.Summary.Unchanged < 100 {
		t.Errorf("the summary is %+v", got.Summary)
	}
}
