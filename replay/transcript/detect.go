package transcript

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// keys is the set of an object's keys, which is all that detection goes by.
type keys map[string]bool

func keysOf(v value) keys {
	found := keys{}
	dec := jsontext.NewDecoder(bytes.NewBuffer(v.raw), lenient)
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return found
	}
	for dec.PeekKind() == '"' {
		name, _ := dec.ReadToken() // the value is known to be valid
		found[name.String()] = true
		_ = dec.SkipValue()
	}
	return found
}

func (k keys) has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !k[name] })
}

func (k keys) isMessage() bool { return k["role"] && (k["content"] || k["tool_calls"]) }

func (k keys) isClaudeLine() bool {
	return k["type"] && (k["sessionId"] && !k["messages"] || k.has("uuid", "message") || k["leafUuid"] || k.has("messageId", "snapshot"))
}

// lookahead allows for first lines that say nothing of the format.
const lookahead = 50

func (d *document) sessions() ([]Session, error) {
	items := d.values
	if len(items) == 1 && items[0].raw.Kind() == '[' {
		items = items[0].elements()
	}
	if len(items) == 0 {
		return nil, fmt.Errorf("%w: it is an empty list", ErrNotTranscript)
	}
	first := keysOf(items[0])
	if first.has("session", "seq", "hash", "kind") {
		return d.exported(items)
	}
	var (
		found []*conversation
		err   error
	)
	soon := func(is func(keys) bool) bool {
		return slices.ContainsFunc(items[:min(len(items), lookahead)], func(v value) bool { return is(keysOf(v)) })
	}
	switch other := otherFormat(first); {
	case first.isMessage():
		found, err = d.bareMessages(items)
	case d.readerFor(items[0], first) != nil:
		found, err = d.wrapped(items, first)
	case other != "":
		err = fmt.Errorf("%w: %s", ErrNotTranscript, other)
	case soon(keys.isClaudeLine):
		found, err = d.claudeCode(items)
	case soon(keys.isMessage): // if the first value is no message, this names it
		found, err = d.bareMessages(items)
	default:
		err = fmt.Errorf("%w: it is JSON, but not OpenAI chat, Anthropic messages, Claude Code or an agentlog export", ErrNotTranscript)
	}
	if err != nil {
		return nil, err
	}
	return sessionsOf(found)
}

// wrapped reads values that each hold whole sessions.
func (d *document) wrapped(items []value, first keys) (all []*conversation, err error) {
	for i, item := range items {
		k := first
		if i > 0 {
			k = keysOf(item)
		}
		read := d.readerFor(item, k)
		if read == nil {
			return nil, d.errorf(item.offset, "this value holds no messages, though the first does")
		}
		found, err := read(item)
		if err != nil && i == 0 && !bytes.Contains(item.raw, []byte(`"role"`)) {
			return nil, fmt.Errorf("%w: its messages have no roles", ErrNotTranscript)
		} else if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func (d *document) readerFor(v value, k keys) func(value) ([]*conversation, error) {
	switch {
	case v.raw.Kind() == '[':
		if messages := v.elements(); len(messages) > 0 && keysOf(messages[0]).isMessage() {
			return func(value) ([]*conversation, error) { return d.bareMessages(messages) }
		}
	case k["traj"]:
		return d.tauRun
	case k["simulations"]:
		return d.tau2Results
	case k.has("messages", "termination_reason"):
		return d.tau2Simulation
	case k["history"] && (k["trajectory"] || k["info"]):
		return d.sweAgent
	case k.has("messages", "trajectory_format"):
		return d.miniSWEAgent
	case k["messages"]:
		return d.request
	}
	return nil
}

const (
	unread         = ", a format that agentlog does not read"
	responsesItems = "it looks like OpenAI Responses items" + unread
)

// otherFormat names what it can, so that nobody takes a real transcript for a stray file.
func otherFormat(k keys) string {
	switch {
	case k.has("type", "payload") || k.has("id", "instructions"):
		return "it looks like a Codex rollout" + unread
	case k.has("schema_version", "steps"):
		return "it looks like ATIF" + unread
	case k["responses_create_params"]:
		return responsesItems
	case k["resolved_ids"]:
		return "it is a SWE-bench report"
	}
	return ""
}
