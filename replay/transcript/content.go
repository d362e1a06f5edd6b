package transcript

import (
	"cmp"
	"encoding/base64"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript/internal/jsonscan"
)

// content is a message's text or list of parts, in OpenAI's or Anthropic's form.
type content struct {
	blocks eventlog.Content // a result block has the provider's call id
	// anthropic is set by a part that only Anthropic's form has, and strange by one of an unknown type.
	anthropic, strange bool
	untyped            bool // a text or a result is in a part with no type, as in Bedrock's form

	skim *skimmer
}

type part struct {
	Type      scalar           `json:"type"`
	Text      maybe[*partText] `json:"text"`
	Refusal   scalar           `json:"refusal"`
	Thinking  jsonscan.Value   `json:"thinking"`
	Signature jsonscan.Value   `json:"signature"`
	Data      jsonscan.Value   `json:"data"`

	ID        scalar         `json:"id"`
	Name      scalar         `json:"name"`
	Input     jsonscan.Value `json:"input"`
	Arguments jsonscan.Value `json:"arguments"`
	Args      jsonscan.Value `json:"args"`
	ToolUseID scalar         `json:"tool_use_id"`
	IsError   scalar         `json:"is_error"`
	Content   jsonscan.Value `json:"content"`

	Path     scalar        `json:"path"`
	Source   maybe[source] `json:"source"`
	ImageURL maybe[source] `json:"image_url"`
	File     maybe[source] `json:"file"`

	// The Responses API has these in the part itself.
	Filename scalar `json:"filename"`
	FileData scalar `json:"file_data"`
	FileURL  scalar `json:"file_url"`
	FileID   scalar `json:"file_id"`
}

// partText is a string, or the object in which the Assistants API keeps one.
type partText string

func (t *partText) UnmarshalJSON(raw []byte) error {
	if jsontext.Value(raw).Kind() == '{' {
		raw = value{raw: raw}.member("value").raw
	}
	return json.Unmarshal(raw, (*string)(t), lenient)
}

func (t *partText) UnmarshalScanned(v jsonscan.Value) error {
	if v.Kind() != '"' {
		return t.UnmarshalJSON(v.Raw())
	}
	*t = partText(v.Text())
	return nil
}

// source is where an image or a file is, in any provider's words.
type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
	URL       string `json:"url"`
	Filename  string `json:"filename"`
	FileData  string `json:"file_data"`
	FileID    string `json:"file_id"`
	Path      string `json:"path"`   // ATIF
	Base64    string `json:"base64"` // VibeLens
}

// UnmarshalJSON takes a bare string for a URL.
func (s *source) UnmarshalJSON(raw []byte) error {
	if jsontext.Value(raw).Kind() == '"' {
		return json.Unmarshal(raw, &s.URL, lenient)
	}
	return json.Unmarshal(raw, (*sourceFields)(s), lenient)
}

// sourceFields is a source without its methods for decoding.
type sourceFields source

func (s *source) UnmarshalScanned(v jsonscan.Value) error {
	if v.Kind() != '{' {
		return s.UnmarshalJSON(v.Raw())
	}
	return v.Decode((*sourceFields)(s))
}

func (c *content) UnmarshalJSON(raw []byte) error { return c.read(raw, false) }

func (c *content) read(raw jsontext.Value, inResult bool) error {
	v, _ := jsonscan.Parse(raw) // It is valid, or else absent.
	return c.readScanned(v, inResult)
}

// readScanned keeps what it does not know as JSON text. Within a result, calls and results are only text too.
func (c *content) readScanned(v jsonscan.Value, inResult bool) error {
	if v.Kind() != '[' {
		return c.readPart(v, inResult)
	}
	isFirst := true
	for item := range v.Elements() {
		if inResult && isFirst && !item.Has("type") { // a JSON result that happens to be a list
			c.blocks = eventlog.Text(compact(v.Raw()))
			return nil
		}
		if err := c.readPart(item, inResult); err != nil {
			return err
		}
		isFirst = false
	}
	return nil
}

// spareParts spares making a part, which is large, for each one that is read.
var spareParts = sync.Pool{New: func() any { return new(part) }}

