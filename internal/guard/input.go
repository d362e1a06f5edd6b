package guard

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/codemode"
	"github.com/agentlog/agentlog/internal/controls/toolcall"
	"github.com/agentlog/agentlog/internal/loose"
)

// MaxInput bounds what a client may send for one event.
const MaxInput = 64 << 20

// Input is what a client sends to its hook.
type Input struct {
	Event   string `json:"hook_event_name"`
	Session string `json:"session_id"`
	// Agent is set in a subagent. Session is then the one at the top of its tree.
	Agent           string `json:"agent_id"`
	Folder          string `json:"cwd"`
	Transcript      string `json:"transcript_path"`
	AgentTranscript string `json:"agent_transcript_path"`

	Prompt     string `json:"prompt"`
	LastAnswer string `json:"last_assistant_message"`
	hookCall   `json:",inline"`
	Batch      []hookCall `json:"tool_calls"`
}

// hookCall is a tool call as a hook sees it.
type hookCall struct {
	ID          string         `json:"tool_use_id"`
	Parent      string         `json:"parent_tool_use_id"`
	Tool        string         `json:"tool_name"`
	Args        jsontext.Value `json:"tool_input"`
	Response    jsontext.Value `json:"tool_response"`
	Error       string         `json:"error"`
	Interrupted bool           `json:"is_interrupt"`
}

var eventName = regexp.MustCompile(`"hook_event_name"\s*:\s*"(\w+)"`)

// ParseInput reads a hook's input. Even with an error, the result has the event's name if that can be found, since it
// decides how the client must be told.
func ParseInput(data []byte) (*Input, error) {
	in, err := new(Input), fmt.Errorf("it is larger than %d MiB", MaxInput>>20)
	if len(data) <= MaxInput {
		if err = json.Unmarshal(data, in, loose.Lenient); err == nil {
			err = in.check()
		}
	}
	if err == nil {
		return in, nil
	}
	if name := eventName.FindSubmatch(data); name != nil && in.Event == "" {
		in.Event = string(name[1])
	}
	return &Input{Event: in.Event}, fmt.Errorf("the hook's input cannot be read: %w", err)
}

