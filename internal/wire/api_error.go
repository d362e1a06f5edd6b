package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/spelling"
)

// APIError is an error in a provider's own words: the body of an HTTP error, or an error event inside a stream.
type APIError struct {
	// Status and Header are those of the response. The status of an error inside a stream is below 300.
	Status int
	Header http.Header
	// Advice tells the user what to do, and is added to the message.
	Advice string

	requestID string
	message   string
	names     []string // the error's type and codes, in lower case
	details   []byte   // raw JSON, in which some providers say how long to wait
}

// errorFields has the fields of every known form of error. Providers nest them at different depths.
type errorFields struct {
	Error     jsontext.Value `json:"error"`
	Type      Verbatim       `json:"type"`
	Code      Verbatim       `json:"code"`
	ErrorCode Verbatim       `json:"error_code"`
	Details   jsontext.Value `json:"details"`
	Message   Verbatim       `json:"message"`
	Detail    Verbatim       `json:"detail"`
	RequestID Verbatim       `json:"request_id"`
	Metadata  jsontext.Value `json:"metadata"`
	Raw       Verbatim       `json:"raw"` // in OpenRouter's metadata: the upstream provider's error
}

// parseErrorFields returns the fields that it can read, and none if data is not an object.
func parseErrorFields(data []byte) (p errorFields) {
	_ = json.Unmarshal(data, &p, lenient, json.MatchCaseInsensitiveNames(true))
	return p
}

// ParseError reads the error that a provider describes in body. A body of no known form becomes the message as it is.
// The caller sets Status and Header.
func ParseError(body []byte) *APIError {
	outer := parseErrorFields(bytes.TrimPrefix(bytes.TrimSpace(body), []byte("["))) // Gemini wraps its error in an array
	inner := outer
	switch outer.Error.Kind() {
	case '{':
		inner = parseErrorFields(outer.Error)
	case '"':
		var text Verbatim
		_ = text.UnmarshalJSON(outer.Error)
		inner.Message = cmp.Or(inner.Message, text)
	}
	e := &APIError{requestID: string(outer.RequestID), message: string(cmp.Or(inner.Message, outer.Detail, Verbatim(body)))}
	e.details = inner.Details
	if raw := parseErrorFields(inner.Metadata).Raw; raw != "" {
		e.message += ": " + string(raw)
	}
	for _, name := range []Verbatim{inner.Type, inner.Code, inner.ErrorCode, parseErrorFields(inner.Details).ErrorCode} {
		e.names = append(e.names, strings.ToLower(string(name)))
	}
	return e
}

func (e *APIError) Error() string {
	status := fmt.Sprintf("HTTP %d", e.Status)
	if e.Status < http.StatusMultipleChoices {
		status += ", then an error"
	}
	message := cmp.Or(strings.TrimSpace(e.message), http.StatusText(e.Status), "no message")
	text := describe(status+": "+message, cmp.Or(requestID(e.Header), e.requestID))
	if e.Advice != "" {
		text = strings.TrimSuffix(text, ".") + ". " + e.Advice
	}
	return text
}

// Mask replaces secrets in the message. It must be called before Error, whose shortening could leave half of a secret.
func (e *APIError) Mask(secrets []string) {
	e.message = spelling.New(secrets...).Replace(e.message, eventlog.Masked)
}
