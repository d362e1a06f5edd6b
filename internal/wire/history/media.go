package history

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/media"
)

// PDF is the type of the only media in a shaped request that are not images.
const PDF = "application/pdf"

var mediaTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp", PDF}

// plain keeps only the text and the media of blocks, in forms that every API takes.
func (s *shaper) plain(blocks ...eventlog.Block) (content eventlog.Content) {
	for _, b := range blocks {
		switch {
		case b.Media != nil:
			content = append(content, s.shapeMedia(b.Media))
		case !blank(b.Text):
			content = append(content, eventlog.Block{Text: b.Text})
		}
	}
	return content
}

func (s *shaper) shapeMedia(m *eventlog.Media) eventlog.Block {
	declared, _, _ := strings.Cut(strings.ToLower(m.Type), ";")
	m.Type = declared
	if len(m.Data) == 0 {
		return s.shapeLink(m)
	}
	switch kind, err := sniff(m.Data); {
	case kind != "" && err == nil:
		m.Type, m.URL = kind, ""
		return eventlog.Block{Media: m}
	case kind != "":
		return s.files.omit(m, err.Error())
	case isText(m.Data):
		return eventlog.Block{Text: fmt.Sprintf("<file name=%q>\n%s\n</file>", m.Name, m.Data)}
	}
	return s.files.omitUnusable(m)
}

func isText(data []byte) bool { return utf8.Valid(data) && !bytes.Contains(data, []byte{0}) }

// PlainText is the type of a file that a model is shown as text.
const PlainText = "text/plain"

// TypeOf returns the type under which a model would be shown a file, or why it would not be.
func TypeOf(data []byte) (string, error) {
	switch kind, err := sniff(data); {
	case kind != "":
		return kind, err
	case isText(data):
		return PlainText, nil
	}
	return "", errors.New("it is not a PNG, JPEG, GIF, WebP, PDF or UTF-8 text")
}

// IsMediaType reports whether a type is that of an image or a PDF that a model can be shown.
func IsMediaType(mediaType string) bool { return slices.Contains(mediaTypes, mediaType) }

// sniff returns the type of an image or a PDF, or "" for any other data. It looks at the bytes, because APIs reject a
// file whose declared type is wrong. It also returns an error for a PDF that is truncated.
func sniff(data []byte) (kind string, err error) {
	if kind := media.ImageType(data); kind != "" {
		return kind, nil
	}
	switch {
	case !bytes.HasPrefix(data, []byte("%PDF-")):
		return "", nil
	case !bytes.Contains(data, []byte("%%EOF")):
		return PDF, errors.New("the PDF is cut short")
	}
	return PDF, nil
}

// shapeLink shapes media that is given by URL. A link with no type is assumed to be an image, unless it ends in .pdf.
func (s *shaper) shapeLink(m *eventlog.Media) eventlog.Block {
	link, err := url.Parse(m.URL)
	if err != nil || link.Scheme != "http" && link.Scheme != "https" || m.Type != "" && !slices.Contains(mediaTypes, m.Type) {
		return s.files.omitUnusable(m)
	}
	if m.Type == "" && strings.EqualFold(path.Ext(link.Path), ".pdf") {
		m.Type = PDF
	}
	if m.Type == PDF && s.NoPDFLinks {
		return s.files.omitUnusable(m)
	}
	return eventlog.Block{Media: m}
}

// note returns the text that replaces a file that is left out.
func note(m *eventlog.Media) string {
	about := strings.Fields(fmt.Sprintf("%s %s %.500s", m.Name, m.Type, m.URL))
	return fmt.Sprintf("[attachment not shown: %s]", cmp.Or(strings.Join(about, " "), "unknown type"))
}

// URL returns the link to a file, or else a data URL with its bytes.
func URL(m *eventlog.Media) string {
	if m.URL != "" {
		return m.URL
	}
	return "data:" + m.Type + ";base64," + base64.StdEncoding.EncodeToString(m.Data)
}
