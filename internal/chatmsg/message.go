package chatmsg

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/loose"
)

// Message is a chat message. OpenAI's form, Anthropic's and the fields that harnesses add never conflict, so one type
// reads them all.
type Message struct {
	Role    string         `json:"role"`
	Raw     jsonscan.Value `json:"content"`
	Content Content        `json:"-"`

	ID           loose.Scalar              `json:"id"`
	Model        loose.Scalar              `json:"model"`
	ToolCalls    loose.Cell[[]ToolCall]    `json:"tool_calls"`
	FunctionCall loose.Cell[*FunctionCall] `json:"function_call"`
	Refusal      loose.Scalar              `json:"refusal"`
	Reasoning    loose.Scalar              `json:"reasoning"`
	Thoughts     loose.Scalar              `json:"reasoning_content"`
	StopReason   loose.Scalar              `json:"stop_reason"`
	Usage        UsageCell                 `json:"usage"`

	ToolCallID  loose.Scalar   `json:"tool_call_id"`
	ToolCallIDs []loose.Scalar `json:"tool_call_ids"` // SWE-agent
	IsError     loose.Scalar   `json:"is_error"`

	Timestamp loose.Scalar `json:"timestamp"`
	Cost      loose.Scalar `json:"cost"`
	Injected  loose.Scalar `json:"injected"` // Mistral Vibe
	IsDemo    loose.Scalar `json:"is_demo"`  // SWE-agent

	// Our own exports
	Outcome loose.Scalar `json:"outcome"`
	Aside   loose.Scalar `json:"aside"`

	// Codex says of each part of the content who made it.
	Codex loose.Maybe[struct {
		Kinds []loose.Scalar `json:"content_item_kinds"`
	}] `json:"internal_chat_message_metadata_passthrough"`

	einoFields
	unsupportedFields

	// tau2-bench
	Error        loose.Scalar `json:"error"`
	Requestor    loose.Scalar `json:"requestor"`
	ToolMessages []Message    `json:"tool_messages"`

	// Cline
	TS        loose.Scalar       `json:"ts"`
	Metrics   loose.Maybe[Usage] `json:"metrics"`
	ModelInfo loose.Maybe[struct {
		ID loose.Scalar `json:"id"`
	}] `json:"modelInfo"`

	// mini-swe-agent
	Extra loose.Maybe[struct {
		Response struct {
			Model loose.Scalar `json:"model"`
			Usage Usage        `json:"usage"`
		} `json:"response"`
		Cost       loose.Scalar `json:"cost"`
		Timestamp  loose.Scalar `json:"timestamp"`
		ReturnCode loose.Scalar `json:"returncode"`
	}] `json:"extra"`
}

// ErrUnnamedCall is the error for a tool call that names no tool.
var ErrUnnamedCall = errors.New("a tool call has no name")

// FunctionCall is a call's name and arguments, under any of the keys that harnesses use for them.
type FunctionCall struct {
	Name       loose.Scalar   `json:"name"`
	Arguments  jsontext.Value `json:"arguments"`
	Args       jsontext.Value `json:"args"`
	Parameters jsontext.Value `json:"parameters"`
	Input      jsontext.Value `json:"input"` // of a custom tool: not JSON, but free text
}

// ToolCall is a call in OpenAI's form, which nests a function, or in tau2-bench's, which has the function's fields
// itself.
type ToolCall struct {
	ID       loose.Scalar  `json:"id"`
	Function *FunctionCall `json:"function"`
	Custom   *FunctionCall `json:"custom"`
	FunctionCall
}

// plainMessage is a Message without its methods for decoding.
type plainMessage Message

func (m *Message) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if err := json.UnmarshalDecode(dec, (*plainMessage)(m)); err != nil {
		return err
	}
	return m.finish()
}

// LineMessage is a Message that decodes through package jsonscan. It is a type of its own so that the types which embed
// Message do not inherit that method.
type LineMessage struct{ Message }

func (m *LineMessage) UnmarshalScanned(v jsonscan.Value) error {
	if err := v.Decode((*plainMessage)(&m.Message)); err != nil {
		return err
	}
	return m.finish()
}

// finish checks the decoded fields, and builds Content from them.
func (m *Message) finish() error {
	m.Role = strings.ToLower(strings.TrimSpace(m.Role))
	switch m.Role {
	case "system", "developer", "user", "assistant", "tool", "function", "exit":
	case "":
		return errors.New("a message has no role")
	default:
		return fmt.Errorf("a message has the unknown role %.40q", m.Role)
	}
	if err := m.Content.readScanned(m.Raw, m.IsResult()); err != nil {
		return err
	}
	m.Raw = jsonscan.Value{}
	m.addEinoParts()
	if m.Role != "assistant" {
		return nil // Calls in a user message are a simulated user's, and not the agent's.
	}
	return m.mergeReplyFields()
}

