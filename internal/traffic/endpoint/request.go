// Package endpoint has what the recorder and playback need in order to stand in for a model API: reading a program's
// HTTP request, answering with an error in the API's own shape, and a listener that only local programs can use.
package endpoint

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/provider"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/wire"
)

const (
	// HeaderPrefix begins the name of every header that is meant for agentlog, and not for the provider.
	HeaderPrefix = "Agentlog-"
	// SessionHeader names the conversation that a request belongs to.
	SessionHeader = HeaderPrefix + "Session"
	// LabelsHeader has KEY=VALUE pairs with commas between them. A key or a value may be percent-encoded.
	LabelsHeader = HeaderPrefix + "Labels"

	// MaxBody bounds the body of a request, before and after it is decompressed. The providers accept less.
	MaxBody = 128 << 20
)

// sessionHeaders are ours, Claude Code's, and Codex's in its two spellings.
var sessionHeaders = []string{SessionHeader, "X-Claude-Code-Session-Id", "Session-Id", "Session_id"}

// ErrNotForModel means that a request has the path of a model API, but asks for something else, as one that adds a
// message to a thread does.
var ErrNotForModel = errors.New("the request is not for a model")

// APIOf returns the API in which a request asks for a reply, or "" for any other request.
func APIOf(r *http.Request) traffic.API {
	if r.Method != http.MethodPost {
		return ""
	}
	return apiAt(r.URL.Path)
}

// apiAt goes by the end of a path, because gateways put the APIs under paths of their own.
func apiAt(path string) traffic.API {
	switch path = strings.TrimRight(path, "/"); {
	case strings.HasSuffix(path, "/messages"):
		return traffic.Messages
	case strings.HasSuffix(path, "/responses"):
		return traffic.Responses
	case strings.HasSuffix(path, "/chat/completions"):
		return traffic.Chat
	}
	return ""
}

// Read consumes the body of a request for which [APIOf] names an API, and returns what the request asks.
func Read(r *http.Request) (traffic.Request, error) {
	sent, err := ReadBody(r)
	if err != nil {
		return traffic.Request{}, err
	}
	return Parse(r, sent, time.Now())
}

// ReadBody returns a request's body as it was sent. It stops one byte after [MaxBody], which [Parse] then refuses.
func ReadBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	const trustedLength = 4 << 20
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), trustedLength)+bytes.MinRead))
	_, err := body.ReadFrom(io.LimitReader(r.Body, MaxBody+1))
	return body.Bytes(), err
}

// Parse is like [Read], for a body that has been read already.
func Parse(r *http.Request, sent []byte, at time.Time) (traffic.Request, error) {
	body, err := Decompress(r.Header, sent, MaxBody)
	if err != nil {
		return traffic.Request{}, fmt.Errorf("cannot read the request: %w", err)
	}
	asks, err := wire.Decode[struct {
		Model    present `json:"model"`
		Messages present `json:"messages"`
		Input    present `json:"input"`
		Prompt   present `json:"prompt"`
	}](body)
	switch {
	case err != nil:
		return traffic.Request{}, errors.New("the body of the request is not a JSON object")
	case !bool(asks.Model || asks.Messages || asks.Input || asks.Prompt):
		return traffic.Request{}, ErrNotForModel
	}
	request := traffic.Request{API: APIOf(r), Body: body, Labels: labelsOf(r.Header), At: eventlog.At(at)}
	request.Session = SessionIn(r.Header)
	request.Subagent, request.Parent = subagentIn(r.Header)
	speaks := provider.OpenAI
	if request.API == traffic.Messages {
		speaks = provider.Anthropic
	}
	request.Provider = provider.Describe(r.URL, speaks)
	return request, nil
}

// SessionIn returns the name that a request's headers give its conversation, or "".
func SessionIn(header http.Header) (session string) {
	for _, name := range sessionHeaders {
		session = cmp.Or(session, strings.ToValidUTF8(header.Get(name), "\uFFFD"))
	}
	return session
}

// subagentIn returns the name that Claude Code or Codex gives the subagent that asks, and that of the subagent which
// started it. Codex's main agent is a thread too, which has the id of the session.
func subagentIn(header http.Header) (subagent, parent string) {
	unlessMain := func(name string) string {
		if thread := header.Get(name); thread != header.Get("Session-Id") {
			return strings.ToValidUTF8(thread, "\uFFFD")
		}
		return ""
	}
	return cmp.Or(unlessMain("X-Claude-Code-Agent-Id"), unlessMain("Thread-Id")), unlessMain("X-Codex-Parent-Thread-Id")
}

// present decodes any value as true, without copying it.
type present bool

func (p *present) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*p = true
	return decoder.SkipValue()
}

// labelsOf reads the labels header. A word without a value is a label with an empty one.
func labelsOf(header http.Header) (labels map[string]string) {
	for pair := range strings.SplitSeq(strings.Join(header.Values(LabelsHeader), ","), ",") {
		key, value, _ := strings.Cut(pair, "=")
		if key = unescape(key); key == "" {
			continue
		}
		if labels == nil {
			labels = map[string]string{}
		}
		labels[key] = unescape(value)
	}
	return labels
}

// unescape undoes percent-encoding. A text such as "50%" is not encoded, and stays as it is.
func unescape(text string) string {
	text = strings.TrimSpace(text)
	if plain, err := url.PathUnescape(text); err == nil {
		text = plain
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
