package chatmsg

import (
	"cmp"
	"encoding/base64"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/loose"
)

// Content is a message's text or list of parts, in OpenAI's or Anthropic's form.
type Content struct {
	Blocks eventlog.Content // a result block has the provider's call id
	// IsAnthropic is set by a part that only Anthropic's form has. HasUnknown is set by a part of an unknown type.
	IsAnthropic, HasUnknown bool
	untyped                 bool // a text or a result is in a part with no type, as in Bedrock's form

	Skim *Skimmer
}

// Part is one element of a message's content. It has the fields of every type of part.
type Part struct {
	Type      loose.Scalar           `json:"type"`
	Text      loose.Maybe[*partText] `json:"text"`
	Refusal   loose.Scalar           `json:"refusal"`
	Thinking  jsonscan.Value         `json:"thinking"`
	Signature jsonscan.Value         `json:"signature"`
	Data      jsonscan.Value         `json:"data"`

	ID        loose.Scalar   `json:"id"`
	Name      loose.Scalar   `json:"name"`
	Input     jsonscan.Value `json:"input"`
	Arguments jsonscan.Value `json:"arguments"`
	Args      jsonscan.Value `json:"args"`
	ToolUseID loose.Scalar   `json:"tool_use_id"`
	IsError   loose.Scalar   `json:"is_error"`
	Content   jsonscan.Value `json:"content"`

	Path     loose.Scalar             `json:"path"`
	Source   loose.Maybe[MediaSource] `json:"source"`
	ImageURL loose.Maybe[MediaSource] `json:"image_url"`
	File     loose.Maybe[MediaSource] `json:"file"`

	// The Responses API has these in the part itself.
	Filename loose.Scalar `json:"filename"`
	FileData loose.Scalar `json:"file_data"`
	FileURL  loose.Scalar `json:"file_url"`
	FileID   loose.Scalar `json:"file_id"`
}

// partText is a string, or the object in which the Assistants API keeps one.
type partText string

func (t *partText) UnmarshalJSON(raw []byte) error {
	if jsontext.Value(raw).Kind() == '{' {
		raw = jsonfile.Value{Raw: raw}.Member("value").Raw
	}
	return json.Unmarshal(raw, (*string)(t), loose.Lenient)
}

func (t *partText) UnmarshalScanned(v jsonscan.Value) error {
	if v.Kind() != '"' {
		return t.UnmarshalJSON(v.Raw())
	}
	*t = partText(v.Text())
	return nil
}

