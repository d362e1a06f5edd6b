package transcript

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// foreignFields are where other programs keep what a message says. To read past them would give a session that
// looks whole, and lacks its words or its calls.
type foreignFields struct {
	OtherParts   filled `json:"parts"`
	OtherText    filled `json:"text"`
	OtherMessage filled `json:"message"`

	OtherCalls       filled `json:"toolCalls"`
	OtherCall        filled `json:"functionCall"`
	OtherInvocations filled `json:"toolInvocations"`
}

// filled is set for a text, a list or an object that is not empty.
type filled bool

func (f *filled) UnmarshalJSON(raw []byte) error {
	switch v := (value{raw: raw}).unquoted(); v.raw.Kind() {
	case '"':
		*f = len(raw) > len(`""`)
	case '[':
		*f = len(v.first().raw) > 0
	case '{':
		*f = len(keysOf(v)) > 0
	}
	return nil
}

func (f filled) named(key string) string {
	if f {
		return key
	}
	return ""
}

// checkForm refuses a message that has a role as OpenAI's do, and is otherwise in a form that cannot be read.
func (m *message) checkForm() error {
	blocks := m.content.blocks
	if key := cmp.Or(m.OtherCalls.named("toolCalls"), m.OtherCall.named("functionCall"), m.OtherInvocations.named("toolInvocations")); key != "" && len(blocks.Calls()) == 0 {
		return fmt.Errorf("a message has its calls under %q, which is a form that cannot be read", key)
	}
	if key := cmp.Or(m.OtherParts.named("parts"), m.OtherText.named("text"), m.OtherMessage.named("message")); key != "" && len(blocks) == 0 {
		return fmt.Errorf("a message has its content under %q, which is a form that cannot be read", key)
	}
	if m.Role == "user" && m.content.untyped {
		return errors.New("a message has parts with no type, which is a form that cannot be read")
	}
	return nil
}

// checkForms is checkForm for all the messages of a request, of which at least one must say something.
func (d *document) checkForms(request value, messages []message) error {
	for i := range messages {
		if err := messages[i].checkForm(); err != nil {
			return d.errorf(request.offset, "at /messages/%d: %w", i, err)
		}
	}
	isEmpty := !slices.ContainsFunc(messages, func(m message) bool { return len(m.content.blocks) > 0 })
	if isEmpty && !keysOf(request.member("messages").first()).isMessage() {
		return d.errorf(request.offset, "the messages have roles but no content, so they are in a form that cannot be read")
	}
	return nil
}
