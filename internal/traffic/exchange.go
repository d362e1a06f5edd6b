// Package traffic describes the requests that another program makes to a model API, and their answers.
//
// The packages below it do the work. journal keeps exchanges in a log as sessions, relay passes them between a program
// and its provider, and playback answers a program from those that were kept.
package traffic

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
)

// API is a model API whose traffic can be recorded.
type API string

// The APIs have the names of the transcript formats that hold their messages.
const (
	Messages  API = clients.AnthropicMessages
	Responses API = clients.OpenAIResponses
	Chat      API = clients.OpenAIChat
)

// Request is what a program asked a model. It holds no key or cookie.
type Request struct {
	API  API
	Body jsontext.Value // with any content encoding undone
	// Session is the client's own name for the conversation, if a header has one. Subagents and side requests may share it.
	Session string
	// Subagent is the client's name for the subagent that asks, and Parent that for the subagent which started it, if
	// headers have them.
	Subagent, Parent string
	Labels           map[string]string
	Provider         eventlog.Provider
	At               eventlog.Time
}

// Response is what the program got for a request.
type Response struct {
	// Status is that of HTTP, or zero if the server never answered.
	Status int
	// Body is the answer in the form that the API gives when it does not stream, also if it was streamed. With a status
	// of failure it is the server's error, which need not be JSON.
	Body []byte
	// Broken says why the program did not get a whole reply, such as a cancellation or an error in the middle of a
	// stream. Body then has as much of the reply as had come, if any.
	Broken string
	At     eventlog.Time
}

// These are values of [Response.Broken] which say that the model was not at fault.
const (
	ClientCancelled = "the client cancelled the request"
	RecorderClosed  = "the recorder was closed"
)

// Exchange is a request with its response.
type Exchange struct {
	Request  Request
	Response Response
	// Side is set if the recorder took the request for one that a client makes for its own ends, such as a title.
	Side bool
}