// IsResult reports whether the message is a tool's result.
func (m *Message) IsResult() bool { return m.Role == "tool" || m.Role == "function" }

// mergeReplyFields moves into Content the refusal, the reasoning and the calls, which OpenAI's form keeps in separate
// fields.
func (m *Message) mergeReplyFields() error {
	m.Content.add(eventlog.Text(string(m.Refusal)))
	blocks := m.Content.Blocks
	if thoughts := cmp.Or(m.Thoughts, m.Reasoning); thoughts != "" {
		blocks = append(eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: string(thoughts)}}}, blocks...)
	}
	calls := m.ToolCalls.Value
	if m.FunctionCall.Value != nil {
		calls = append(calls, ToolCall{Function: m.FunctionCall.Value})
	}
	for _, call := range calls {
		f := cmp.Or(call.Function, call.Custom, &call.FunctionCall)
		if f.Name == "" {
			return ErrUnnamedCall
		}
		args := ArgumentsOf(f.Arguments, f.Input, f.Args, f.Parameters)
		if f == call.Custom && f.Input.Kind() == '"' {
			args = FreeText(loose.TextOf(f.Input))
		}
		blocks = append(blocks, eventlog.Block{Call: &eventlog.ToolCall{ProviderID: string(call.ID), Tool: string(f.Name), Args: args}})
	}
	m.Content.Blocks = blocks
	return nil
}

// Time returns the time of the message, or zero if it has none.
func (m *Message) Time() eventlog.Time {
	return cmp.Or(m.Timestamp, m.TS, m.Extra.Value.Timestamp).Time()
}

// Reply returns the reply's model, usage, cost and reason to finish. It leaves out the content, which may be spread
// over several messages.
func (m *Message) Reply() eventlog.ModelReplied {
	extra, metrics := &m.Extra.Value, &m.Metrics.Value
	einoFinish, einoUsage := m.einoMeta()
	reply := eventlog.ModelReplied{
		Model:  string(cmp.Or(m.Model, m.ModelInfo.Value.ID, extra.Response.Model)),
		Usage:  cmp.Or(m.Usage.Counts(), metrics.Counts(), extra.Response.Usage.Counts(), einoUsage),
		Cost:   cmp.Or(m.Cost, m.Usage.Cost, metrics.Cost, extra.Cost).Dollars(),
		Finish: FinishOf(cmp.Or(m.StopReason, einoFinish)),
	}
	m.Usage.addDetails(&reply)
	return reply
}

// FinishOf converts any provider's reason for ending a reply.
func FinishOf(reason loose.Scalar) eventlog.Finish {
	switch reason {
	case "length", "max_tokens", "max_output_tokens", "MAX_TOKENS":
		return eventlog.FinishLength
	case "refusal", "content_filter", "SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII":
		return eventlog.FinishRefusal
	}
	return eventlog.FinishComplete
}

// Result converts a tool message. Most harnesses have no flag for errors, and then the text decides the outcome.
func (m *Message) Result() *eventlog.ToolResult {
	failed := clients.ReadsAsError(m.Content.Blocks.Text())
	if flag := cmp.Or(m.IsError, m.Error); flag != "" {
		failed = flag.IsSet()
	} else if code := m.Extra.Value.ReturnCode; code != "" {
		failed = code != "0"
	}
	outcome := eventlog.Outcome(m.Outcome)
	if !outcome.Ran() && outcome != eventlog.OutcomeNotRun && outcome != eventlog.OutcomeRefused {
		outcome = clients.OutcomeIf(failed)
	}
	return &eventlog.ToolResult{Call: string(cmp.Or(m.ToolCallID, cmp.Or(m.ToolCallIDs...), m.ID)), Outcome: outcome, Content: m.Content.Blocks}
}

// IsMessage reports whether an object with these keys is a chat message.
func IsMessage(k jsonfile.Keys) bool {
	return k["role"] && (k["content"] || k["tool_calls"] || k["content_blocks"])
}

// ReplyOf returns an assistant message with the blocks.
func ReplyOf(blocks ...eventlog.Block) *Message {
	return &Message{Role: "assistant", Content: Content{Blocks: blocks}}
}
