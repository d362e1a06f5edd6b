package responses

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/internal/wire/openai"
)

// item is an item of a response's output.
type item struct {
	itemFields
	raw string
}

type itemFields struct {
	Type      string        `json:"type"`
	ID        string        `json:"id"`
	Status    string        `json:"status"`
	Phase     string        `json:"phase"`
	Content   []openai.Part `json:"content"`
	Summary   []openai.Part `json:"summary"`
	Encrypted string        `json:"encrypted_content"`
	CallID    string        `json:"call_id"`
	Name      string        `json:"name"`
	Args      wire.Verbatim `json:"arguments"`
}

// reasoningState is what is kept in the Opaque of reasoning. It is the item that is sent back.
type reasoningState struct {
	Type      string        `json:"type"`
	ID        string        `json:"id,omitzero"`
	Summary   []openai.Part `json:"summary"`
	Content   []openai.Part `json:"content,omitempty"`
	Encrypted string        `json:"encrypted_content,omitzero"`
}

// UnmarshalJSON reads only the type and the id of an unknown kind of item, whose other fields may have any shape.
func (it *item) UnmarshalJSON(data []byte) error {
	head, err := wire.Decode[struct {
		Type string `json:"type"`
		ID   string `json:"id"`
	}](data)
	it.Type, it.ID = head.Type, head.ID
	switch {
	case err != nil:
	case head.Type == "message", head.Type == "reasoning", head.Type == "function_call":
		it.itemFields, err = wire.Decode[itemFields](data)
	case jsontext.Value(data).Kind() == '{':
		it.raw = string(data)
	}
	return err
}

func (it *item) refuses() bool {
	return slices.ContainsFunc(it.Content, func(p openai.Part) bool { return p.Type == "refusal" })
}

func (it *item) text() string {
	return cmp.Or(openai.JoinParts(it.Content, ""), openai.JoinParts(it.Summary, "\n\n"))
}

// block translates the item. It returns the zero block if there is nothing to keep.
func (it *item) block(finish eventlog.Finish) (b eventlog.Block, err error) {
	switch it.Type {
	case "message":
		b.Text = it.text()
		if b.Text != "" && it.Phase != "" {
			b.Opaque, err = openai.EncodeState(stateProvider, messageState{it.Phase})
		}
	case "reasoning":
		return it.reasoning()
	case "function_call":
		b.Call = wire.NewCall(it.CallID, it.Name, string(it.Args), finish)
	default:
		if it.raw != "" {
			b.Opaque = &eventlog.Opaque{Provider: stateProvider, Data: it.raw}
		}
	}
	return b, err
}

// reasoning translates a reasoning item. It keeps state only if the item holds the reasoning itself, because the
// provider stores nothing that an id alone could refer to.
func (it *item) reasoning() (b eventlog.Block, err error) {
	text := it.text()
	if text != "" || it.Encrypted != "" {
		b.Reasoning = &eventlog.Reasoning{Text: text, Redacted: text == ""}
	}
	state := reasoningState{Type: it.Type, Summary: it.Summary, Content: it.Content, Encrypted: it.Encrypted}
	switch {
	case it.Encrypted != "":
		b.Opaque, err = openai.EncodeState(stateProvider, state)
	case openai.JoinParts(it.Content, "") != "": // servers of open models send it plain, and want its id back
		state.ID = it.ID
		b.Opaque, err = openai.EncodeState(stateProvider, state)
	}
	return b, err
}
