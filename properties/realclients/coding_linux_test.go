package realclients

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

const (
	claudeModel = "claude-sonnet-4-6"
	codexModel  = "gpt-5.4"
)

// claudeCode is the command for one run of Claude Code, which may use the shell and subagents without asking.
func claudeCode(goal string, flags ...string) []string {
	program := must(filepath.Glob(filepath.Join(nodeClients, "node_modules/@anthropic-ai/claude-code-linux-*/claude")))[0]
	return slices.Concat([]string{program, "-p", goal, "--model", claudeModel, "--allowedTools", "Bash,Agent"}, flags)
}

// codex is the command for one run of Codex. Its own sandbox is off, because not every machine lets that start inside
// the tests' namespace. The flags come last, so they may end in the subcommand "resume".
//
// It uses a model that calls the shell as a plain function: see execCommand.
func codex(goal string, flags ...string) []string {
	return defaultCodex(goal, append([]string{"-m", codexModel}, flags...)...)
}

// defaultCodex is like codex, but with Codex's default model, which calls the shell from JavaScript: see execInCode.
func defaultCodex(goal string, flags ...string) []string {
	return slices.Concat([]string{
		filepath.Join(nodeClients, "node_modules/.bin/codex"), "exec", "--skip-git-repo-check", "-s", "danger-full-access",
		"-c", "analytics.enabled=false", "-c", "check_for_update_on_startup=false",
		"-c", "features.plugins=false", "-c", "features.apps=false", "-c", "features.api_key_model_discovery=false",
	}, flags, []string{goal})
}

// configureCodex has Codex use the provider through an entry in its settings.
func (m *machine) configureCodex(p *provider) {
	m.write(filepath.Join(m.home, ".codex/config.toml"), fmt.Sprintf(`model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
wire_api = "responses"
env_key = "OPENAI_API_KEY"
`, p.URL))
}

// signInCodex gives Codex the files of a user who is signed in with ChatGPT, with made-up tokens, and takes its API key
// away. What Codex asks about the account goes to the scripted provider too.
func (m *machine) signInCodex(p *provider) {
	claims := `{"email":"a@example.com","https://api.openai.com/auth":{"chatgpt_plan_type":"plus","chatgpt_account_id":"account"}}`
	identity := "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".unsigned"
	m.write(filepath.Join(m.home, ".codex/auth.json"), string(must(json.Marshal(args{
		"auth_mode": "chatgpt", "last_refresh": time.Now(),
		"tokens": args{"id_token": identity, "access_token": key, "refresh_token": key, "account_id": "account"},
	}))))
	m.write(filepath.Join(m.home, ".codex/config.toml"), fmt.Sprintf("chatgpt_base_url = %q", p.URL))
	m.env = append(m.env, "CODEX_API_KEY=", "OPENAI_API_KEY=")
}

// args are the arguments of a call.
type args map[string]any

func call(tool string, a args) runtime.Reply {
	return runtimetest.Call(tool, string(must(json.Marshal(a))))
}

// bash is a call of Claude Code's shell.
func bash(command string) runtime.Reply { return call("Bash", args{"command": command}) }

// subagent is a call that has Claude Code give a task to a subagent, and wait for its answer.
func subagent(task string) runtime.Reply {
	return call("Agent", args{"description": "Do a part", "prompt": task, "subagent_type": "general-purpose", "run_in_background": false})
}

// execCommand is a call of Codex's shell. Codex waits for the command as long as it can, where it would otherwise
// report a slow one as still running.
func execCommand(command string) runtime.Reply {
	return call("exec_command", args{"cmd": command, "login": false, "yield_time_ms": 30000})
}

// execInCode is a call of the one tool through which Codex's newer models reach all others, with code that runs a command.
func execInCode(command string) runtime.Reply {
	code := fmt.Sprintf("// @exec: {\"yield_time_ms\": 60000}\ntext(await tools.exec_command(%s));", execCommand(command).Content[0].Call.Args)
	return rawCall(args{"type": "custom_tool_call", "id": "ctc_" + rand.Text(), "name": "exec", "input": code})
}

// collaborate is a call of one of the tools with which Codex's newer models direct subagents.
func collaborate(tool string, a args) runtime.Reply {
	return rawCall(args{
		"type": "function_call", "id": "fc_" + rand.Text(), "namespace": "collaboration", "name": tool, "arguments": string(must(json.Marshal(a))),
	})
}

// rawCall is a call that is written out as an item of the Responses API.
func rawCall(item args) runtime.Reply {
	item["call_id"], item["status"] = "call_"+rand.Text(), "completed"
	return opaque(item)
}

func opaque(item args) runtime.Reply {
	return runtime.Reply{Content: eventlog.Content{{Opaque: &eventlog.Opaque{Data: string(must(json.Marshal(item)))}}}}
}
