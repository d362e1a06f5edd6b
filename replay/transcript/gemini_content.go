package transcript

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
)

// geminiPart is one part of a Gemini message. Google's REST API spells its keys in camelCase and its SDKs in
// snake_case, and "case:ignore" takes both.
type geminiPart struct {
	Text      *string         `json:"text"`
	Thought   scalar          `json:"thought"`
	Signature scalar          `json:"thoughtSignature,case:ignore"` // It may be all that a part has.
	Call      *geminiFunction `json:"functionCall,case:ignore"`
	Response  *geminiFunction `json:"functionResponse,case:ignore"`
	Inline    *geminiMedia    `json:"inlineData,case:ignore"`
	File      *geminiMedia    `json:"fileData,case:ignore"`

	// Google runs this code itself.
	Code *struct {
		Code scalar `json:"code"`
	} `json:"executableCode,case:ignore"`
	CodeResult *struct {
		Outcome scalar `json:"outcome"`
		Output  scalar `json:"output"`
	} `json:"codeExecutionResult,case:ignore"`

	unknown string // the JSON of a part that is none of these
}

// geminiFunction is a call or its result. The id is optional.
type geminiFunction struct {
	ID       scalar         `json:"id"`
	Name     scalar         `json:"name"`
	Args     jsontext.Value `json:"args"`
	Response jsontext.Value `json:"response"`
}

type geminiMedia struct {
	Type scalar `json:"mimeType,case:ignore"`
	Data scalar `json:"data"`
	URI  scalar `json:"fileUri,case:ignore"`
}

func (p *geminiPart) UnmarshalJSON(raw []byte) error {
	if jsontext.Value(raw).Kind() == '"' {
		return json.Unmarshal(raw, &p.Text, lenient)
	}
	type fields geminiPart
	if err := json.Unmarshal(raw, (*fields)(p), lenient); err != nil {
		return withoutPlace(err)
	}
	if p.Call != nil && p.Call.Name == "" {
		return errNamelessCall
	}
	if *p == (geminiPart{}) && len(keysOf(value{raw: raw})) > 0 {
		p.unknown = sortedJSON(raw)
	}
	return nil
}

// oneOrMany is a list, or one element that stands for a list of itself.
type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if kind := dec.PeekKind(); kind == '[' || kind == 'n' {
		return json.UnmarshalDecode(dec, (*[]T)(l))
	}
	*l = make([]T, 1)
	return json.UnmarshalDecode(dec, &(*l)[0])
}

type geminiParts = oneOrMany[geminiPart]

// geminiContent is a message of the Gemini API. The SDKs also take a bare part or text for one of the user's.
type geminiContent struct {
	Role  string      `json:"role"`
	Parts geminiParts `json:"parts"`
}

func (c *geminiContent) UnmarshalJSON(raw []byte) error {
	switch k := keysOf(value{raw: raw}); {
	case k.isMessage() && !k["parts"]:
		return errors.New("a Gemini message has no parts")
	case !k["parts"] && !k["role"]:
		return withoutPlace(json.Unmarshal(raw, &c.Parts, lenient))
	}
	type fields geminiContent
	if err := json.Unmarshal(raw, (*fields)(c), lenient); err != nil {
		return withoutPlace(err)
	}
	switch c.Role = strings.ToLower(strings.TrimSpace(c.Role)); c.Role {
	case "", "user", "model", "function", "tool", "system":
		return nil
	}
	return fmt.Errorf("a Gemini message has the unknown role %.40q", c.Role)
}

// geminiCodeTool names the calls of Google's own interpreter.
const geminiCodeTool = "code_execution"

