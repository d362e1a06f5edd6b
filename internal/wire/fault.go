package wire

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/overflow"
)

// bodyFaults lists the names and phrases in an error's body that decide its class, whatever its status is.
var bodyFaults = []struct {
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
	{eventlog.FaultRequest, nil, []string{"requires --jinja"}}, // llama.cpp sends this with status 500
}

// badCredential matches the ways in which a server that answers 400 to everything says that the key is wrong. It does
// not match the word "token" alone, which usually means a token of the prompt.
var badCredential = func() *regexp.Regexp {
	const (
		key   = `(api[ _-]?key|(access|auth\w*|bearer|security|api)[ _-]token|credentials?|authorization header)`
		wrong = `(invalid|not valid|incorrect|wrong|bad|expired|revoked|missing|malformed|unknown|not found|required)`
	)
	return regexp.MustCompile(`\b(` + key + `[^.,;']{0,40}` + wrong + `|` + wrong + `[^.,;']{0,20}` + key + `|unauthori[sz]ed|unauthenticated|authentication fail)`)
}()

// requestErrors are the names of errors inside a stream that a retry will not fix.
var requestErrors = []string{
	"invalid_request_error", "not_found_error", "validationexception",
	// The Responses API gives a failed response only one of these codes.
	"invalid_prompt", "bio_policy", "misalignment_policy_violation", "data_residency_mismatch",
	"invalid_image", "invalid_image_format", "invalid_image_mode", "invalid_image_url", "invalid_base64_image",
	"image_too_large", "image_too_small", "image_file_too_large", "image_file_not_found", "empty_image_file",
	"image_parse_error", "image_content_policy_violation", "unsupported_image_media_type",
}

// Fault classifies the error, by its body first and its status second.
func (e *APIError) Fault() eventlog.Fault {
	message := strings.ToLower(e.message)
	for _, known := range bodyFaults {
		if e.hasName(known.names) || slices.ContainsFunc(known.phrases, func(p string) bool { return strings.Contains(message, p) }) {
			return known.fault
		}
	}
	status := e.impliedStatus()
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
	transient := status >= http.StatusInternalServerError ||
		status == http.StatusRequestTimeout || status == http.StatusConflict || status == http.StatusTooManyRequests
	if advice := e.Header.Get("X-Should-Retry"); advice != "" && e.Status >= http.StatusBadRequest {
		transient = advice == "true"
	}
	if transient {
		return eventlog.FaultTransient
	}
	return eventlog.FaultRequest
}

// IsOverload reports whether the provider was overloaded, or applied a rate limit.
func (e *APIError) IsOverload() bool {
	return e.hasName([]string{"overloaded_error", "server_is_overloaded", "rate_limit_error", "rate_limit_exceeded", "429", "503", "529"})
}

func (e *APIError) hasName(names []string) bool {
	return slices.ContainsFunc(e.names, func(name string) bool { return slices.Contains(names, name) })
}

// impliedStatus is the status that an error inside a stream would have had on its own.
func (e *APIError) impliedStatus() int {
	if e.Status >= http.StatusMultipleChoices {
		return e.Status
	}
	for _, name := range e.names {
		if code, err := strconv.Atoi(name); err == nil && code >= 400 && code < 600 {
			return code
		}
	}
	if e.hasName(requestErrors) {
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// Window returns the context window that the error's message names, in tokens, or zero.
func (e *APIError) Window() int { return overflow.WindowIn(e.message) }
