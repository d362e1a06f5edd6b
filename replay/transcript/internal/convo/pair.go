package convo

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
)

// Pair describes a conversation that was read from one request and its response.
type Pair struct {
	RequestSteps int  // how many of the steps are the request's
	unanswered   bool // the response is null

	// The Responses API can keep the history itself. A request then names what it follows, and holds only what is new.
	PreviousID     string // the id of the previous response
	ConversationID string // the id of the conversation that the API keeps
	ResponseID     string // the id of this response
}

// MarkRequest records that the steps so far are a request's, which makes the conversation a pair. A line of a data set
// that has no response, or plain text for one, is not a pair.
func (c *Conversation) MarkRequest(response jsonfile.Value) {
	if isNull := response.Raw.Kind() == 'n'; isNull || isFromAPI(response) {
		c.Pair = &Pair{RequestSteps: len(c.Steps), unanswered: isNull}
	}
}

// isFromAPI reports whether a response may be a body as an API sends it: JSON, or a stream of events.
func isFromAPI(response jsonfile.Value) bool {
	if kind := response.Raw.Kind(); kind == '{' || kind == '[' {
		return true
	}
	text := loose.TextOf(response.Raw)
	return strings.HasPrefix(text, "data:") || strings.HasPrefix(text, "event:")
}

// ResponseIn returns the response that a request carries. If the request has the key named by merged, the two are one
// object.
func ResponseIn(request jsonfile.Value, merged string) jsonfile.Value {
	if len(request.Member(merged).Raw) > 0 {
		return request
	}
	return request.Member("response").Unquoted()
}

// Response returns the last turn of a pair's response, or nil if there is none.
func (c *Conversation) Response() *observed.Turn {
	if c.Pair == nil || !slices.ContainsFunc(c.Steps[c.Pair.RequestSteps:], func(s Step) bool { return s.Turn != nil }) {
		return nil
	}
	return c.Latest
}

// IsFailure reports whether a response is an API's error.
func IsFailure(response jsonfile.Value) bool {
	kind := response.Member("error").Raw.Kind()
	return kind == '{' || kind == '"'
}

// AddUnreadResponse keeps a response that could not be read as a note. Unless it is an error, it may hide calls.
func (c *Conversation) AddUnreadResponse(response jsonfile.Value) {
	if isFromAPI(response) {
		c.Add(0, &eventlog.Noted{About: "a response in an unknown form", Content: eventlog.Text(loose.Compact(response.Raw))})
		c.Start.Origin.HiddenCalls = c.Start.Origin.HiddenCalls || !IsFailure(response)
	}
}