func (in *Input) check() error {
	switch {
	case in.Event == "":
		return errors.New("it has no hook_event_name")
	case in.Event == eventCall && in.Tool == "":
		return errors.New("it has no tool_name")
	case strings.HasPrefix(in.Session, eventlog.SystemPrefix) || strings.HasPrefix(in.Agent, eventlog.SystemPrefix):
		return errors.New("it names one of the log's own streams")
	case strings.ContainsAny(in.Agent, `/\`):
		return errors.New("its agent_id is a path")
	}
	if err := eventlog.CheckSessionID(in.Session); err != nil {
		return fmt.Errorf("session_id: %w", err)
	}
	return nil
}

// IsPrompt reports whether the user has just sent a message.
func (in *Input) IsPrompt() bool { return in.Event == eventPrompt }

// IsJudged reports whether the controls are asked at the event: before a call, or before the model's next turn.
func (in *Input) IsJudged() bool { return in.Event == eventCall || in.Event == eventBatch }

// endsRun reports whether the client has stopped work, so that its transcript's last reply is complete.
func (in *Input) endsRun() bool {
	return in.Event == eventStop || in.Event == eventSubagentStop || in.Event == eventEnd
}

// subagent returns the id of the subagent at work, as an import of its transcript would have it.
func (in *Input) subagent(client string) string {
	if client == clients.ClaudeCode {
		return "agent-" + strings.TrimPrefix(in.Agent, "agent-")
	}
	return in.Agent
}

// transcripts returns the paths of the session's transcript and of the subagent's. Either may be empty.
func (in *Input) transcripts(client string) (session, subagent string) {
	switch {
	case in.Agent == "":
		return in.Transcript, ""
	case in.AgentTranscript != "" || in.Transcript == "":
		return in.Transcript, in.AgentTranscript
	case client == clients.ClaudeCode:
		return in.Transcript, filepath.Join(strings.TrimSuffix(in.Transcript, ".jsonl"), "subagents", in.subagent(client)+".jsonl")
	case strings.Contains(filepath.Base(in.Transcript), in.Session):
		return in.Transcript, ""
	}
	return "", in.Transcript // Codex gives a subagent's hooks that subagent's own file.
}

// isNested reports whether Codex makes the call on behalf of another, as from a script. No transcript has such a call.
func (c *hookCall) isNested() bool { return c.Parent != "" || strings.HasPrefix(c.ID, "exec-") }

// toolCall returns the call as a transcript spells it, so that a rule means the same here as in a backtest. Codex gives
// its hooks other names, and leaves out a command's folder and shell. Those come from written, which is the call in the
// transcript or the script that makes it, and may be nil. What is to run is always taken from the hook.
func (c *hookCall) toolCall(client string, written *eventlog.ToolCall) eventlog.ToolCall {
	call := eventlog.ToolCall{ProviderID: c.ID, Tool: c.Tool, Args: chatmsg.ArgumentsOf(c.Args)}
	if client != clients.Codex {
		return call
	}
	var args struct {
		Command *string `json:"command"`
	}
	_ = json.Unmarshal(c.Args, &args, loose.Lenient) // Without a command, the arguments stay as they are.
	switch {
	case c.Tool == "apply_patch" && args.Command != nil:
		call.Args = chatmsg.FreeText(*args.Command)
	case c.Tool == "Bash" && args.Command != nil:
		call.Tool, call.Args = commandCall(*args.Command, written)
	case written != nil && written.ProviderID == c.ID && strings.HasSuffix(c.Tool, written.Tool):
		call.Tool = written.Tool // The hook puts the tool's namespace first.
	}
	return call
}

// commandCall returns the call of Codex's shell that runs a command.
func commandCall(command string, written *eventlog.ToolCall) (tool, args string) {
	var candidates []codemode.Call
	if written != nil {
		script, _ := codemode.Read(written.Tool, written.Args)
		candidates = slices.Concat(script.Calls, []codemode.Call{{Tool: written.Tool, Args: written.Args}})
	}
	for _, c := range candidates {
		var shell struct {
			Words []string `json:"command"`
		}
		found, _ := toolcall.CommandOf(c.Tool, c.Args, false)
		_ = json.Unmarshal([]byte(c.Args), &shell, loose.Lenient) // Only the older tool has a list, such as bash -lc COMMAND.
		if _, isScript := codemode.Read(c.Tool, c.Args); !isScript && command != "" &&
			(found.Text == command || len(shell.Words) == 3 && shell.Words[2] == command) {
			return c.Tool, c.Args
		}
	}
	text, _ := json.Marshal(map[string]string{"cmd": command}, loose.Lenient) // It is plain data.
	return "exec_command", string(text)
}

// result returns what a hook has been told of a call's result, as near as can be to what the model is shown.
func (c *hookCall) result(client string) *eventlog.ToolResult {
	var (
		content chatmsg.Content
		shell   struct {
			Stdout *string `json:"stdout"`
			Stderr string  `json:"stderr"`
		}
	)
	switch {
	case json.Unmarshal(c.Response, &shell, loose.Lenient) == nil && shell.Stdout != nil:
		content.Blocks = eventlog.Text(strings.TrimSpace(*shell.Stdout + "\n" + shell.Stderr))
	case c.Response.Kind() == '{' || content.Read(c.Response, true) != nil:
		content.Blocks = eventlog.Text(loose.Compact(c.Response))
	}
	result := &eventlog.ToolResult{Outcome: eventlog.OutcomeOK, Content: content.Blocks}
	if client == clients.Codex {
		result.Outcome = cmp.Or(clients.CodexOutcome(result.Content.Text()), result.Outcome)
	}
	return result
}

// failure returns the result of a call that Claude Code ran, and that failed.
func (c *hookCall) failure() *eventlog.ToolResult {
	if c.Interrupted {
		return &eventlog.ToolResult{Outcome: eventlog.OutcomeUnknown, Content: eventlog.Text(c.Error)}
	}
	return &eventlog.ToolResult{Outcome: eventlog.OutcomeError, Content: eventlog.Text(c.Error)}
}
