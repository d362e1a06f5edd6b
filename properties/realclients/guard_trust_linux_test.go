package realclients

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// listedHook is what Codex shows of a hook under /hooks.
type listedHook struct {
	Key  string `json:"key"`
	Hash string `json:"currentHash"`
}

// codexHooks asks the real Codex which hooks it finds for the project.
func (m *machine) codexHooks() []listedHook {
	m.t.Helper()
	var answer struct {
		ID     int `json:"id"`
		Result struct {
			Data []struct {
				Hooks []listedHook `json:"hooks"`
			} `json:"data"`
		} `json:"result"`
	}
	questions := fmt.Sprintf(`{"id":1,"method":"initialize","params":{"clientInfo":{"name":"test","version":"1"}}}
{"method":"initialized"}
{"id":2,"method":"hooks/list","params":{"cwds":[%q]}}
`, m.project)
	command := []string{codex("")[0], "app-server", "-c", "features.plugins=false", "-c", "features.apps=false"}
	m.converse(command, questions, func(line []byte) (string, bool) {
		check(json.Unmarshal(line, &answer))
		return "", answer.ID == 2
	})
	if len(answer.Result.Data) != 1 {
		m.t.Fatal("Codex did not list its hooks")
	}
	return answer.Result.Data[0].Hooks
}

func (m *machine) addToCodexConfig(text string) {
	file := filepath.Join(m.home, ".codex/config.toml")
	m.write(file, string(must(os.ReadFile(file)))+text)
}

// trustCodexHooks records in the test's own home what Codex does when its user trusts each hook under /hooks.
func (m *machine) trustCodexHooks() {
	for _, hook := range m.codexHooks() {
		m.addToCodexConfig(fmt.Sprintf("\n[hooks.state.%q]\ntrusted_hash = %q\n", hook.Key, hook.Hash))
	}
}

// requireStatus requires an exit code of guard status, and texts in what it prints.
func (m *machine) requireStatus(code int, texts ...string) {
	m.t.Helper()
	got := m.run(agentlog, "guard", "status")
	for _, text := range texts {
		if got.code != code || !strings.Contains(got.stdout, text) {
			m.t.Fatalf("want status to exit with %d and say %q, got %d:\n%s%s", code, text, got.code, got.stdout, got.stderr)
		}
	}
}

func (m *machine) has(name string) bool {
	_, err := os.Stat(filepath.Join(m.project, name))
	return err == nil
}

func TestGuardStatusTellsATrustedCodexHookFromAnUntrustedOne(t *testing.T) {
	needClients(t)
	p := startProvider(t,
		on("First goal", execCommand("touch before"), runtimetest.Say("Done.")),
		on("Second goal", execCommand("touch after"), runtimetest.Say("Done.")))
	m := newMachine(t)
	m.use(p)
	m.configureCodex(p)
	m.write(filepath.Join(m.home, ".codex/hooks.json"), `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}}`)
	m.write(filepath.Join(m.project, "p.yaml"), "default: deny\n")
	m.succeed(agentlog, "guard", "install", "codex", "--policy", "p.yaml")
	m.requireStatus(1, "until you trust it")
	if m.succeed(codex("First goal")...); !m.has("before") {
		t.Fatal("Codex no longer skips a hook that is not trusted")
	}
	m.requireStatus(1, "until you trust it", "has not fired since")

	m.trustCodexHooks()
	if m.succeed(codex("Second goal")...); m.has("after") {
		t.Error("the trusted hook let a denied command run")
	}
	m.requireStatus(0, "the guard is on")
	m.succeed(agentlog, "guard", "install", "codex", "--policy", "p.yaml")
	m.requireStatus(0, "the guard is on")
	m.succeed(agentlog, "guard", "install", "codex", "--policy", "guard")
	m.requireStatus(1, "until you trust it")
}

func TestGuardStatusFollowsCodexsTrustInAProject(t *testing.T) {
	needClients(t)
	m := newMachine(t)
	m.write(filepath.Join(m.home, ".codex/config.toml"), "")
	m.succeed(agentlog, "guard", "install", "codex", "--project")
	if m.requireStatus(1, "trust the folder"); len(m.codexHooks()) > 0 {
		t.Error("Codex now reads the hooks of a project that is not trusted")
	}
	m.addToCodexConfig(fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", m.project))
	m.requireStatus(1, "until you trust it")
	m.trustCodexHooks()
	m.requireStatus(0, "the guard is ready")
}
