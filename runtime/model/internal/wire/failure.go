package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/overflow"
	"github.com/agentlog/agentlog/internal/spelling"
	"github.com/agentlog/agentlog/runtime"
)

const maxMessage = 1000 // in characters

// failure is an error in a provider's words: the body of an HTTP error, or an event inside a stream.
type failure struct {
	status  int
	header  http.Header
	id      string
	message string
	names   []string // its type and codes, in lower case
	advice  string   // our own words, on what to do
	details []byte   // as they came, since only some providers give a wait there
}

// Failure is the error that a provider describes in body.
func Failure(body []byte) error { return parseFailure(body) }

// problem has the fields of every known form of error, at whichever depth.
type problem struct {
	Error     jsontext.Value `json:"error"`
	Type      Verbatim       `json:"type"`
	Code      Verbatim       `json:"code"`
	ErrorCode Verbatim       `json:"error_code"`
	Details   jsontext.Value `json:"details"`
	Message   Verbatim       `json:"message"`
	Detail    Verbatim       `json:"detail"`
	RequestID Verbatim       `json:"request_id"`
	Metadata  jsontext.Value `json:"metadata"`
	Raw       Verbatim       `json:"raw"` // in OpenRouter's metadata: what its upstream said
}

// parseProblem returns what it can read, which for anything but an object is nothing.
func parseProblem(data []byte) (p problem) {
	_ = json.Unmarshal(data, &p, lenient, json.MatchCaseInsensitiveNames(true))
	return p
}

func parseFailure(body []byte) *failure {
	outer := parseProblem(bytes.TrimPrefix(bytes.TrimSpace(body), []byte("["))) // Gemini's is in a list
	inner := outer
	switch outer.Error.Kind() {
	case '{':
		inner = parseProblem(outer.Error)
	case '"':
		var text Verbatim
		_ = text.UnmarshalJSON(outer.Error)
		inner.Message = cmp.Or(inner.Message, text)
	}
	f := &failure{id: string(outer.RequestID), message: string(cmp.Or(inner.Message, outer.Detail, Verbatim(body)))}
	f.details = inner.Details
	if raw := parseProblem(inner.Metadata).Raw; raw != "" {
		f.message += ": " + string(raw)
	}
	for _, name := range []Verbatim{inner.Type, inner.Code, inner.ErrorCode, parseProblem(inner.Details).ErrorCode} {
		f.names = append(f.names, strings.ToLower(string(name)))
	}
	return f
}

func (f *failure) Error() string {
	status := fmt.Sprintf("HTTP %d", f.status)
	if f.status < http.StatusMultipleChoices {
		status += ", then an error"
	}
	message := cmp.Or(strings.TrimSpace(f.message), http.StatusText(f.status), "no message")
	text := describe(status+": "+message, cmp.Or(requestID(f.header), f.id))
	if f.advice != "" {
		text = strings.TrimSuffix(text, ".") + ". " + f.advice
	}
	return text
}

// mask passes over the placeholder keys of local servers, which are ordinary words.
func (f *failure) mask(secrets []string) {
	keys := slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return len(secret) < minGuessed })
	f.message = spelling.New(keys...).Replace(f.message, eventlog.Masked)
}

// signs are what a body says that outranks its status.
var signs = []struct {
	fault   eventlog.Fault
	names   []string
	phrases []string
}{
	{
		eventlog.FaultQuota,
		[]string{
			"insufficient_quota", "credit_balance_exhausted", "organization_usage_limit_exceeded", "organization_spend_limit_exceeded",
			"project_spend_limit_exceeded", "enforced_spend_limit_reached", "billing_error", "billing_hard_limit_reached",
		},
		[]string{"credit balance is too low", "api usage limits"},
	},
	{
		eventlog.FaultTooLong,
		[]string{"context_length_exceeded", "exceed_context_size_error", "request_too_large"},
		[]string{
			"prompt is too long", "prompt too long", "input is too long", "maximum context length", "maximum prompt length",
			"exceed context limit", "exceeds the context window", "exceeds the maximum number of tokens", "context length is only",
			"longer than the context length", "exceeds the context length", "maximum model length", "context length of only",
			"available context size", "request too large",
		},
	},
	{
		eventlog.FaultAuth,
		[]string{"authentication_error", "permission_error", "invalid_api_key"},
		[]string{"api key not valid"},
	},
	{eventlog.FaultRequest, nil, []string{"requires --jinja"}}, // llama.cpp calls it a 500
}

