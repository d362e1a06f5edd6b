package transcript

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// pair is set on a conversation that was read from one request and its response.
type pair struct {
	asked      int  // how many of the steps are the request's
	unanswered bool // the response is null

	// The Responses API can keep the history itself. A request then names what it follows, and holds only what is new.
	follows string // the id of the previous response
	stored  string // the id of the conversation that the API keeps
	name    string // the id of this response
}

// awaitResponse says that the steps so far are a request's. A data set's line with no response, or with plain text for
// one, is no pair.
func (c *conversation) awaitResponse(response value) {
	if isNull := response.raw.Kind() == 'n'; isNull || isFromAPI(response) {
		c.pair = &pair{asked: len(c.steps), unanswered: isNull}
	}
}

// isFromAPI reports whether a response may be a body as an API sends it: JSON, or a stream of events.
func isFromAPI(response value) bool {
	kind := response.raw.Kind()
	return kind == '{' || kind == '[' || hasAnyPrefix(textOf(response.raw), []string{"data:", "event:"})
}

// responseIn returns the response that a request carries. If it has the key merged, the two are one object.
func responseIn(request value, merged string) value {
	if len(request.member(merged).raw) > 0 {
		return request
	}
	return request.member("response").unquoted()
}

// isPair is for an object that has a request and its response side by side.
func isPair(v value, k keys) bool {
	if k["messages"] || k["contents"] || !k["request"] && !k["request_body"] {
		return false
	}
	return pairReader(bodyOf(v, "request")) != nil
}

// bodyOf returns a pair's request or response, without the wrapping that a proxy or a database gives it.
func bodyOf(pair value, name string) value {
	body := pair.member(name)
	if len(body.raw) == 0 {
		body = pair.member(name + "_body")
	}
	if inner := body.member("body"); len(inner.raw) > 0 {
		body = inner
	}
	return body.unquoted()
}

// pairReader returns the reader for the API that a request is for, or nil if it is no request to a model.
func pairReader(request value) func(d *document, request, response value) ([]*conversation, error) {
	switch k := keysOf(request); {
	case k["messages"] && keysOf(request.member("messages").first())["role"]:
		return (*document).chatPair
	case isGeminiRequest(request, k):
		return (*document).geminiPair
	case k.has("input", "model") && !strings.Contains(textOf(request.member("model").raw), "embed") || isResponses(request, k):
		return (*document).responsesPair
	}
	return nil
}

func (d *document) pair(v value) ([]*conversation, error) {
	request, response := bodyOf(v, "request"), bodyOf(v, "response")
	if len(response.raw) == 0 {
		response.raw = []byte("null")
	}
	var around struct {
		marks
		Timestamp scalar `json:"timestamp"`
	}
	if err := d.decode(v, &around); err != nil {
		return nil, err
	}
	found, err := d.pairApart(request, response)
	for _, c := range found {
		around.label(c)
		if t := c.response(); t != nil {
			t.at = cmp.Or(t.at, around.Timestamp.time())
		}
	}
	return found, err
}

// pairApart reads a request, which [pairReader] knows, and a response that is not within it.
func (d *document) pairApart(request, response value) ([]*conversation, error) {
	return pairReader(request)(d, request, response)
}

// response returns the last turn of a pair's response, or nil if there is none.
func (c *conversation) response() *turn {
	if c.pair == nil || !slices.ContainsFunc(c.steps[c.pair.asked:], func(s step) bool { return s.turn != nil }) {
		return nil
	}
	return c.latest
}

// isResponseTo reports whether a value is a response on a line of its own, after a request that carries none.
func isResponseTo(request, v value) bool {
	k := keysOf(v)
	if k["messages"] || k["contents"] || k["input"] || k["request"] {
		return false
	}
	isResponse := k["choices"] || k["output"] || k.has("role", "stop_reason") || isGeminiResponse(v) || isFailure(v)
	if !isResponse {
		return false
	}
	k = keysOf(request)
	return !k["response"] && !k["choices"] && !k["candidates"] && !k["output"] && pairReader(request) != nil
}

// isFailure reports whether a response is an API's error.
func isFailure(response value) bool {
	kind := response.member("error").raw.Kind()
	return kind == '{' || kind == '"'
}

// addUnreadResponse keeps a response that is no reply. Unless it is an error, it may hold calls.
func (c *conversation) addUnreadResponse(response value) {
	if isFromAPI(response) {
		c.add(0, &eventlog.Noted{About: "a response in an unknown form", Content: eventlog.Text(compact(response.raw))})
		c.start.Origin.HiddenCalls = c.start.Origin.HiddenCalls || !isFailure(response)
	}
}
