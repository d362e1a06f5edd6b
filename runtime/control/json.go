package control

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/sorting"
)

const (
	maxBody = 4 << 20
	// clientTimeout is how long a client may take to send a body, or to read what is written to it.
	clientTimeout = 30 * time.Second
)

// asText keeps a session's text from passing for markup, even where a client puts the JSON in a page as it is.
var asText = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true))

func reply[Document any](x *exchange, status int, document Document) error {
	text, err := json.Marshal(document, asText)
	if err != nil {
		return err
	}
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	_ = x.write(append(text, '\n')) // the client has gone
	return nil
}

// write gives up on a client that has stalled, if the server lets it.
func (x *exchange) write(text []byte) error {
	const chunkSize = 256 << 10
	out := http.NewResponseController(x.w)
	for chunk := range slices.Chunk(text, chunkSize) {
		_ = out.SetWriteDeadline(time.Now().Add(clientTimeout))
		if _, err := x.w.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

// withBody wraps a route's handler, and decodes the request's body for it. An empty body counts as {}, and a field that
// Body lacks is an error.
func withBody[Body any](serve func(*exchange, Body) error) func(*exchange) error {
	return func(x *exchange) error {
		if err := checkQuery(x.URL); err != nil { // an option in the query would be ignored
			return err
		}
		in := http.NewResponseController(x.w)
		_ = in.SetReadDeadline(time.Now().Add(clientTimeout))
		var body Body
		text, err := io.ReadAll(http.MaxBytesReader(x.w, x.Body, bodyLimit(&body)))
		if errors.As(err, new(*http.MaxBytesError)) {
			return err
		} else if err != nil {
			return refusal(codeInvalid, "the body cannot be read: %v", err)
		}
		_ = in.SetReadDeadline(time.Time{})
		if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))); len(text) > 0 {
			if err := json.Unmarshal(text, &body, json.RejectUnknownMembers(true)); err != nil {
				return bodyError(err)
			}
		}
		if len(text)-encodedMedia(&body) > maxBody {
			return &http.MaxBytesError{Limit: maxBody}
		}
		return serve(x, body)
	}
}

// bodyError words a decoder's error without Go's types.
func bodyError(err error) error {
	misfit, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return refusal(codeInvalid, "the body is not JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	case errors.Is(err, json.ErrUnknownName):
		return refusal(codeInvalid, "this route has no use for the field %.80q", misfit.JSONPointer.LastToken())
	case misfit.JSONPointer == "":
		return refusal(codeInvalid, "the body must be a JSON object")
	}
	return refusal(codeInvalid, "the value at %.200q is of the wrong type", misfit.JSONPointer)
}

// checkQuery refuses what it does not know, since a filter that is mistyped would seem to match everything.
func checkQuery(u *url.URL, known ...string) error {
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return refusal(codeInvalid, "the query cannot be read: %v", err)
	}
	for _, name := range sorting.Keys(query) {
		if !slices.Contains(known, name) {
			return refusal(codeInvalid, "this route has no use for the parameter %.80q", name)
		}
	}
	return nil
}

func numberIn(name, text string, least, most uint64) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, refusal(codeInvalid, "%s: want a number from %d to %d, not %.40q", name, least, most, text)
	}
	return n, nil
}
