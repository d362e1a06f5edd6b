package transcript

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript/internal/jsonscan"
)

// message is a chat message. OpenAI's and Anthropic's forms, and what harnesses add, never clash, so one type has all.
type message struct {
	Role    string         `json:"role"`
	Raw     jsonscan.Value `json:"content"`
	content content

	ID           scalar           `json:"id"`
	Model        scalar           `json:"model"`
	ToolCalls    cell[[]toolCall] `json:"tool_calls"`
	FunctionCall cell[*function]  `json:"function_call"`
	Refusal      scalar           `json:"refusal"`
	Reasoning    scalar           `json:"reasoning"`
	Thoughts     scalar           `json:"reasoning_content"`
	StopReason   scalar           `json:"stop_reason"`
	Usage        usageCell        `json:"usage"`

	ToolCallID  scalar   `json:"tool_call_id"`
	ToolCallIDs []scalar `json:"tool_call_ids"` // SWE-agent
	IsError     scalar   `json:"is_error"`

	Timestamp scalar `json:"timestamp"`
	Cost      scalar `json:"cost"`
	Injected  scalar `json:"injected"` // Mistral Vibe
	IsDemo    scalar `json:"is_demo"`  // SWE-agent

	// Our own exports
	Outcome scalar `json:"outcome"`
	Aside   scalar `json:"aside"`

	// Codex says of each part of the content who made it.
	Codex maybe[struct {
		Kinds []scalar `json:"content_item_kinds"`
	}] `json:"internal_chat_message_metadata_passthrough"`

	einoFields
	foreignFields

	// tau2-bench
	Error        scalar    `json:"error"`
	Requestor    scalar    `json:"requestor"`
	ToolMessages []message `json:"tool_messages"`

	// Cline
	TS        scalar       `json:"ts"`
	Metrics   maybe[usage] `json:"metrics"`
	ModelInfo maybe[struct {
		ID scalar `json:"id"`
	}] `json:"modelInfo"`

	// mini-swe-agent
	Extra maybe[struct {
		Response struct {
			Model scalar `json:"model"`
			Usage usage  `json:"usage"`
		} `json:"response"`
		Cost       scalar `json:"cost"`
		Timestamp  scalar `json:"timestamp"`
		ReturnCode scalar `json:"returncode"`
	}] `json:"extra"`
}

var errNamelessCall = errors.New("a tool call has no name")

type function struct {
	Name       scalar         `json:"name"`
	Arguments  jsontext.Value `json:"arguments"`
	Args       jsontext.Value `json:"args"`
	Parameters jsontext.Value `json:"parameters"`
	Input      jsontext.Value `json:"input"` // of a custom tool: not JSON, but free text
}

// toolCall is OpenAI's, which nests a function, or tau2-bench's, which is one.
type toolCall struct {
	ID       scalar    `json:"id"`
	Function *function `json:"function"`
	Custom   *function `json:"custom"`
	function
}

// messageFields is a message without its methods for decoding.
type messageFields message

func (m *message) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if err := json.UnmarshalDecode(dec, (*messageFields)(m)); err != nil {
		return err
	}
	return m.finish()
}

// lineMessage is a message that decodes quickly as part of a line. A type that embeds message must not inherit that.
type lineMessage struct{ message }

func (m *lineMessage) UnmarshalScanned(v jsonscan.Value) error {
	if err := v.Decode((*messageFields)(&m.message)); err != nil {
		return err
	}
	return m.finish()
}

// finish checks the fields that were decoded, and makes the content of them.
func (m *message) finish() error {
	m.Role = strings.ToLower(strings.TrimSpace(m.Role))
	switch m.Role {
	case "system", "developer", "user", "assistant", "tool", "function", "exit":
	case "":
		return errors.New("a message has no role")
	default:
		return fmt.Errorf("a message has the unknown role %.40q", m.Role)
	}
	if err := m.content.readScanned(m.Raw, m.isResult()); err != nil {
		return err
	}
	m.Raw = jsonscan.Value{}
	m.addEinoParts()
	if m.Role != "assistant" {
		return nil // a user's calls are a simulated user's own, and not the agent's
	}
	return m.gatherReply()
}

func (m *message) isResult() bool { return m.Role == "tool" || m.Role == "function" }

// gatherReply moves what OpenAI's form keeps beside the content into it.
func (m *message) gatherReply() error {
	m.content.add(eventlog.Text(string(m.Refusal)))
	blocks := m.content.blocks
	if thoughts := cmp.Or(m.Thoughts, m.Reasoning); thoughts != "" {
		blocks = append(eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: string(thoughts)}}}, blocks...)
	}
	calls := m.ToolCalls.value
	if m.FunctionCall.value != nil {
		calls = append(calls, toolCall{Function: m.FunctionCall.value})
	}
	for _, call := range calls {
		f := cmp.Or(call.Function, call.Custom, &call.function)
		if f.Name == "" {
			return errNamelessCall
		}
		args := argumentsOf(f.Arguments, f.Input, f.Args, f.Parameters)
		if f == call.Custom && f.Input.Kind() == '"' {
			args = freeText(textOf(f.Input))
		}
		blocks = append(blocks, eventlog.Block{Call: &eventlog.ToolCall{ProviderID: string(call.ID), Tool: string(f.Name), Args: args}})
	}
	m.content.blocks = blocks
	return nil
}

func (m *message) time() eventlog.Time {
	return cmp.Or(m.Timestamp, m.TS, m.Extra.value.Timestamp).time()
}

// reply has all but the content, which may come in pieces.
func (m *message) reply() eventlog.ModelReplied {
	extra, metrics := &m.Extra.value, &m.Metrics.value
	einoFinish, einoUsage := m.einoMeta()
	reply := eventlog.ModelReplied{
		Model:  string(cmp.Or(m.Model, m.ModelInfo.value.ID, extra.Response.Model)),
		Usage:  cmp.Or(m.Usage.counts(), metrics.counts(), extra.Response.Usage.counts(), einoUsage),
		Cost:   cmp.Or(m.Cost, m.Usage.Cost, metrics.Cost, extra.Cost).money(),
		Finish: finishOf(cmp.Or(m.StopReason, einoFinish)),
	}
	m.Usage.complete(&reply)
	return reply
}

func finishOf(reason scalar) eventlog.Finish {
	switch reason {
	case "length", "max_tokens", "max_output_tokens", "MAX_TOKENS":
		return eventlog.FinishLength
	case "refusal", "content_filter", "SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII":
		return eventlog.FinishRefusal
	}
	return eventlog.FinishComplete
}

var errorText = regexp.MustCompile(`^Error\b`)

func readsAsError(text string) bool { return errorText.MatchString(text[:min(len(text), 10)]) }

// result reads a tool message. Most harnesses have no flag for errors, so without one the text decides.
func (m *message) result() *eventlog.ToolResult {
	failed := readsAsError(m.content.blocks.Text())
	if flag := cmp.Or(m.IsError, m.Error); flag != "" {
		failed = flag.isSet()
	} else if code := m.Extra.value.ReturnCode; code != "" {
		failed = code != "0"
	}
	outcome := eventlog.Outcome(m.Outcome)
	if !outcome.Ran() && outcome != eventlog.OutcomeNotRun && outcome != eventlog.OutcomeRefused {
		outcome = outcomeIf(failed)
	}
	return &eventlog.ToolResult{Call: string(cmp.Or(m.ToolCallID, cmp.Or(m.ToolCallIDs...), m.ID)), Outcome: outcome, Content: m.content.blocks}
}