// badCredential is how a server that answers 400 to everything says that the key is wrong. A token of a prompt is no key.
var badCredential = func() *regexp.Regexp {
	const (
		key   = `(api[ _-]?key|(access|auth\w*|bearer|security|api)[ _-]token|credentials?|authorization header)`
		wrong = `(invalid|not valid|incorrect|wrong|bad|expired|revoked|missing|malformed|unknown|not found|required)`
	)
	return regexp.MustCompile(`\b(` + key + `[^.,;']{0,40}` + wrong + `|` + wrong + `[^.,;']{0,20}` + key + `|unauthori[sz]ed|unauthenticated|authentication fail)`)
}()

// requestErrors name the errors inside a stream that time will not mend.
var requestErrors = []string{
	"invalid_request_error", "not_found_error", "validationexception",
	// A failed response has only a code.
	"invalid_prompt", "bio_policy", "misalignment_policy_violation", "data_residency_mismatch",
	"invalid_image", "invalid_image_format", "invalid_image_mode", "invalid_image_url", "invalid_base64_image",
	"image_too_large", "image_too_small", "image_file_too_large", "image_file_not_found", "empty_image_file",
	"image_parse_error", "image_content_policy_violation", "unsupported_image_media_type",
}

func (f *failure) fault() eventlog.Fault {
	message := strings.ToLower(f.message)
	for _, sign := range signs {
		if f.named(sign.names) || slices.ContainsFunc(sign.phrases, func(p string) bool { return strings.Contains(message, p) }) {
			return sign.fault
		}
	}
	status := f.impliedStatus()
	if status == http.StatusBadRequest && badCredential.MatchString(message) {
		return eventlog.FaultAuth
	}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return eventlog.FaultAuth
	case http.StatusPaymentRequired:
		return eventlog.FaultQuota
	case http.StatusRequestEntityTooLarge:
		return eventlog.FaultTooLong
	}
	passing := status >= http.StatusInternalServerError ||
		status == http.StatusRequestTimeout || status == http.StatusConflict || status == http.StatusTooManyRequests
	if advice := f.header.Get("X-Should-Retry"); advice != "" && f.status >= http.StatusBadRequest {
		passing = advice == "true"
	}
	if passing {
		return eventlog.FaultPassing
	}
	return eventlog.FaultRequest
}

// classed is the failure as the runtime takes it, with the secrets masked.
func (f *failure) classed(secrets []string) *runtime.ModelError {
	classed := &runtime.ModelError{Fault: f.fault(), Err: f}
	f.mask(secrets)
	if classed.RetryAfter = f.wait(); classed.Fault == eventlog.FaultTooLong {
		classed.Window = overflow.WindowIn(f.message)
	}
	return classed
}

// isForLoad reports whether the failure is an overload or a rate limit.
func (f *failure) isForLoad() bool {
	return f.named([]string{"overloaded_error", "server_is_overloaded", "rate_limit_error", "rate_limit_exceeded", "429", "503", "529"})
}

func (f *failure) named(names []string) bool {
	return slices.ContainsFunc(f.names, func(name string) bool { return slices.Contains(names, name) })
}

// impliedStatus is the status that an error inside a stream would have had on its own.
func (f *failure) impliedStatus() int {
	if f.status >= http.StatusMultipleChoices {
		return f.status
	}
	for _, name := range f.names {
		if code, err := strconv.Atoi(name); err == nil && code >= 400 && code < 600 {
			return code
		}
	}
	if f.named(requestErrors) {
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

func requestID(header http.Header) string {
	return cmp.Or(header.Get("Request-Id"), header.Get("X-Request-Id"), header.Get("Apim-Request-Id"), header.Get("X-Amzn-Requestid"))
}

// described gives any other error the form of a failure's message.
type described struct {
	err error
	id  string
}

func (d *described) Error() string { return describe(d.err.Error(), d.id) }

func (d *described) Unwrap() error { return d.err }

func describe(message, id string) string {
	if id == "" {
		return oneLine(message)
	}
	return fmt.Sprintf("%s (request %s)", oneLine(message), oneLine(id))
}

// oneLine cuts between words where it can, since half of a secret would escape masking.
func oneLine(text string) string {
	line := strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	short := fmt.Sprintf("%.*s", maxMessage, line)
	if len(short) == len(line) {
		return line
	}
	if space := strings.LastIndexByte(short, ' '); space > len(short)/2 {
		short = short[:space]
	}
	return short + " ..."
}
