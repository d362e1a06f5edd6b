// Package pairs reads a model API's requests together with their responses, as a proxy or a database logs them. It
// unwraps each pair, and passes it to the package for that API.
package pairs

import (
	"cmp"

	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
	"github.com/agentlog/agentlog/replay/transcript/internal/format"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/chat"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/gemini"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/responses"
)

// Shapes lists the layouts that this package recognises.
var Shapes = []format.Shape{
	{
		Name: "request and response pairs", Matches: isPair,
		Evidence: format.ByEnvelope, ReadValue: read,
	},
}

// isPair reports whether an object has a request and its response side by side.
func isPair(v jsonfile.Value, k jsonfile.Keys) bool {
	if k["messages"] || k["contents"] || !k["request"] && !k["request_body"] {
		return false
	}
	return pairReader(bodyOf(v, "request")) != nil
}

// bodyOf returns a pair's request or response, without the wrapping that a proxy or a database gives it.
func bodyOf(pair jsonfile.Value, name string) jsonfile.Value {
	body := pair.Member(name)
	if len(body.Raw) == 0 {
		body = pair.Member(name + "_body")
	}
	if inner := body.Member("body"); len(inner.Raw) > 0 {
		body = inner
	}
	return body.Unquoted()
}

// pairReader returns the reader for the API that a request is for, or nil if it is not a request to a model.
func pairReader(request jsonfile.Value) func(d *jsonfile.Document, request, response jsonfile.Value) ([]*convo.Conversation, error) {
	switch k := jsonfile.KeysOf(request); {
	case chat.IsRequest(request, k):
		return chat.ReadPair
	case gemini.IsRequest(request, k):
		return gemini.ReadPair
	case responses.IsRequest(request, k): // Its keys are the least distinctive, so it takes only what the others leave.
		return responses.ReadPair
	}
	return nil
}

func read(d *jsonfile.Document, v jsonfile.Value) ([]*convo.Conversation, error) {
	request, response := bodyOf(v, "request"), bodyOf(v, "response")
	if len(response.Raw) == 0 {
		response.Raw = []byte("null")
	}
	var around struct {
		convo.Annotations
		Timestamp loose.Scalar `json:"timestamp"`
	}
	if err := d.Decode(v, &around); err != nil {
		return nil, err
	}
	found, err := ReadApart(d, request, response)
	for _, c := range found {
		around.ApplyTo(c)
		if t := c.Response(); t != nil {
			t.At = cmp.Or(t.At, around.Timestamp.Time())
		}
	}
	return found, err
}

// ReadApart reads a request and a separate response. The request must be one that pairReader knows.
func ReadApart(d *jsonfile.Document, request, response jsonfile.Value) ([]*convo.Conversation, error) {
	return pairReader(request)(d, request, response)
}

// IsResponseTo reports whether a value is a response on a line of its own, after a request that carries none.
func IsResponseTo(request, v jsonfile.Value) bool {
	k := jsonfile.KeysOf(v)
	if k["messages"] || k["contents"] || k["input"] || k["request"] {
		return false
	}
	isResponse := k["choices"] || k["output"] || k.Has("role", "stop_reason") || gemini.IsResponse(v) || convo.IsFailure(v)
	if !isResponse {
		return false
	}
	k = jsonfile.KeysOf(request)
	return !k["response"] && !k["choices"] && !k["candidates"] && !k["output"] && pairReader(request) != nil
}
