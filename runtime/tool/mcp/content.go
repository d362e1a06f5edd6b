package mcp

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/canonical"
	"github.com/agentlog/agentlog/internal/media"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/tool/internal/clip"
)

// What one result may show.
const (
	maxText  = 128 << 10
	maxMedia = 16
)

type toolResult struct {
	Type       string         `json:"resultType"`
	Content    []resultBlock  `json:"content"`
	Structured jsontext.Value `json:"structuredContent"`
	IsError    bool           `json:"isError"`
}

// resultBlock is a block of any kind, or the resource inside one.
type resultBlock struct {
	Type        string       `json:"type"`
	Text        string       `json:"text"`
	MIMEType    string       `json:"mimeType"`
	Data        string       `json:"data"`
	Blob        string       `json:"blob"`
	URI         string       `json:"uri"`
	Name        string       `json:"name"`
	Description string       `json:"description"`
	Resource    *resultBlock `json:"resource"`
}

func (s Server) contentOf(answer []byte) (eventlog.Content, error) {
	var result toolResult
	if err := json.Unmarshal(answer, &result, lenient); err != nil {
		return nil, fmt.Errorf("the answer cannot be read, so %w: %w", runtime.ErrInDoubt, err)
	}
	switch result.Type {
	case "", "complete":
	case "input_required":
		return nil, errors.New("the tool did not finish: it asks for more input, which this client cannot give")
	default:
		return nil, fmt.Errorf("the answer is of the unknown type %.40q, so %w", result.Type, runtime.ErrInDoubt)
	}
	var content eventlog.Content
	for _, block := range result.Content {
		content = append(content, block.content()...)
	}
	if result.structuredSaysMore() {
		content = append(content, eventlog.Text(string(result.Structured))...)
	}
	if result.IsError {
		return nil, errors.New(cmp.Or(content.Text(), "the tool failed, and did not say why"))
	}
	if len(content) == 0 {
		return note("The tool succeeded, with no output."), nil
	}
	return s.bound(content), nil
}

// structuredSaysMore reports whether a result's structured content adds anything. Usually it only repeats the blocks.
func (r toolResult) structuredSaysMore() bool {
	if len(r.Structured) == 0 || r.Structured.Kind() == 'n' {
		return false
	}
	var wrapper node
	if len(r.Content) > 0 && json.Unmarshal(r.Structured, &wrapper, lenient) == nil && len(wrapper) == 1 {
		if wrapper["result"] != nil || wrapper["content"] != nil {
			return false
		}
	}
	structured := canonical.JSON(string(r.Structured), lenient)
	return !slices.ContainsFunc(r.Content, func(b resultBlock) bool { return canonical.JSON(b.Text, lenient) == structured })
}

func (b resultBlock) content() eventlog.Content {
	switch {
	case b.Type == "text":
		return eventlog.Text(b.Text)
	case b.Type == "image" || b.Type == "audio":
		return attachment(b.MIMEType, "", b.Data)
	case b.Type == "resource_link": // as text, since a provider would fetch the URL of a media block
		return note("%s", strings.Join(strings.Fields("Link to "+b.URI+" "+b.Name+" "+b.Description), " "))
	case b.Type == "resource" && b.Resource != nil:
		content := append(note("Resource %s", b.Resource.URI), eventlog.Text(b.Resource.Text)...)
		if b.Resource.Blob != "" {
			content = append(content, attachment(b.Resource.MIMEType, b.Resource.URI, b.Resource.Blob)...)
		}
		return content
	}
	return note("A block of the kind %.40q is left out.", b.Type)
}

func attachment(mime, name, encoded string) eventlog.Content {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	isText := strings.HasPrefix(mime, "text/") || strings.HasSuffix(mime, "json") || strings.HasSuffix(mime, "xml")
	switch {
	case err != nil:
	case isText && utf8.Valid(data):
		return eventlog.Text(string(data))
	case strings.HasPrefix(mime, "image/") || media.ImageType(data) != "":
		_, err = media.FitImage(data)
		mime = cmp.Or(media.ImageType(data), mime) // providers refuse an image that is not of the type it claims
	}
	if err != nil {
		return note("Content of the type %.40q is left out: %v.", mime, err)
	}
	return eventlog.Content{{Media: &eventlog.Media{Type: cmp.Or(mime, "application/octet-stream"), Name: name, Data: data}}}
}

func note(format string, args ...any) eventlog.Content {
	return eventlog.Text(clip.Note("", format, args...))
}

// bound limits the size of a result. A result that fits is unchanged. A larger one becomes its text, shortened,
// followed by its first media.
func (s Server) bound(content eventlog.Content) eventlog.Content {
	const maxBlocks = 100
	text := content.Text()
	files := slices.DeleteFunc(slices.Clone(content), func(b eventlog.Block) bool { return b.Media == nil })
	if len(text) <= maxText && len(files) <= maxMedia && len(content) <= maxBlocks {
		return content
	}
	text = s.shorten(text)
	if len(files) > maxMedia {
		text = clip.Note(text, "Only the first %d of %d images and files are shown.", maxMedia, len(files))
		files = files[:maxMedia]
	}
	return append(eventlog.Text(text), files...)
}

func (s Server) shorten(text string) string {
	buffer := clip.Buffer{Limit: maxText, Secrets: s.private()}
	_, _ = buffer.Write([]byte(text))
	return buffer.Text("To see them, ask the tool for less at a time.")
}
