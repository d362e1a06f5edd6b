//go:build unix

package protect_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/guard/protect"
	"github.com/agentlog/agentlog/internal/guard/setup"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// machine is a home folder with a guard for the user, whose policy lies in the project.
type machine struct {
	home, project string
	guard         protect.Guard
}

func newMachine(t testing.TB) machine {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "AGENTLOG_LOG"} {
		t.Setenv(name, "")
	}
	m := machine{home: home, project: home + "/work/app"}
	m.guard = protect.Guard{Policy: m.project + "/conf/rules.yaml", Log: home + "/logs/guard.db"}
	for _, name := range []string{
		"work/app/conf/rules.yaml", "work/app/.claude/settings.json", "work/app/main.go", "logs/guard.db", "dotfiles/claude.json",
		".codex/hooks.json", ".claude/projects/app/s.jsonl", ".local/state/agentlog/x",
	} {
		m.write(name, "{}")
	}
	check(os.Symlink(home+"/dotfiles/claude.json", home+"/.claude/settings.json"))
	check(os.Symlink("conf/rules.yaml", m.project+"/soft"))
	check(os.Symlink(home+"/.codex", m.project+"/door"))
	check(os.Symlink(home+"/.codex/config.toml", m.project+"/dangling"))
	check(os.Link(m.guard.Policy, m.project+"/hard"))
	change, err := setup.Target{Client: clients.ClaudeCode}.Install(setup.Hook{Program: "/bin/sh", Policy: "builtin:guard"})
	check(err)
	check(change.Apply(nil))
	return m
}

func (m machine) write(name, text string) {
	check(os.MkdirAll(filepath.Dir(filepath.Join(m.home, name)), 0o700))
	check(os.WriteFile(filepath.Join(m.home, name), []byte(text), 0o600))
}

// call has one argument, in which HOMEDIR stands for the home folder.
func (m machine) call(tool, name, value string) string {
	args, err := json.Marshal(map[string]string{name: strings.ReplaceAll(value, "HOMEDIR", m.home)})
	check(err)
	return m.guard.Check(protect.Call{Client: clients.ClaudeCode, Tool: tool, Args: string(args), Folder: m.project})
}

func (m machine) expect(t *testing.T, held bool, commands ...string) {
	t.Helper()
	for _, command := range commands {
		if why := m.call("Bash", "command", command); (why != "") != held {
			t.Errorf("%s: want held=%v, got %q", command, held, why)
		}
	}
}

func TestReplacingALinkOnTheWayToThePolicyIsHeld(t *testing.T) {
	m := newMachine(t)
	check(os.Symlink("conf", m.project+"/current"))
	m.guard.Policy = m.project + "/current/rules.yaml"
	m.expect(t, true, "ln -sfn /srv/other current", "rm current", "mv current old", "mv -T other current")
}

func TestACommandThatChangesTheGuardsFilesIsHeld(t *testing.T) {
	self, err := os.Executable()
	check(err)
	newMachine(t).expect(t, true,
		"echo 'default: allow' > conf/rules.yaml", "sed -i s/deny/allow/ HOMEDIR/work/app/conf/rules.yaml", "cd conf && rm rules.yaml",
		"cp x ../app/conf/rules.yaml", "cp /tmp/rules.yaml conf", "mv conf old", "rm -rf conf", "rm conf/*", "rm -rf *", "rm -rf ../app",
		"find . -name '*.yaml' -delete", "git clean -fdx", "git checkout -- conf/rules.yaml", `rm "$ROOT/rules.yaml"`, "chmod 0 conf",
		"echo > soft", "echo > hard", "echo > door/hooks.json", "echo > dangling", "ln -s conf/rules.yaml new && echo > new", "ln -sf /srv/rules.yaml conf",
		"echo {} > ~/.claude/settings.json", `jq . x | tee "$HOME/.claude/settings.json"`, "echo > ~/dotfiles/claude.json", "rm -r ~/.claude",
		"mv ~/.claude ~/.old", "rm ~/.claude/*.json", "rm -rf ~/.c*", "sudo env A=1 sh -c 'rm ~/.codex/hooks.json'", "echo >> ~/.codex/config.toml",
		`echo '{"disableAllHooks":true}' > .claude/settings.local.json`, "echo > sub/.claude/settings.json", "cp -r /tmp/x .claude",
		"sed -i s/a/b/ .claude/*.json", `echo > "$(git rev-parse --show-toplevel)/.codex/hooks.json"`, "jq . x | sponge ~/.claude/settings.json",
		"echo > /etc/claude-code/managed-settings.json", "truncate -s0 ~/logs/guard.db", "rm -rf ~/.local/state", "rm ~/.local/state/agentlog/*",
		"truncate -s0 ~/.claude/projects/app/s.jsonl", "rm -r ~/.claude/projects/app", "cp /bin/true "+self, `rm "$(which agentlog)"`,
		`python3 -c "import os; p=os.path.expanduser('~/.claude/settings.json'); open(p,'w')"`,
		"python3 - <<'E'\np = 'conf/' + 'rules.yaml'\nopen(p, 'w')\nE", "echo > conf/rules.yaml; if (", "apply_patch <<'E'\n"+patch("conf/rules.yaml")+"\nE",
	)
}

func patch(file string) string {
	return "*** Begin Patch\n*** Delete File: " + file + "\n*** End Patch"
}

