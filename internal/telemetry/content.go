package telemetry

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

// These bound content. maxTextBytes is for a prompt, a part of a message, arguments or a result. maxRemarkBytes is for
// the words of an error, a control or a person. maxMessagesBytes is for a list of messages as JSON, and has room for
// one part however that is escaped.
const (
	maxTextBytes     = 4 << 10
	maxRemarkBytes   = 512
	maxMessagesBytes = 32 << 10
)

// quote returns a text for a span, cut to a size. It and message are the only ways by which content reaches a span, and
// both return nothing unless content was asked for.
func (t *tracer) quote(text string, bytes int) string {
	if !t.content {
		return ""
	}
	return truncate(text, bytes)
}

func (t *tracer) remark(text string) attribute.KeyValue {
	text = t.quote(text, maxRemarkBytes)
	return onlyIf(text != "", keyMessage.String(text))
}

func (t *tracer) author(a eventlog.Author) []attribute.KeyValue {
	return []attribute.KeyValue{named(keyBy, t.quote(a.By, maxNameBytes)), t.remark(a.Why)}
}

// newMessages holds the messages that are new to the model. To repeat the whole history in every span would cost the
// square of a session's length.
type newMessages struct {
	inbox      messages // waits for the next turn
	unanswered messages
}

func (m *newMessages) beginTurn() { m.unanswered, m.inbox = m.unanswered.with(m.inbox), nil }

func (t *tracer) addInput(role eventlog.Role, content eventlog.Content) {
	t.messages.inbox = t.messages.inbox.with(t.message(role, content, ""))
}

// messages is a list of messages, each as JSON in the conventions' schema.
type messages []string

// with appends more messages, and drops the earliest to make room.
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

// replyMessage encodes a reply. ids are our ids for its calls, which only a committed reply has.
func (t *tracer) replyMessage(reply *eventlog.ModelReplied, ids []string) messages {
	content := slices.Clone(reply.Content)
	for i, block := range content {
		if block.Call != nil && len(ids) > 0 {
			content[i].Call, ids = &eventlog.ToolCall{ID: ids[0], Tool: block.Call.Tool, Args: block.Call.Args}, ids[1:]
		}
	}
	return t.message(eventlog.RoleAssistant, content, finishReason(reply))
}

func (t *tracer) message(role eventlog.Role, content eventlog.Content, finish string) messages {
	if !t.content || len(content) == 0 {
		return nil
	}
	m := struct {
		Role   string           `json:"role"`
		Parts  []jsontext.Value `json:"parts"`
		Finish string           `json:"finish_reason,omitzero"`
	}{Role: truncate(string(role), maxNameBytes), Finish: finish}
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

// partOf converts a block. It leaves out a provider's opaque state, and the bytes and addresses of media.
func partOf(block eventlog.Block) part {
	switch {
	case block.Call != nil:
		args := jsontext.Value(block.Call.Args)
		if len(args) > maxTextBytes || !args.IsValid() {
			args = encode(truncate(block.Call.Args, maxTextBytes))
		}
		return part{Type: "tool_call", ID: truncate(block.Call.ID, maxNameBytes), Name: truncate(block.Call.Tool, maxNameBytes), Arguments: args}
	case block.Result != nil:
		return part{Type: "tool_call_response", ID: truncate(block.Result.Call, maxNameBytes), Response: new(truncate(block.Result.Content.Text(), maxTextBytes))}
	case block.Reasoning != nil && block.Reasoning.Text != "":
		return part{Type: "reasoning", Content: truncate(block.Reasoning.Text, maxTextBytes)}
	case block.Media != nil:
		return part{Type: "attachment", Content: truncate(block.Media.Type, maxNameBytes)}
	case block.Text != "":
		return part{Type: "text", Content: truncate(block.Text, maxTextBytes)}
	}
	return part{}
}

func encode[T any](value T) jsontext.Value {
	text, _ := json.Marshal(value) // This cannot fail: all parts are valid UTF-8 and valid JSON.
	return text
}
