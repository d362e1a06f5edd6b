package transcript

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
)

// item is one of the Responses API's, which is also what Codex keeps its history in.
// It is read as the message that it amounts to, or else as a note.
type item struct {
	message *message
	note    *eventlog.Noted
	mayAct  bool // the note is of something like a call
}

type itemFields struct {
	Type   scalar `json:"type"`
	Role   scalar `json:"role"`
	ID     scalar `json:"id"`
	CallID scalar `json:"call_id"`
	Name   scalar `json:"name"`
	Status scalar `json:"status"`

	Summary   maybe[[]part] `json:"summary"`
	Content   maybe[[]part] `json:"content"`
	Encrypted scalar        `json:"encrypted_content"`

	Arguments jsontext.Value `json:"arguments"`
	Action    jsontext.Value `json:"action"`
	Operation jsontext.Value `json:"operation"`
	Queries   jsontext.Value `json:"queries"`
	Input     jsontext.Value `json:"input"`
	Code      scalar         `json:"code"`

	Output  jsontext.Value `json:"output"`
	Outputs jsontext.Value `json:"outputs"`
	Results jsontext.Value `json:"results"`
	Tools   jsontext.Value `json:"tools"`
	Error   scalar         `json:"error"`
}

// encryptedFor names no adapter, so what is kept under it is never sent: only the account that it was made for can read it.
const encryptedFor = "transcript"

func (it *item) UnmarshalJSON(raw []byte) error {
	var f itemFields
	if kind := jsontext.Value(raw).Kind(); kind != '{' {
		return fmt.Errorf("%s is not an item", describe(kind))
	} else if err := json.Unmarshal(raw, &f, lenient); err != nil {
		return err
	}
	switch kind := string(f.Type); {
	case kind == "message" || kind == "" && f.Role != "":
		it.message = new(message)
		return withoutPlace(json.Unmarshal(raw, it.message, lenient))
	case kind == "":
		return errors.New("an item has neither a type nor a role")
	case kind == "reasoning":
		it.message = replyOf(f.reasoning())
		return nil
	case strings.HasSuffix(kind, "_call"):
		blocks, err := f.call()
		it.message = replyOf(blocks...)
		return err
	case strings.HasSuffix(kind, "_output"):
		var err error
		it.message, err = f.result()
		return err
	default:
		content, err := unknownItem(raw)
		it.note = &eventlog.Noted{About: "an item of type " + kind, Content: content, Cut: kind == "compaction"}
		it.mayAct = f.CallID != "" || len(f.Arguments) > 0 || len(f.Action) > 0
		return err
	}
}

// unknownItem is the item's JSON as a text. What is encrypted, at any depth, stands apart, so that masking can drop it.
func unknownItem(raw []byte) (eventlog.Content, error) {
	var (
		text      bytes.Buffer
		encrypted eventlog.Content
	)
	in, out := jsontext.NewDecoder(bytes.NewReader(raw), lenient), jsontext.NewEncoder(&text, lenient)
	for {
		token, err := in.ReadToken()
		if errors.Is(err, io.EOF) {
			return append(eventlog.Text(compact(text.Bytes())), encrypted...), nil
		} else if err != nil {
			return nil, err
		}
		token = token.Clone() // a peek would void it
		within, n := in.StackIndex(in.StackDepth())
		if isName := within == '{' && n%2 == 1; isName && token.String() == "encrypted_content" && in.PeekKind() == '"' {
			if token, err = in.ReadToken(); err == nil {
				encrypted = append(encrypted, eventlog.Block{Opaque: &eventlog.Opaque{Provider: encryptedFor, Data: token.String()}})
			}
		} else {
			err = out.WriteToken(token)
		}
		if err != nil {
			return nil, err
		}
	}
}

// withoutPlace drops the place of an error within a value that was decoded by itself, so that the value's own is given.
func withoutPlace(err error) error {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return causeOf(semantic)
	}
	return err
}

func replyOf(blocks ...eventlog.Block) *message {
	return &message{Role: "assistant", content: content{blocks: blocks}}
}

func (f *itemFields) reasoning() eventlog.Block {
	join := func(parts []part) string {
		var texts []string
		for _, p := range parts {
			if p.Text.value != nil {
				texts = append(texts, string(*p.Text.value))
			}
		}
		return strings.Join(texts, "\n\n")
	}
	text := cmp.Or(join(f.Content.value), join(f.Summary.value))
	block := eventlog.Block{Reasoning: &eventlog.Reasoning{Text: text, Redacted: text == ""}}
	if f.Encrypted != "" {
		block.Opaque = &eventlog.Opaque{Provider: encryptedFor, Data: string(f.Encrypted)}
	}
	return block
}

// call comes with its result if the provider ran the tool itself. A built-in tool is named by the item's type.
func (f *itemFields) call() (eventlog.Content, error) {
	call := &eventlog.ToolCall{ProviderID: string(cmp.Or(f.CallID, f.ID)), Tool: string(f.Name)}
	isUsers := f.Type == "function_call" || f.Type == "custom_tool_call"
	if isUsers && call.Tool == "" {
		return nil, errNamelessCall
	}
	call.Tool = cmp.Or(call.Tool, strings.TrimSuffix(string(f.Type), "_call"))
	switch {
	case f.Input.Kind() == '"':
		call.Args = freeText(textOf(f.Input))
	case f.Code != "":
		call.Args = freeText(string(f.Code))
	case f.Queries.Kind() == '[':
		call.Args = `{"queries":` + compact(f.Queries) + `}`
	default:
		call.Args = argumentsOf(f.Arguments, f.Action, f.Operation, f.Input)
	}
	if isUsers || f.CallID != "" || f.Type == "local_shell_call" {
		return eventlog.Content{{Call: call}}, nil
	}
	result, err := f.result()
	return eventlog.Content{{Call: call}, {Result: result.result()}}, err
}

func (f *itemFields) result() (*message, error) {
	m := &message{Role: "tool", ToolCallID: cmp.Or(f.CallID, f.ID), Error: f.Error}
	if f.Status == "failed" {
		m.IsError = "true"
	}
	var err error
	for _, output := range []jsontext.Value{f.Output, f.Outputs, f.Results, f.Tools} {
		err = cmp.Or(err, m.content.read(output, true))
	}
	m.content.blocks = append(m.content.blocks, eventlog.Text(string(f.Error))...)
	return m, err
}

// itemReader makes a turn of each unbroken run of a model's items, since nothing marks where a reply ends.
type itemReader struct {
	*conversation
	model scalar
	run   *turn
}

func (r *itemReader) addItem(at eventlog.Time, it *item) {
	switch m := it.message; {
	case m == nil:
		r.add(at, it.note)
		r.start.Origin.HiddenCalls = r.start.Origin.HiddenCalls || it.mayAct
	case m.Role == "assistant":
		if r.run == nil {
			r.run = r.beginTurn()
		}
		m.Model = cmp.Or(m.Model, r.model)
		r.extend(r.run, m, at)
	default:
		r.run = nil
		r.addMessageAt(at, m)
	}
}

func (r *itemReader) addItems(items []item) {
	for i := range items {
		r.addItem(0, &items[i])
	}
	r.run = nil
}
