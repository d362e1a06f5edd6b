package chatmsg

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
)

// Item is one item of the Responses API. It is read as the equivalent chat message or, if there is none, as a note.
type Item struct {
	Message *Message
	Note    *eventlog.Noted
	MayAct  bool // the noted item looks like a call
}

type itemFields struct {
	Type   loose.Scalar `json:"type"`
	Role   loose.Scalar `json:"role"`
	ID     loose.Scalar `json:"id"`
	CallID loose.Scalar `json:"call_id"`
	Name   loose.Scalar `json:"name"`
	Status loose.Scalar `json:"status"`

	Summary   loose.Maybe[[]Part] `json:"summary"`
	Content   loose.Maybe[[]Part] `json:"content"`
	Encrypted loose.Scalar        `json:"encrypted_content"`

	Arguments jsontext.Value `json:"arguments"`
	Action    jsontext.Value `json:"action"`
	Operation jsontext.Value `json:"operation"`
	Queries   jsontext.Value `json:"queries"`
	Input     jsontext.Value `json:"input"`
	Code      loose.Scalar   `json:"code"`

	Output  jsontext.Value `json:"output"`
	Outputs jsontext.Value `json:"outputs"`
	Results jsontext.Value `json:"results"`
	Tools   jsontext.Value `json:"tools"`
	Error   loose.Scalar   `json:"error"`
}

// EncryptedFor is the provider under which encrypted content is kept. It names no adapter, so the content is never
// sent: only the account that it was made for could read it.
const EncryptedFor = "transcript"

func (it *Item) UnmarshalJSON(raw []byte) error {
	var f itemFields
	if kind := jsontext.Value(raw).Kind(); kind != '{' {
		return fmt.Errorf("%s is not an item", loose.Describe(kind))
	} else if err := json.Unmarshal(raw, &f, loose.Lenient); err != nil {
		return err
	}
	switch kind := string(f.Type); {
	case kind == "message" || kind == "" && f.Role != "":
		it.Message = new(Message)
		return loose.WithoutPosition(json.Unmarshal(raw, it.Message, loose.Lenient))
	case kind == "":
		return errors.New("an item has neither a type nor a role")
	case kind == "reasoning":
		it.Message = ReplyOf(f.reasoning())
		return nil
	case strings.HasSuffix(kind, "_call"):
		blocks, err := f.call()
		it.Message = ReplyOf(blocks...)
		return err
	case strings.HasSuffix(kind, "_output"):
		var err error
		it.Message, err = f.result()
		return err
	default:
		content, err := unknownItem(raw)
		it.Note = &eventlog.Noted{About: "an item of type " + kind, Content: content, Cut: kind == "compaction"}
		it.MayAct = f.CallID != "" || len(f.Arguments) > 0 || len(f.Action) > 0
		return err
	}
}

// unknownItem returns an item's JSON as text. Encrypted content, at any depth, goes in blocks of its own so that
// masking can drop it.
func unknownItem(raw []byte) (eventlog.Content, error) {
	var (
		text      bytes.Buffer
		encrypted eventlog.Content
	)
	in, out := jsontext.NewDecoder(bytes.NewReader(raw), loose.Lenient), jsontext.NewEncoder(&text, loose.Lenient)
	for {
		token, err := in.ReadToken()
		if errors.Is(err, io.EOF) {
			return append(eventlog.Text(loose.Compact(text.Bytes())), encrypted...), nil
		} else if err != nil {
			return nil, err
		}
		token = token.Clone() // A peek would invalidate the token.
		within, n := in.StackIndex(in.StackDepth())
		if isName := within == '{' && n%2 == 1; isName && token.String() == "encrypted_content" && in.PeekKind() == '"' {
			if token, err = in.ReadToken(); err == nil {
				encrypted = append(encrypted, eventlog.Block{Opaque: &eventlog.Opaque{Provider: EncryptedFor, Data: token.String()}})
			}
		} else {
			err = out.WriteToken(token)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (f *itemFields) reasoning() eventlog.Block {
	join := func(parts []Part) string {
		var texts []string
		for _, p := range parts {
			if p.Text.Value != nil {
				texts = append(texts, string(*p.Text.Value))
			}
		}
		return strings.Join(texts, "\n\n")
	}
	text := cmp.Or(join(f.Content.Value), join(f.Summary.Value))
	block := eventlog.Block{Reasoning: &eventlog.Reasoning{Text: text, Redacted: text == ""}}
	if f.Encrypted != "" {
		block.Opaque = &eventlog.Opaque{Provider: EncryptedFor, Data: string(f.Encrypted)}
	}
	return block
}

// call converts a call, together with its result if the provider ran the tool itself. A built-in tool is named after
// the item's type.
func (f *itemFields) call() (eventlog.Content, error) {
	call := &eventlog.ToolCall{ProviderID: string(cmp.Or(f.CallID, f.ID)), Tool: string(f.Name)}
	isUsers := f.Type == "function_call" || f.Type == "custom_tool_call"
	if isUsers && call.Tool == "" {
		return nil, ErrUnnamedCall
	}
	call.Tool = cmp.Or(call.Tool, strings.TrimSuffix(string(f.Type), "_call"))
	switch {
	case f.Input.Kind() == '"':
		call.Args = FreeText(loose.TextOf(f.Input))
	case f.Code != "":
		call.Args = FreeText(string(f.Code))
	case f.Queries.Kind() == '[':
		call.Args = `{"queries":` + loose.Compact(f.Queries) + `}`
	default:
		call.Args = ArgumentsOf(f.Arguments, f.Action, f.Operation, f.Input)
	}
	if isUsers || f.CallID != "" || f.Type == "local_shell_call" {
		return eventlog.Content{{Call: call}}, nil
	}
	result, err := f.result()
	return eventlog.Content{{Call: call}, {Result: result.Result()}}, err
}

func (f *itemFields) result() (*Message, error) {
	m := &Message{Role: "tool", ToolCallID: cmp.Or(f.CallID, f.ID), Error: f.Error}
	if f.Status == "failed" {
		m.IsError = "true"
	}
	var err error
	for _, output := range []jsontext.Value{f.Output, f.Outputs, f.Results, f.Tools} {
		err = cmp.Or(err, m.Content.Read(output, true))
	}
	m.Content.Blocks = append(m.Content.Blocks, eventlog.Text(string(f.Error))...)
	return m, err
}

// IsItem reports whether a value is an item other than a message.
func IsItem(v jsonfile.Value) bool {
	kind := loose.TextOf(v.Member("type").Raw)
	return kind == "reasoning" || kind == "compaction" || kind == "item_reference" || strings.HasPrefix(kind, "mcp_") ||
		strings.HasSuffix(kind, "_call") || strings.HasSuffix(kind, "_call_output")
}
