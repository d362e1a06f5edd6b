package control

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/wire/history"
	"github.com/agentlog/agentlog/runtime"
)

// The bounds on one message.
const (
	maxFiles     = 10
	maxMediaSize = 10 << 20 // of all its files, once they are decoded
	maxFileName  = 255
	maxFileURL   = 8 << 10
	// maxBodyWithMedia has room for the files in base64, beside a body of the usual size.
	maxBodyWithMedia = maxBody + 14<<20
	// maxChatText is far more than a person types. It bounds what one message of an end user can cost.
	maxChatText = 64 << 10
)

type message struct {
	Text  string `json:"text"`
	Media []file `json:"media"`
}

type file struct {
	Type string `json:"type"`
	Name string `json:"name"`
	Data string `json:"data"` // base64
	URL  string `json:"url"`
}

// hasMedia is a body that is or embeds a message.
type hasMedia interface{ files() []file }

func (m message) files() []file { return m.Media }

func bodyLimit(body any) int64 {
	if _, ok := body.(hasMedia); ok {
		return maxBodyWithMedia
	}
	return maxBody
}

// encodedMedia is how many bytes of a body are the data of its files.
func encodedMedia(body any) (size int) {
	if m, ok := body.(hasMedia); ok {
		for _, f := range m.files() {
			size += len(f.Data)
		}
	}
	return size
}

// check refuses a message that this caller may not send, or that a model could not be shown. It returns the option that
// adds the message's files.
func (m message) check(caller Grant) (runtime.SendOption, error) {
	switch {
	case strings.TrimSpace(m.Text) == "" && len(m.Media) == 0:
		return nil, refusal(codeInvalid, "the message needs a text, or media")
	case caller.Access == Chat && len(m.Text) > maxChatText:
		return nil, refusal(codeTooLarge, "the text is longer than %d KiB", maxChatText>>10)
	case len(m.Media) > maxFiles:
		return nil, refusal(codeTooLarge, "a message may have %d files, not %d", maxFiles, len(m.Media))
	}
	var options []runtime.SendOption
	size := 0
	for i, f := range m.Media {
		media, err := f.decode(caller)
		if err != nil {
			return nil, refusal(codeInvalid, "media[%d]: %v", i, err)
		}
		if size += len(media.Data); size > maxMediaSize {
			return nil, refusal(codeTooLarge, "the files of a message may have %d MiB in all", maxMediaSize>>20)
		}
		options = append(options, runtime.WithMedia(media))
	}
	return allOf(options...), nil
}

// allOf joins options into one.
func allOf[Option ~func(*Message), Message any](options ...Option) Option {
	return func(m *Message) {
		for _, option := range options {
			option(m)
		}
	}
}

func (f file) decode(caller Grant) (eventlog.Media, error) {
	declared, _, _ := strings.Cut(strings.ToLower(f.Type), ";")
	declared = strings.TrimSpace(declared)
	switch {
	case len(f.Name) > maxFileName || strings.ContainsFunc(f.Name, unicode.IsControl):
		return eventlog.Media{}, fmt.Errorf("a name has up to %d bytes, and no control character", maxFileName)
	case (f.Data == "") == (f.URL == ""):
		return eventlog.Media{}, errors.New("a file needs either its data or a url")
	case f.URL != "":
		return eventlog.Media{Type: declared, Name: f.Name, URL: f.URL}, checkLink(f.URL, declared, caller)
	case strings.HasPrefix(f.Data, "data:"):
		return eventlog.Media{}, errors.New("the data is a data URL; send only what follows its comma")
	}
	data, err := base64.StdEncoding.DecodeString(f.Data)
	if err != nil || len(data) == 0 {
		return eventlog.Media{}, errors.New("the data is not standard base64, with padding")
	}
	actual, err := history.TypeOf(data)
	if err == nil && history.IsMediaType(declared) && declared != actual {
		err = fmt.Errorf("its type is given as %s, but its data is %s", declared, actual)
	}
	return eventlog.Media{Type: actual, Name: f.Name, Data: data}, err
}

// checkLink keeps links from end users, since the model's server fetches them, and it may be inside the service's
// network.
func checkLink(link, declared string, caller Grant) error {
	switch u, err := url.Parse(link); {
	case caller.Access < Steer:
		return errors.New("send the file's data, not a url")
	case err != nil || len(link) > maxFileURL || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return fmt.Errorf("a url is http or https, and has up to %d KiB", maxFileURL>>10)
	case declared != "" && !history.IsMediaType(declared):
		return fmt.Errorf("a url is for a PNG, JPEG, GIF, WebP or PDF, not %.80q", declared)
	}
	return nil
}
