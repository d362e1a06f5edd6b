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
	"github.com/agentlog/agentlog/runtime/internal/media"
)

// PDF is the type of the only media in a shaped request that are not images.
const PDF = "application/pdf"

var viewable = []string{"image/png", "image/jpeg", "image/gif", "image/webp", PDF}

// plain keeps the text and the media of blocks, in forms that every API takes.
func plain(blocks ...eventlog.Block) (content eventlog.Content) {
	for _, b := range blocks {
		switch {
		case b.Media != nil:
			content = append(content, shapeMedia(*b.Media))
		case !blank(b.Text):
			content = append(content, eventlog.Block{Text: b.Text})
		}
	}
	return content
}

func shapeMedia(m eventlog.Media) eventlog.Block {
	declared, _, _ := strings.Cut(strings.ToLower(m.Type), ";")
	m.Type = declared
	if len(m.Data) == 0 {
		return shapeLink(m)
	}
	switch kind, err := sniff(m.Data); {
	case kind != "" && err == nil:
		m.Type, m.URL = kind, ""
		return eventlog.Block{Media: &m}
	case kind != "":
		return omittedFor(&m, err.Error())
	case utf8.Valid(m.Data) && !bytes.Contains(m.Data, []byte{0}):
		return eventlog.Block{Text: fmt.Sprintf("<file name=%q>\n%s\n</file>", m.Name, m.Data)}
	}
	return Omitted(&m)
}

// sniff goes by the bytes, since APIs reject a file that is not what it is said to be.
// It returns no type unless they start as an image or a PDF does, and an error for a PDF that is not whole.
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

// shapeLink takes a link of no type for an image, unless it ends in .pdf.
func shapeLink(m eventlog.Media) eventlog.Block {
	link, err := url.Parse(m.URL)
	if err != nil || link.Scheme != "http" && link.Scheme != "https" || m.Type != "" && !slices.Contains(viewable, m.Type) {
		return Omitted(&m)
	}
	if m.Type == "" && strings.EqualFold(path.Ext(link.Path), ".pdf") {
		m.Type = PDF
	}
	return eventlog.Block{Media: &m}
}

// Omitted is the text that stands for media which an API cannot take.
func Omitted(m *eventlog.Media) eventlog.Block {
	about := strings.Fields(fmt.Sprintf("%s %s %.500s", m.Name, m.Type, m.URL))
	return eventlog.Block{Text: fmt.Sprintf("[attachment not shown: %s]", cmp.Or(strings.Join(about, " "), "unknown type"))}
}

func omittedFor(m *eventlog.Media, why string) eventlog.Block {
	return eventlog.Block{Text: fmt.Sprintf("%s (%s)", Omitted(m).Text, why)}
}

// URL is the link to media, or else a data URL of their bytes.
func URL(m *eventlog.Media) string {
	if m.URL != "" {
		return m.URL
	}
	return "data:" + m.Type + ";base64," + base64.StdEncoding.EncodeToString(m.Data)
}