func (c *content) readPart(v jsonscan.Value, inResult bool) error {
	switch v.Kind() {
	case 0, 'n':
		return nil
	case '"':
		c.add(eventlog.Text(v.Text()))
		return nil
	default:
	}
	p := spareParts.Get().(*part)
	defer func() {
		*p = part{}
		spareParts.Put(p)
	}()
	if v.Kind() == '{' {
		if err := v.Decode(p); err != nil {
			return err
		}
	}
	blocks, known := p.plain(c.skim)
	switch kind := string(p.Type); {
	case known:
		c.anthropic = c.anthropic || strings.HasSuffix(kind, "thinking")
	case !inResult && strings.HasSuffix(kind, "tool_use"):
		c.anthropic = true
		if p.Name == "" {
			return errNamelessCall
		}
		blocks = eventlog.Content{{Call: &eventlog.ToolCall{ProviderID: string(p.ID), Tool: string(p.Name), Args: c.skim.arguments(p)}}}
	case !inResult && strings.HasSuffix(kind, "tool_result"):
		result := &eventlog.ToolResult{Call: string(p.ToolUseID), Outcome: outcomeIf(p.IsError.isSet())}
		if c.skim.keepsResult(result) {
			var inner content
			if err := inner.readScanned(p.Content, true); err != nil {
				return err
			}
			result.Content = inner.blocks
		}
		c.anthropic, blocks = true, eventlog.Content{{Result: result}}
	default:
		c.strange, blocks = true, eventlog.Text(compact(v.Raw()))
		c.untyped = c.untyped || kind == "" && (p.Text.value != nil || v.Has("toolResult"))
	}
	c.add(blocks)
	return nil
}

// add does not copy the first blocks, which are most often the only ones.
func (c *content) add(blocks eventlog.Content) {
	if c.blocks == nil {
		c.blocks = blocks
	} else {
		c.blocks = append(c.blocks, blocks...)
	}
}

// plain converts a part that is neither a call nor a result.
func (p *part) plain(skim *skimmer) (_ eventlog.Content, known bool) {
	switch p.Type {
	case "text", "input_text", "output_text":
		if text := p.Text.value; text != nil {
			return eventlog.Text(string(*text)), true
		}
	case "refusal":
		return eventlog.Text(string(p.Refusal)), true
	case "thinking", "redacted_thinking":
		block := eventlog.Block{Reasoning: &eventlog.Reasoning{Text: string(skim.text(p.Thinking)), Redacted: p.Type != "thinking"}}
		if state := string(cmp.Or(skim.text(p.Signature), skim.text(p.Data))); state != "" {
			block.Opaque = &eventlog.Opaque{Provider: "anthropic", Data: state}
		}
		return eventlog.Content{block}, true
	case "image", "image_url", "document", "file", "audio", "input_image", "input_file", "computer_screenshot":
		switch media, encoded := p.media(); {
		case media == nil:
		case skim != nil:
			return eventlog.Content{{Media: &eventlog.Media{Type: media.Type, Name: media.Name, URL: media.URL}}}, true
		default:
			if !decodeInto(media, encoded) { // A logger may have cut the data short.
				media.Type, media.Data = "text/plain", []byte(encoded)
			}
			return eventlog.Content{{Media: media}}, true
		}
	}
	return nil, false
}

// media returns the file in a part, or nil if it has none. Data that is in base64 is left for the caller to decode.
func (p *part) media() (_ *eventlog.Media, encoded string) {
	var text string
	if p.Path != "" && json.Unmarshal(p.Content.Raw(), &text, lenient) == nil { // Cline's attached file
		return &eventlog.Media{Type: "text/plain", Name: string(p.Path), Data: []byte(text)}, ""
	}
	from := cmp.Or(p.Source.value, p.ImageURL.value, p.File.value,
		source{Filename: string(p.Filename), FileData: string(p.FileData), URL: string(p.FileURL), FileID: string(p.FileID)})
	from.Data = cmp.Or(from.Data, from.Base64)
	media := &eventlog.Media{Type: from.MediaType, Name: from.Filename, URL: cmp.Or(from.URL, from.FileData, from.FileID, from.Path)}
	if header, data, ok := strings.Cut(media.URL, ";base64,"); ok && strings.HasPrefix(header, "data:") {
		media.Type, media.URL, from.Data = strings.Clone(header[len("data:"):]), "", data
	}
	switch {
	case media.URL == "" && from.Data == "":
		return nil, ""
	case from.Type == "text":
		media.Data = []byte(from.Data)
		return media, ""
	}
	return media, from.Data
}

// decodeInto gives a file its data, if any is encoded, and reports whether that is valid base64.
func decodeInto(media *eventlog.Media, encoded string) bool {
	var err error
	if encoded != "" {
		media.Data, err = base64.StdEncoding.DecodeString(encoded)
	}
	return err == nil
}

// argumentsOf takes a string as the model's own JSON text, valid or not, and an object as it is.
// Harnesses differ in what they call the field.
func argumentsOf(fields ...jsontext.Value) string {
	for _, raw := range fields {
		var text string
		if raw.Kind() == '{' || len(raw) > 0 && json.Unmarshal(raw, &text, lenient) != nil { // An error is slow to make.
			return compact(raw)
		} else if text != "" {
			return text
		}
	}
	return "{}"
}

// textOf is empty for a value that is not a string.
func textOf(raw jsontext.Value) (text string) {
	_ = json.Unmarshal(raw, &text, lenient)
	return text
}

func outcomeIf(failed bool) eventlog.Outcome {
	if failed {
		return eventlog.OutcomeError
	}
	return eventlog.OutcomeOK
}
