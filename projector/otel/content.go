package otel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/agentlog/agentlog/eventlog"
)

// These bound content: a prompt, a part of a message, arguments or a result; the words of an error, a control or
// a person; and a list of messages as JSON, which has room for one part however it is escaped.
const (
	maxTextBytes     = 4 << 10
	maxRemarkBytes   = 512
	maxMessagesBytes = 32 << 10
)

// quote and message are the only ways by which content reaches a span. Unless it is asked for, they give nothing.
func (f *tracer) quote(text string, bytes int) string {
	if !f.content {
		return ""
	}
	return cut(text, bytes)
}

func (f *tracer) remark(text string) attribute.KeyValue {
	text = f.quote(text, maxRemarkBytes)
	return onlyIf(text != "", keyMessage.String(text))
}

func (f *tracer) author(a eventlog.Author) []attribute.KeyValue {
	return []attribute.KeyValue{named(keyBy, f.quote(a.By, maxNameBytes)), f.remark(a.Why)}
}

// talk is what is new to the model. To repeat the history in every span would cost the square of a session's length.
type talk struct {
	inbox      messages // waits for the next turn
	unanswered messages
}

func (t *talk) beginTurn() { t.unanswered, t.inbox = t.unanswered.with(t.inbox), nil }

func (f *tracer) hear(role eventlog.Role, content eventlog.Content) {
	f.talk.inbox = f.talk.inbox.with(f.message(role, content, ""))
}

// messages are each the JSON of one, in the conventions' schema.
type messages []string

// with drops the earliest to make room.
func (m messages) with(more messages) messages {
	m = slices.Concat(m, more)
	for i, size := len(m)-1, len("["); i >= 0; i-- {
		if size += len(m[i]) + len(","); size > maxMessagesBytes {
			return slices.Clone(m[i+1:])
		}
	}
	return m
}

func (m messages) as(key attribute.Key) attribute.KeyValue {
	return onlyIf(len(m) > 0, key.String("["+strings.Join(m, ",")+"]"))
}

type part struct {
	Type      string         `json:"type"`
	Content   string         `json:"content,omitzero"`
	ID        string         `json:"id,omitzero"`
	Name      string         `json:"name,omitzero"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Response  *string        `json:"response,omitzero"`
}

func instructions(prompt string) attribute.KeyValue {
	return onlyIf(prompt != "", semconv.GenAISystemInstructionsKey.String(string(encode([]part{{Type: "text", Content: prompt}}))))
}

// replyMessage gives the calls our ids, which a reply has only if it is committed.
func (f *tracer) replyMessage(reply *eventlog.ModelReplied, ids []string) messages {
	content := slices.Clone(reply.Content)
	for i, block := range content {
		if block.Call != nil && len(ids) > 0 {
			content[i].Call, ids = &eventlog.ToolCall{ID: ids[0], Tool: block.Call.Tool, Args: block.Call.Args}, ids[1:]
		}
	}
	return f.message(eventlog.RoleAssistant, content, finishReason(reply))
}

func (f *tracer) message(role eventlog.Role, content eventlog.Content, finish string) messages {
	if !f.content || len(content) == 0 {
		return nil
	}
	m := struct {
		Role   string           `json:"role"`
		Parts  []jsontext.Value `json:"parts"`
		Finish string           `json:"finish_reason,omitzero"`
	}{Role: cut(string(role), maxNameBytes), Finish: finish}
	const frame = 4 << 10 // room for the fields above, and for the part that tells of a cut
	room := maxMessagesBytes - frame
	for i, block := range content {
		p := partOf(block)
		if p.Type == "" {
			continue
		}
		encoded := encode(p)
		if room -= len(encoded) + len(","); room < 0 {
			m.Parts = append(m.Parts, encode(part{Type: "text", Content: fmt.Sprintf("[… %d more]", len(content)-i)}))
			break
		}
		m.Parts = append(m.Parts, encoded)
	}
	return messages{string(encode(m))}
}

// partOf leaves out a provider's own state, and the bytes and addresses of media.
func partOf(block eventlog.Block) part {
	switch {
	case block.Call != nil:
		args := jsontext.Value(block.Call.Args)
		if len(args) > maxTextBytes || !args.IsValid() {
			args = encode(cut(block.Call.Args, maxTextBytes))
		}
		return part{Type: "tool_call", ID: cut(block.Call.ID, maxNameBytes), Name: cut(block.Call.Tool, maxNameBytes), Arguments: args}
	case block.Result != nil:
		return part{Type: "tool_call_response", ID: cut(block.Result.Call, maxNameBytes), Response: new(cut(block.Result.Content.Text(), maxTextBytes))}
	case block.Reasoning != nil && block.Reasoning.Text != "":
		return part{Type: "reasoning", Content: cut(block.Reasoning.Text, maxTextBytes)}
	case block.Media != nil:
		return part{Type: "attachment", Content: cut(block.Media.Type, maxNameBytes)}
	case block.Text != "":
		return part{Type: "text", Content: cut(block.Text, maxTextBytes)}
	}
	return part{}
}

func encode[T any](value T) jsontext.Value {
	text, _ := json.Marshal(value) // it is valid UTF-8 and valid JSON throughout
	return text
}
