package setup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/shell"
)

// Hook is the command that a client runs.
type Hook struct {
	// Program is the absolute path of agentlog.
	Program string
	// Policy is an absolute path, or the reference to a built-in policy.
	Policy string
	// Log is empty for the log of each session's project.
	Log string
	// Allow has Claude Code run what the policy allows, without a prompt of its own.
	Allow bool
}

// beforeCall is the event at which the hook can keep a call from running.
const beforeCall = "PreToolUse"

// events lists the events at which each client runs the hook.
var events = map[string][]string{
	clients.ClaudeCode: {beforeCall, "PostToolUse", "PostToolUseFailure", "PostToolBatch", "UserPromptSubmit", "Stop", "SubagentStop", "SessionEnd"},
	clients.Codex:      {beforeCall, "PostToolUse", "UserPromptSubmit", "Stop", "SubagentStop"},
}

// Events lists the events at which a client runs the hook. The caller must not change the list.
func Events(client string) []string { return events[client] }

// These say how many seconds a client waits for the hook. The hook gives up by itself before then, and denies the call.
const (
	usualTimeout    = 60
	endTimeout      = 5   // while the client exits
	approvalTimeout = 600 // Codex has no prompt for a hook, so the hook itself waits for a person
)

// orBlock follows the command before a call. Both clients let a call run if a hook fails, unless it exits with 2.
const orBlock = ` || sh -c 'echo "agentlog guard could not run, so this call is blocked. ` +
	`Stop, and ask the user to run: agentlog guard status" >&2; exit 2'`

// handler is one hook in a client's settings.
type handler struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
	// OnFailure has Claude Code block the call after a timeout too. Codex has no such key.
	OnFailure string `json:"onFailure,omitempty"`
	// StatusMessage is shown while the hook runs.
	StatusMessage string `json:"statusMessage,omitempty"`
}

// handlerFor returns the hook's entry for one event of a client.
func (h Hook) handlerFor(client, event string) (jsontext.Value, error) {
	words := []string{h.Program, "guard", "hook", client, "--policy", h.Policy}
	if h.Log != "" {
		words = append(words, "--log", h.Log)
	}
	if h.Allow {
		words = append(words, "--allow")
	}
	for i, word := range words {
		var err error
		if words[i], err = syntax.Quote(word, syntax.LangPOSIX); err != nil {
			return nil, fmt.Errorf("%q cannot be put in a hook's command, since it has a character that cannot be printed", word)
		}
	}
	entry := handler{Type: "command", Command: strings.Join(words, " "), Timeout: usualTimeout}
	// A failure blocks only a call. At another event, that would lose a prompt or a result, or keep the agent from stopping.
	switch {
	case event == beforeCall && client == clients.Codex:
		entry.Command, entry.Timeout = entry.Command+orBlock, approvalTimeout
		entry.StatusMessage = "agentlog guard (if this waits, see: agentlog list)"
	case event == beforeCall:
		entry.Command, entry.OnFailure = entry.Command+orBlock, "block"
	case event == "SessionEnd":
		entry.Timeout = endTimeout
	}
	return json.Marshal(entry)
}

// parseHook reads a handler from a client's settings. It reports false if that is not the guard's.
func parseHook(entry []byte) (h Hook, ok bool) {
	var fields struct {
		Command string `json:"command"`
	}
	if json.Unmarshal(entry, &fields) != nil {
		return h, false
	}
	script, err := shell.Parse(fields.Command)
	if err != nil {
		return h, false
	}
	programs := script.Invocations()
	if len(programs) == 0 {
		return h, false
	}
	args := programs[0].Args
	if len(args) < 3 || args[0] != "guard" || args[1] != "hook" || !slices.Contains(Clients, args[2]) {
		return h, false
	}
	value := func(flag string) string {
		if i := slices.Index(args, flag); i >= 0 && i+1 < len(args) {
			return args[i+1]
		}
		return ""
	}
	return Hook{Program: programs[0].Path, Policy: value("--policy"), Log: value("--log"), Allow: slices.Contains(args, "--allow")}, true
}
