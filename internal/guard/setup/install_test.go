package setup_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/guard/setup"
)

var hook = setup.Hook{Program: "/opt/my tools/agentlog", Policy: "builtin:guard", Log: "/logs/it's.db", Allow: true}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// settingsWith returns the user's target for a client, whose settings have this text.
func settingsWith(t *testing.T, client, text string) (target setup.Target, file string) {
	home := t.TempDir()
	for _, name := range []string{"XDG_STATE_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"} {
		t.Setenv(name, filepath.Join(home, name))
	}
	target = setup.Target{Client: client}
	file = must(target.File())
	check(os.MkdirAll(filepath.Dir(file), 0o700))
	check(os.WriteFile(file, []byte(text), 0o600))
	return target, file
}

const usual = `{
  "model": "opus",
  "big": 12345678901234567890.0,
  "hooks": {
    "Stop": [
      {"hooks": [{"type": "command", "command": "echo agentlog guard hook codex \u00e9"}]}
    ]
  },
  "z": []
}
`

// savedForms are settings as people and their editors save them.
var savedForms = map[string]string{
	"usual": usual, "crlf": strings.ReplaceAll(usual, "\n", "\r\n"), "tabs": strings.ReplaceAll(usual, "  ", "\t"),
	"one line": strings.ReplaceAll(usual, "\n", ""), "mark": "\uFEFF" + usual, "no indent": strings.ReplaceAll(usual, "  ", ""),
	"no hooks": "{\n    \"a\": 1\n}", "empty": "", "blank": " \n", "empty object": "{ }", "empty hooks": "{\n  \"hooks\": {\n  }\n}\n",
	"empty event": `{"hooks": {"PreToolUse": [ ], "Stop": [{}, 3, {"hooks": null}]}}`,
}

// hasInOrder reports whether a text has all the bytes of another, with more between them.
func hasInOrder(text, part string) bool {
	for i := 0; i < len(text) && part != ""; i++ {
		if text[i] == part[0] {
			part = part[1:]
		}
	}
	return part == ""
}

func TestInstallOnlyAddsAndUninstallRestoresEveryByte(t *testing.T) {
	for name, before := range savedForms {
		t.Run(name, func(t *testing.T) {
			target, file := settingsWith(t, clients.ClaudeCode, before)
			check(must(target.Install(setup.Hook{Program: "/old/agentlog", Policy: "builtin:careful"})).Apply(nil))
			check(must(target.Install(hook)).Apply(nil))
			after := string(must(os.ReadFile(file)))
			if !json.Valid([]byte(strings.TrimPrefix(after, "\uFEFF"))) || !hasInOrder(after, before) || strings.Contains(after, "/old/") ||
				name == "crlf" && strings.Count(after, "\n") != strings.Count(after, "\r\n") || name == "tabs" && strings.Contains(after, "  ") {
				t.Errorf("the settings have become\n%s", after)
			}
			if got := target.Hook(); got != hook || must(target.Install(hook)).Changes() {
				t.Errorf("the hook is read back as %+v, or would be installed again", got)
			}
			check(must(target.Uninstall()).Apply(nil))
			if restored := string(must(os.ReadFile(file))); restored != before {
				t.Errorf("got %q, want %q", restored, before)
			}
		})
	}
}

func TestUninstallKeepsWhatWasChangedAfterInstall(t *testing.T) {
	const added = `{"type": "command", "command": "later"}`
	edit := func(text string) string { return strings.Replace(text, "opus", "sonnet", 1) }
	for _, name := range []string{"usual", "crlf", "tabs", "one line", "mark", "no indent"} {
		target, file := settingsWith(t, clients.ClaudeCode, savedForms[name])
		check(must(target.Install(hook)).Apply(nil))
		check(os.WriteFile(file, []byte(edit(string(must(os.ReadFile(file))))), 0o600))
		if got, want := string(must(target.Uninstall()).After), edit(savedForms[name]); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	target, _ := settingsWith(t, clients.Codex, `{"hooks": {"Stop": [{"hooks": [{"command": "agentlog guard hook codex"}, `+added+`]}]}}`)
	if got := string(must(target.Uninstall()).After); got != `{"hooks": {"Stop": [{"hooks": [`+added+`]}]}}` {
		t.Errorf("a hook in the guard's group has become %s", got)
	}
}

func TestSettingsThatCannotBeUnderstoodAreRefusedWithTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"{\n\"a\": 1,\n}": "line 2", "{\"a\": 1,\n\"a\": 2}": `line 2: "a" is there twice`, "{} {}": "more after the end", `{"a": `: "line 1",
		"[]": "not a JSON object", `{"hooks": []}`: `"hooks" is not an object`, `{"hooks": {"Stop": {}}}`: `"hooks.Stop" is not a list`,
		"\xff\xfe{\x00}\x00": "UTF-16", "{\"a\": \"caf\xe9\"}": "UTF-8", "\uFEFF{}": "byte order mark", strings.Repeat("[", 1e5): "depth",
	} {
		target, _ := settingsWith(t, clients.Codex, text)
		if _, err := target.Install(hook); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.30q: got %.200v, want %q", text, err, cause)
		}
	}
}

func TestAnEditMadeWhileInstallRunsIsNotLost(t *testing.T) {
	target, file := settingsWith(t, clients.Codex, "{}")
	change := must(target.Install(hook))
	check(os.WriteFile(file, []byte(usual), 0o600))
	if err := change.Apply(nil); err == nil || string(must(os.ReadFile(file))) != usual {
		t.Errorf("the edit was overwritten, with the error %v", err)
	}
}

func TestSettingsThatCameWithACloneCannotChooseThePolicy(t *testing.T) {
	settingsWith(t, clients.Codex, "")
	mine := setup.Target{Client: clients.Codex, Project: must(filepath.EvalSymlinks(t.TempDir()))}
	change := must(mine.Install(hook))
	check(change.Apply(nil))
	clone := t.TempDir()
	check(os.CopyFS(clone, os.DirFS(mine.Project)))
	for folder, want := range map[string]string{filepath.Join(mine.Project, "src"): hook.Policy, clone: "users"} {
		if got := setup.PolicyFor(clients.Codex, "users", folder); got != want {
			t.Errorf("%s: got %s, want %s", folder, got, want)
		}
	}
}