// blocks converts any part but the result of a function, which [conversation.addGeminiResult] takes.
func (p *geminiPart) blocks() eventlog.Content {
	switch {
	case p.Call != nil:
		return eventlog.Content{{Call: p.Call.call()}}
	case p.Code != nil:
		return eventlog.Content{{Call: &eventlog.ToolCall{ProviderID: geminiCodeTool, Tool: geminiCodeTool, Args: freeText(string(p.Code.Code))}}}
	case p.CodeResult != nil:
		outcome, output := outcomeIf(p.CodeResult.Outcome != "OUTCOME_OK"), eventlog.Text(string(p.CodeResult.Output))
		return eventlog.Content{{Result: &eventlog.ToolResult{Call: geminiCodeTool, Outcome: outcome, Content: output}}}
	case p.Inline != nil || p.File != nil:
		return cmp.Or(p.Inline, p.File).blocks()
	case p.Text == nil:
		return eventlog.Text(p.unknown)
	case p.Thought.isSet():
		return eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: *p.Text}}}
	}
	return eventlog.Text(*p.Text)
}

func (m *geminiMedia) blocks() eventlog.Content {
	// Python's SDK writes the alphabet that is safe in URLs.
	standard := strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(string(m.Data))
	data, err := base64.RawStdEncoding.DecodeString(standard)
	if err != nil || len(data) == 0 && m.URI == "" {
		return eventlog.Text(fmt.Sprintf("[%s, whose data was not recorded]", cmp.Or(m.Type, "A file")))
	}
	return eventlog.Content{{Media: &eventlog.Media{Type: string(m.Type), Data: data, URL: string(m.URI)}}}
}

func (f *geminiFunction) call() *eventlog.ToolCall {
	args := argumentsOf(f.Args)
	if f.Args.Kind() == '{' {
		args = sortedJSON(f.Args)
	}
	return &eventlog.ToolCall{ProviderID: string(f.ID), Tool: string(f.Name), Args: args}
}

// result follows Google's convention: a failure is under the key error, and any other text under output or result.
func (f *geminiFunction) result() *eventlog.ToolResult {
	response := value{raw: f.Response}
	failure, k := response.member("error").raw, keysOf(response)
	failed := failure.Kind() == '{' || textOf(failure) != "" || failure.Kind() == 't'
	text := cmp.Or(textOf(f.Response), sortedJSON(f.Response))
	for _, name := range []string{"output", "result", "content", "error"} {
		if only := response.member(name).raw; len(k) == 1 && only.Kind() == '"' {
			text = textOf(only)
		}
	}
	return &eventlog.ToolResult{Call: string(f.ID), Outcome: geminiOutcome(text, failed), Content: eventlog.Text(text)}
}

// sortedJSON is [compact] with the keys in order and 1.0 as 1. Google's objects are maps and their numbers are floats,
// which each writer spells its own way.
func sortedJSON(raw jsontext.Value) string {
	text, err := jsontext.AppendFormat(nil, raw, lenient, jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true))
	if err != nil {
		return ""
	}
	return string(text)
}

// geminiMessage converts parts to a message. A reply's results of functions, which no model writes, are left out.
func geminiMessage(parts geminiParts) *message {
	m := replyOf()
	for i := range parts {
		m.content.blocks = append(m.content.blocks, parts[i].blocks()...)
		m.content.strange = m.content.strange || parts[i].unknown != ""
	}
	return m
}

// addGeminiResult goes by the tool's name if the call has no id. The result may have one all the same.
func (c *conversation) addGeminiResult(at eventlog.Time, f *geminiFunction) {
	result := f.result()
	if c.latest != nil && (f.ID == "" || len(c.open[result.Call]) == 0) {
		for _, made := range c.latest.calls {
			if made.isOpen() && made.tool == string(f.Name) {
				made.result, made.at = result, at
				return
			}
		}
	}
	c.addResult(at, result)
}

// addGeminiInput adds a message in the user's role: results, and what a person or the client wrote.
func (c *conversation) addGeminiInput(at eventlog.Time, parts geminiParts, split splitter) {
	for _, p := range parts {
		if p.Response != nil {
			c.addGeminiResult(at, p.Response)
		}
	}
	blocks := retoldContent(geminiMessage(parts).content.blocks) // Only a reply may hold calls.
	own := slices.IndexFunc(blocks, func(b eventlog.Block) bool { return strings.TrimSpace(b.Text) == geminiReferences })
	if own < 0 {
		own = len(blocks)
	}
	c.addContext(at, eventlog.RoleUser, blocks[own:])
	c.addTyped(at, blocks[:own], split)
}
