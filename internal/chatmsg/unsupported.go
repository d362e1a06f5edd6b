package chatmsg

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/internal/jsonfile"
)

// unsupportedFields are where other programs keep a message's text and calls. Ignoring them would give a session that
// looks complete but is not.
type unsupportedFields struct {
	OtherParts   nonEmpty `json:"parts"`
	OtherText    nonEmpty `json:"text"`
	OtherMessage nonEmpty `json:"message"`

	OtherCalls       nonEmpty `json:"toolCalls"`
	OtherCall        nonEmpty `json:"functionCall"`
	OtherInvocations nonEmpty `json:"toolInvocations"`
}

// nonEmpty decodes as true for a string, a list or an object that is not empty.
type nonEmpty bool

func (f *nonEmpty) UnmarshalJSON(raw []byte) error {
	switch v := (jsonfile.Value{Raw: raw}).Unquoted(); v.Raw.Kind() {
	case '"':
		*f = len(raw) > len(`""`)
	case '[':
		*f = len(v.First().Raw) > 0
	case '{':
		*f = len(jsonfile.KeysOf(v)) > 0
	}
	return nil
}

func (f nonEmpty) named(key string) string {
	if f {
		return key
	}
	return ""
}

// CheckForm returns an error for a message that has a role, as OpenAI's do, but keeps its text or calls in a form that
// cannot be read.
func (m *Message) CheckForm() error {
	blocks := m.Content.Blocks
	key := cmp.Or(m.OtherCalls.named("toolCalls"), m.OtherCall.named("functionCall"), m.OtherInvocations.named("toolInvocations"))
	if key != "" && len(blocks.Calls()) == 0 {
		return fmt.Errorf("a message has its calls under %q, which is a form that cannot be read", key)
	}
	if key := cmp.Or(m.OtherParts.named("parts"), m.OtherText.named("text"), m.OtherMessage.named("message")); key != "" && len(blocks) == 0 {
		return fmt.Errorf("a message has its content under %q, which is a form that cannot be read", key)
	}
	if m.Role == "user" && m.Content.untyped {
		return errors.New("a message has parts with no type, which is a form that cannot be read")
	}
	return nil
}
