package gemini

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// part is one part of a Gemini message. Google's REST API spells its keys in camelCase and its SDKs in
// snake_case, and "case:ignore" takes both.
type part struct {
	Text      *string      `json:"text"`
	Thought   loose.Scalar `json:"thought"`
	Signature loose.Scalar `json:"thoughtSignature,case:ignore"` // It may be all that a part has.
	Call      *function    `json:"functionCall,case:ignore"`
	Response  *function    `json:"functionResponse,case:ignore"`
	Inline    *media       `json:"inlineData,case:ignore"`
	File      *media       `json:"fileData,case:ignore"`

	// Google runs this code itself.
	Code *struct {
		Code loose.Scalar `json:"code"`
	} `json:"executableCode,case:ignore"`
	CodeResult *struct {
		Outcome loose.Scalar `json:"outcome"`
		Output  loose.Scalar `json:"output"`
	} `json:"codeExecutionResult,case:ignore"`

	unknown string // the JSON of a part that is none of these
}

// function is a call or its result. The id is optional.
type function struct {
	ID       loose.Scalar   `json:"id"`
	Name     loose.Scalar   `json:"name"`
	Args     jsontext.Value `json:"args"`
	Response jsontext.Value `json:"response"`
}

type media struct {
	Type loose.Scalar `json:"mimeType,case:ignore"`
	Data loose.Scalar `json:"data"`
	URI  loose.Scalar `json:"fileUri,case:ignore"`
}

func (p *part) UnmarshalJSON(raw []byte) error {
	if jsontext.Value(raw).Kind() == '"' {
		return json.Unmarshal(raw, &p.Text, loose.Lenient)
	}
	type fields part
	if err := json.Unmarshal(raw, (*fields)(p), loose.Lenient); err != nil {
		return loose.WithoutPosition(err)
	}
	if p.Call != nil && p.Call.Name == "" {
		return chatmsg.ErrUnnamedCall
	}
	if *p == (part{}) && len(jsonfile.KeysOf(jsonfile.Value{Raw: raw})) > 0 {
		p.unknown = loose.Sorted(raw)
	}
	return nil
}

type partList = loose.OneOrMany[part]

// content is a message of the Gemini API. The SDKs also take a bare part or text for one of the user's.
type content struct {
	Role  string   `json:"role"`
	Parts partList `json:"parts"`
}

func (c *content) UnmarshalJSON(raw []byte) error {
	switch k := jsonfile.KeysOf(jsonfile.Value{Raw: raw}); {
	case chatmsg.IsMessage(k) && !k["parts"]:
		return errors.New("a Gemini message has no parts")
	case !k["parts"] && !k["role"]:
		return loose.WithoutPosition(json.Unmarshal(raw, &c.Parts, loose.Lenient))
	}
	type fields content
	if err := json.Unmarshal(raw, (*fields)(c), loose.Lenient); err != nil {
		return loose.WithoutPosition(err)
	}
	switch c.Role = strings.ToLower(strings.TrimSpace(c.Role)); c.Role {
	case "", "user", "model", "function", "tool", "system":
		return nil
	}
	return fmt.Errorf("a Gemini message has the unknown role %.40q", c.Role)
}

// codeTool names the calls of Google's own interpreter.
const codeTool = "code_execution"

// blocks converts any part except a function's result, which addResult handles.
func (p *part) blocks() eventlog.Content {
	switch {
	case p.Call != nil:
		return eventlog.Content{{Call: p.Call.call()}}
	case p.Code != nil:
		return eventlog.Content{{Call: &eventlog.ToolCall{ProviderID: codeTool, Tool: codeTool, Args: chatmsg.FreeText(string(p.Code.Code))}}}
	case p.CodeResult != nil:
		outcome, output := clients.OutcomeIf(p.CodeResult.Outcome != "OUTCOME_OK"), eventlog.Text(string(p.CodeResult.Output))
		return eventlog.Content{{Result: &eventlog.ToolResult{Call: codeTool, Outcome: outcome, Content: output}}}
	case p.Inline != nil || p.File != nil:
		return cmp.Or(p.Inline, p.File).blocks()
	case p.Text == nil:
		return eventlog.Text(p.unknown)
	case p.Thought.IsSet():
		return eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: *p.Text}}}
	}
	return eventlog.Text(*p.Text)
}

func (m *media) blocks() eventlog.Content {
	// Python's SDK writes the alphabet that is safe in URLs.
	standard := strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(string(m.Data))
	data, err := base64.RawStdEncoding.DecodeString(standard)
	if err != nil || len(data) == 0 && m.URI == "" {
		return eventlog.Text(fmt.Sprintf("[%s, whose data was not recorded]", cmp.Or(m.Type, "A file")))
	}
	return eventlog.Content{{Media: &eventlog.Media{Type: string(m.Type), Data: data, URL: string(m.URI)}}}
}

func (f *function) call() *eventlog.ToolCall {
	args := chatmsg.ArgumentsOf(f.Args)
	if f.Args.Kind() == '{' {
		args = loose.Sorted(f.Args)
	}
	return &eventlog.ToolCall{ProviderID: string(f.ID), Tool: string(f.Name), Args: args}
}

// result converts a result. By Google's convention, a failure is under the key error, and any other text under output
// or result.
func (f *function) result() *eventlog.ToolResult {
	response := jsonfile.Value{Raw: f.Response}
	failure, k := response.Member("error").Raw, jsonfile.KeysOf(response)
	failed := failure.Kind() == '{' || loose.TextOf(failure) != "" || failure.Kind() == 't'
	text := cmp.Or(loose.TextOf(f.Response), loose.Sorted(f.Response))
	for _, name := range []string{"output", "result", "content", "error"} {
		if only := response.Member(name).Raw; len(k) == 1 && only.Kind() == '"' {
			text = loose.TextOf(only)
		}
	}
	return &eventlog.ToolResult{Call: string(f.ID), Outcome: clients.GeminiOutcome(text, failed), Content: eventlog.Text(text)}
}

// messageOf converts parts to a message. A reply's results of functions, which no model writes, are left out.
func messageOf(parts partList) *chatmsg.Message {
	m := chatmsg.ReplyOf()
	for i := range parts {
		m.Content.Blocks = append(m.Content.Blocks, parts[i].blocks()...)
		m.Content.HasUnknown = m.Content.HasUnknown || parts[i].unknown != ""
	}
	return m
}

// addResult gives a result to its call. It matches by the tool's name if the call has no id, even if the result has
// one.
func addResult(c *convo.Conversation, at eventlog.Time, f *function) {
	result := f.result()
	if c.Latest != nil && (f.ID == "" || len(c.Open[result.Call]) == 0) {
		for _, made := range c.Latest.Calls {
			if made.IsOpen() && made.Tool == string(f.Name) {
				made.Result, made.At = result, at
				return
			}
		}
	}
	c.AddResult(at, result)
}

// addInput adds a message in the user's role: results, and what a person or the client wrote.
func addInput(c *convo.Conversation, at eventlog.Time, parts partList, split clients.Splitter) {
	for _, p := range parts {
		if p.Response != nil {
			addResult(c, at, p.Response)
		}
	}
	blocks := chatmsg.AsContext(messageOf(parts).Content.Blocks) // Only a reply may hold calls.
	own := slices.IndexFunc(blocks, func(b eventlog.Block) bool { return strings.TrimSpace(b.Text) == clients.GeminiReferences })
	if own < 0 {
		own = len(blocks)
	}
	c.AddContext(at, eventlog.RoleUser, blocks[own:])
	c.AddUserMessage(at, blocks[:own], split)
}