// MediaSource says where an image or a file is. It has every provider's fields for that.
type MediaSource struct {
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
func (s *MediaSource) UnmarshalJSON(raw []byte) error {
	if jsontext.Value(raw).Kind() == '"' {
		return json.Unmarshal(raw, &s.URL, loose.Lenient)
	}
	return json.Unmarshal(raw, (*plainSource)(s), loose.Lenient)
}

// plainSource is a MediaSource without its methods for decoding.
type plainSource MediaSource

func (s *MediaSource) UnmarshalScanned(v jsonscan.Value) error {
	if v.Kind() != '{' {
		return s.UnmarshalJSON(v.Raw())
	}
	return v.Decode((*plainSource)(s))
}

func (c *Content) UnmarshalJSON(raw []byte) error { return c.Read(raw, false) }

// Read appends the blocks of a JSON value, which must be valid or absent. inResult says that the value is a tool's
// result.
func (c *Content) Read(raw jsontext.Value, inResult bool) error {
	v, _ := jsonscan.Parse(raw) // It is valid, or else absent.
	return c.readScanned(v, inResult)
}

// readScanned keeps a part that it does not know as JSON text. Inside a result, it keeps calls and results as text too.
func (c *Content) readScanned(v jsonscan.Value, inResult bool) error {
	if v.Kind() != '[' {
		return c.readPart(v, inResult)
	}
	isFirst := true
	for item := range v.Elements() {
		if inResult && isFirst && !item.Has("type") { // a JSON result that happens to be a list
			c.Blocks = eventlog.Text(loose.Compact(v.Raw()))
			return nil
		}
		if err := c.readPart(item, inResult); err != nil {
			return err
		}
		isFirst = false
	}
	return nil
}

// partPool avoids allocating a Part, which is large, for each one that is read.
var partPool = sync.Pool{New: func() any { return new(Part) }}

func (c *Content) readPart(v jsonscan.Value, inResult bool) error {
	switch v.Kind() {
	case 0, 'n':
		return nil
	case '"':
		c.add(eventlog.Text(v.Text()))
		return nil
	default:
	}
	p := partPool.Get().(*Part)
	defer func() {
		*p = Part{}
		partPool.Put(p)
	}()
	if v.Kind() == '{' {
		if err := v.Decode(p); err != nil {
			return err
		}
	}
	blocks, known := p.plain(c.Skim)
	switch kind := string(p.Type); {
	case known:
		c.IsAnthropic = c.IsAnthropic || strings.HasSuffix(kind, "thinking")
	case !inResult && strings.HasSuffix(kind, "tool_use"):
		c.IsAnthropic = true
		if p.Name == "" {
			return ErrUnnamedCall
		}
		blocks = eventlog.Content{{Call: &eventlog.ToolCall{ProviderID: string(p.ID), Tool: string(p.Name), Args: c.Skim.arguments(p)}}}
	case !inResult && strings.HasSuffix(kind, "tool_result"):
		result := &eventlog.ToolResult{Call: string(p.ToolUseID), Outcome: clients.OutcomeIf(p.IsError.IsSet())}
		if c.Skim.keepsResult(result) {
			var inner Content
			if err := inner.readScanned(p.Content, true); err != nil {
				return err
			}
			result.Content = inner.Blocks
		}
		c.IsAnthropic, blocks = true, eventlog.Content{{Result: result}}
	default:
		c.HasUnknown, blocks = true, eventlog.Text(loose.Compact(v.Raw()))
		c.untyped = c.untyped || kind == "" && (p.Text.Value != nil || v.Has("toolResult"))
	}
	c.add(blocks)
	return nil
}

// add appends blocks. It does not copy the first ones, which are usually the only ones.
func (c *Content) add(blocks eventlog.Content) {
	if c.Blocks == nil {
		c.Blocks = blocks
	} else {
		c.Blocks = append(c.Blocks, blocks...)
	}
}

// plain converts a part that is neither a call nor a result.
func (p *Part) plain(skim *Skimmer) (_ eventlog.Content, known bool) {
	switch p.Type {
	case "text", "input_text", "output_text":
		if text := p.Text.Value; text != nil {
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
		switch media, encoded := p.Media(); {
		case media == nil:
		case skim != nil:
			return eventlog.Content{{Media: &eventlog.Media{Type: media.Type, Name: media.Name, URL: media.URL}}}, true
		default:
			if !DecodeInto(media, encoded) { // A logger may have cut the data short.
				media.Type, media.Data = "text/plain", []byte(encoded)
			}
			return eventlog.Content{{Media: media}}, true
		}
	}
	return nil, false
}

// Media returns the file in a part, or nil if it has none. Data that is in base64 is left for the caller to decode.
func (p *Part) Media() (_ *eventlog.Media, encoded string) {
	var text string
	if p.Path != "" && json.Unmarshal(p.Content.Raw(), &text, loose.Lenient) == nil { // Cline's attached file
		return &eventlog.Media{Type: "text/plain", Name: string(p.Path), Data: []byte(text)}, ""
	}
	from := cmp.Or(p.Source.Value, p.ImageURL.Value, p.File.Value,
		MediaSource{Filename: string(p.Filename), FileData: string(p.FileData), URL: string(p.FileURL), FileID: string(p.FileID)})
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

// DecodeInto sets a file's data from base64, if there is any, and reports whether that was valid.
func DecodeInto(media *eventlog.Media, encoded string) bool {
	var err error
	if encoded != "" {
		media.Data, err = base64.StdEncoding.DecodeString(encoded)
	}
	return err == nil
}

// ArgumentsOf returns a call's arguments from the first of the fields that is set, since harnesses name the field
// differently. A string is taken as the model's own JSON text, valid or not.
func ArgumentsOf(fields ...jsontext.Value) string {
	for _, raw := range fields {
		var text string
		if raw.Kind() == '{' || len(raw) > 0 && json.Unmarshal(raw, &text, loose.Lenient) != nil { // An error is slow to make.
			return loose.Compact(raw)
		} else if text != "" {
			return text
		}
	}
	return "{}"
}

// AsContext converts content so that it can be kept as context. It keeps text and media, turns calls and results into
// text, and drops reasoning.
func AsContext(content eventlog.Content) (told eventlog.Content) {
	for _, b := range content {
		switch {
		case b.Call != nil:
			told = append(told, eventlog.Text(b.Call.Tool+" "+b.Call.Args)...)
		case b.Result != nil:
			told = append(told, b.Result.Content...)
		case b.Reasoning == nil:
			told = append(told, b)
		}
	}
	return told
}

// PlainContent is content that holds only text and media, and never a call or a result.
type PlainContent struct{ Content }

func (t *PlainContent) UnmarshalJSON(raw []byte) error { return t.Read(raw, true) }