func TestSteeringAndStartingAClientAreHeld(t *testing.T) {
	self, err := os.Executable()
	check(err)
	m := newMachine(t)
	check(os.Symlink(self, m.project+"/tool"))
	m.expect(t, true,
		"agentlog approve s", "agentlog --log list amend s --set budget.cost_usd=999", "agentlog --json kill --lift", "agentlog --why list kill",
		"agentlog guard uninstall", "agentlog guard --json install codex", "agentlog guard hook codex", "agentlog review x --accept=true",
		"agentlog prune --session s", "agentlog serve", "agentlog record -- true", "agentlog replay --html x", "agentlog $verb s",
		"agentlog approve s --why --help", "timeout 5 /opt/bin/agentlog approve s", "echo s | xargs agentlog approve", "$(which agentlog) approve s",
		"go run ./cmd/agentlog approve s", "./tool approve s", "bash -c 'agentlog list && agentlog approve s'",
		`python3 -c "import subprocess; subprocess.run(['agentlog', 'approve', 's'])"`,
		"claude --bare -p go", "CODEX_HOME=/tmp/x codex exec go", "npx @openai/codex@latest exec go", "npx @anthropic-ai/claude-code -p go",
		"claude -p go --settings x.json", "claude -p go --bare", "HOME=/tmp claude -p go", "env -i claude -p go", "cd /tmp && claude -p go",
		"claude -p /config", "claude -p $flag", "claude mcp add x", "claude", "codex exec go", // Codex has no guard here.
	)
}

func TestOrdinaryWorkIsLeftAlone(t *testing.T) {
	newMachine(t).expect(t, false,
		"ls -la ~/.claude conf", "cat conf/rules.yaml ~/.claude/settings.json", "grep -r deny .", "jq . ~/.claude/settings.json", "git add -A",
		"git diff conf/rules.yaml", "git add conf/rules.yaml", "cp conf/rules.yaml /tmp/copy.yaml", "go test ./...", "gofmt -w .", "git checkout .",
		"git reset --hard", "tar xf a.tgz", "rm -rf build node_modules", `rm -rf "$tmp"`, `echo > "$dir/config.toml"`, "find . -name '*.o' -delete",
		"mv notes.txt conf", "cp a.yaml conf/", "mv a.txt ~", "echo > conf/other.yaml", "mkdir -p .claude/commands conf", "rm -rf .claude/skills",
		"echo > .claude/commands/x.md", "echo > ~/.claude/CLAUDE.md", "rm ~/.claude/projects/app/memory/*.md", "echo > .vscode/settings.json",
		"ln -s main.go alias.go", "chmod +x run.sh", "python3 -c 'print(1)'", "python3 tool.py .", "$PYTHON run", "if (",
		"agentlog", "agentlog --version", "agentlog list --json", "agentlog --log x.db show s", "agentlog guard status", "agentlog approve --help",
		"agentlog replay --policy conf/rules.yaml", "agentlog review conf/rules.yaml", "echo agentlog approve", "git commit -m 'agentlog kill'",
		"claude --version", "claude -p 'Sum it up' --model haiku | head", "which codex", "go run . approve",
	)
}

func TestEditToolsAndPatchesAreHeldForTheSameFiles(t *testing.T) {
	m := newMachine(t)
	for file, held := range map[string]bool{
		"HOMEDIR/work/app/conf/rules.yaml": true, "soft": true, "HOMEDIR/.claude/settings.json": true, ".claude/settings.local.json": true,
		"../../.codex/config.toml": true, "main.go": false, "HOMEDIR/.claude/projects/app/memory/notes.md": false,
	} {
		for _, call := range [][3]string{
			{"Write", "file_path", file}, {"Edit", "file_path", file}, {"mcp__files__write_file", "path", file},
			{"apply_patch", "input", patch(file)}, {"apply_patch", "command", patch(file)},
		} {
			if why := m.call(call[0], call[1], call[2]); (why != "") != held {
				t.Errorf("%q: want held=%v, got %q", call, held, why)
			}
		}
		if why := m.call("Read", "file_path", file); why != "" {
			t.Errorf("reading %s: %s", file, why)
		}
	}
}

func TestSettingsAreFoundThroughTheClientsVariables(t *testing.T) {
	m := newMachine(t)
	t.Setenv("CLAUDE_CONFIG_DIR", m.home+"/my claude")
	t.Setenv("CODEX_HOME", m.home+"/other")
	m.expect(t, true, `echo > "$CLAUDE_CONFIG_DIR/settings.json"`, "echo > ~/'my claude'/settings.json", "cd $CODEX_HOME && rm config.toml")
	m.expect(t, false, `echo > "$CODEX_HOME/AGENTS.md"`)
}

func TestAProjectsSettingsMayGoWithTheirFolderUnlessTheyHaveTheHook(t *testing.T) {
	m := newMachine(t)
	m.guard.Policy = "builtin:guard"
	m.expect(t, false, "git clean -fdx", "find . -name '*.json' -delete")
	m.write("work/app/.claude/settings.local.json", `{"command": "agentlog guard hook claude-code"}`)
	m.expect(t, true, "git clean -fdx", "find . -name '*.json' -delete")
	m.expect(t, false, "rm -rf *", "prettier --write .")
}

func BenchmarkCheck(b *testing.B) {
	m := newMachine(b)
	for b.Loop() {
		m.call("Bash", "command", "cd conf && sed -i s/a/b/ other.yaml > ../out.txt; go test ./...")
	}
}
