package playback

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/sorting"
)

// split returns the part's units.
func (p *part) split() []unit {
	if p.units != nil {
		return p.units
	}
	value, _ := decode(p.json) // It was a part of valid JSON.
	s := splitter{part: p, units: []unit{{}}}
	switch text, isText := value.(string); {
	case isConversation(p.field) && isText:
		s.message(object{"role": "user", "content": text})
	case isConversation(p.field):
		s.message(value)
	case p.field == "system" || p.field == "instructions":
		s.block(p.field, value, byProgram)
	case p.field == "previous_response_id" || p.field == "conversation" || p.field == "prompt":
		s.data(p.field, p.field, value, byUser) // These stand for messages that the provider keeps.
	default:
		if fields, isObject := value.(object); isObject {
			delete(fields, "cache_control")
		}
		s.data(p.field, p.field, value, byProgram)
	}
	p.units = s.units
	return p.units
}

// splitter turns a part into units. It knows the messages of all three APIs, whose field names do not clash.
type splitter struct {
	part  *part
	units []unit
	// reminders are what the client has appended to results.
	reminders []string
}

func (s *splitter) add(l leaf) {
	l.part = s.part
	last := &s.units[len(s.units)-1]
	last.leaves = append(last.leaves, &l)
}

func (s *splitter) message(value any) {
	fields, _ := value.(object)
	role, _ := fields["role"].(string)
	kind, _ := fields["type"].(string)
	by := byModel
	switch {
	case role == "system" || role == "developer":
		by = byProgram
	case role == "tool" || role == "function" || strings.HasSuffix(kind, "_output"):
		by = byTool
		s.units[0].call = cmp.Or(asText(fields["tool_call_id"]), asText(fields["call_id"]))
	case role == "user":
		by = byUser
	}
	delete(fields, "internal_chat_message_metadata_passthrough") // This is where Codex notes an item's turn and time.
	if by != byModel {
		delete(fields, "id") // The client makes it up.
	}
	s.block(s.part.field, value, by)
	// Claude Code appends its reminders to whichever result came last.
	for _, text := range s.reminders {
		s.units = append(s.units, unit{})
		s.add(leaf{path: "reminder", text: text, author: byProgram})
	}
}

func asText(value any) string {
	text, _ := value.(string)
	return text
}

// block adds a message, or a block of its content.
func (s *splitter) block(path string, value any, by author) {
	fields, isObject := value.(object)
	if !isObject || fields["type"] == "text" && len(fields) == 2 && fields["text"] != nil {
		if isObject {
			value = fields["text"]
		}
		s.text(path, value, by)
		return
	}
	if fields["cache_control"] != nil {
		delete(fields, "cache_control")
		s.block(path, fields, by)
		return
	}
	// The provider looks these items up by their ids, so the ids are what they say.
	byReference := fields["type"] == "item_reference" || fields["type"] == "reasoning" || len(fields) == 1
	for _, key := range sorting.Keys(fields) {
		switch value, at := fields[key], path+"."+key; {
		case s.ignores(at, value):
		case slices.Contains([]string{"id", "call_id", "tool_call_id", "tool_use_id"}, key) && !byReference:
			s.add(leaf{path: at, text: fmt.Sprint(value), author: by, isID: true})
		case key == "text":
			s.text(at, value, by)
		case key == "content" || key == "output" || key == "tool_calls":
			s.content(at, value, by)
		default:
			s.data(at, key, value, by)
		}
	}
}

// content adds a list of blocks, or a text that stands for one block.
func (s *splitter) content(path string, value any, by author) {
	blocks, isList := value.([]any)
	if !isList {
		blocks = []any{value}
	}
	afterResult := false
	for _, block := range blocks {
		fields, _ := block.(object)
		if fields["type"] == "tool_result" && by == byUser {
			s.units = append(s.units, unit{call: asText(fields["tool_use_id"])})
			s.block(path, block, byTool)
			afterResult = true
			continue
		}
		if afterResult {
			s.units, afterResult = append(s.units, unit{}), false
		}
		s.block(path, block, by)
	}
	if afterResult {
		s.units = append(s.units, unit{})
	}
}

func (s *splitter) text(path string, value any, by author) {
	if text, isText := value.(string); isText && by == byTool {
		var reminders []string
		text, reminders = cutReminders(text)
		if s.reminders = append(s.reminders, reminders...); text == "" {
			return
		}
		value = text
	}
	s.data(path, "", value, by)
}

// cutReminders takes Claude Code's reminders, and any line breaks, off the end of a result.
func cutReminders(text string) (rest string, reminders []string) {
	for {
		text = strings.TrimRight(text, "\n")
		if !strings.HasSuffix(text, "</system-reminder>") {
			return text, reminders
		}
		at := strings.LastIndex(text, "<system-reminder>")
		if at < 0 {
			return text, reminders
		}
		text, reminders = text[:at], append(reminders, text[at:])
	}
}

// data adds any JSON value. A string that holds a JSON document is taken apart too, so that its keys may be in any order.
func (s *splitter) data(path, key string, value any, by author) {
	switch value := value.(type) {
	case object:
		s.add(leaf{path: path, text: "{"})
		for _, name := range sorting.Keys(value) {
			if at := path + "." + name; !s.ignores(at, value[name]) {
				s.data(at, name, value[name], by)
			}
		}
		s.add(leaf{path: path, text: "}"})
	case []any:
		s.add(leaf{path: path, text: "["})
		for _, item := range value {
			s.data(path, key, item, by)
		}
		s.add(leaf{path: path, text: "]"})
	case literal:
		s.add(leaf{path: path + literalMark, key: key, text: string(value), author: by})
	case string:
		if isDocument(value) {
			if document, err := decode(value); err == nil {
				s.data(path, key, document, by)
				return
			}
		}
		s.add(leaf{path: path, key: key, text: value, author: by})
	}
}

// literalMark ends the path of a number, a boolean or a null, so that 5 is not "5".
const literalMark = "\x00"

func (s *splitter) ignores(path string, value any) bool {
	if !s.part.rules.ignoresField(path) {
		return false
	}
	last := &s.units[len(s.units)-1]
	last.ignored = append(last.ignored, fmt.Sprint(value))
	return true
}
