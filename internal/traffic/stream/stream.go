// Package stream converts between the two forms of a model's reply: a stream of events, and the JSON body that the API
// gives when it does not stream. Both directions keep the fields and the kinds of block that they do not know.
package stream

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/wire"
)

// ErrUnreadable means that an event is valid JSON, but does not fit into a reply. The client may have made more of it.
var ErrUnreadable = errors.New("cannot read the stream")

// collector builds the body of one API's reply from its events.
type collector interface {
	// add takes one event, and reports whether a client takes the reply to be whole with it.
	add(event object) (last bool, err error)
	// result returns what has come of the reply, or nil if nothing has. done says that the server has sent [DONE].
	result(done bool) (body object, whole bool)
}

// events passes the events of a stream to a collector.
type events struct {
	into collector
	done bool
}

func (e *events) Event(data []byte) (last bool, err error) {
	if data[0] != '{' { // Some gateways send a bare word to keep the connection open.
		e.done = string(data) == "[DONE]"
		return e.done, nil
	}
	event, err := wire.Decode[object](data)
	if err != nil {
		return true, err
	}
	if event.text("type") == "error" || event.text("object") == "error" || wire.IsSet(event["error"]) {
		return true, wire.ParseError(data)
	}
	return e.into.add(event)
}

// Collect reads a successful response, streamed or not, and returns its body in the form that is not streamed. It asks
// from for nothing after the bytes with which a client takes the reply to be whole, so a caller that holds back the
// latest read can store the reply before the client has it.
//
// With an error, the body is as much of a streamed reply as had come, or nil. The caller must bound the size of from.
func Collect(api traffic.API, from io.Reader) (jsontext.Value, error) {
	return Follow(api, from, func() {})
}

// Follow is like [Collect]. It also calls ending, at most once, at an event that some clients take for the last although
// more follow. That is the first finish_reason of Chat Completions.
func Follow(api traffic.API, from io.Reader, ending func()) (jsontext.Value, error) {
	buffered := bufio.NewReader(from)
	switch streamed, err := wire.IsStream(buffered); {
	case err != nil:
		return nil, err
	case !streamed:
		return readObject(buffered)
	}
	var e events
	switch api {
	case traffic.Messages:
		e.into = new(messageCollector)
	case traffic.Responses:
		e.into = new(responseCollector)
	case traffic.Chat:
		e.into = &chatCollector{ending: sync.OnceFunc(ending)}
	default:
		return nil, fmt.Errorf("there is no API %q", api)
	}
	err := wire.ReadEvents(buffered, &e)
	body, whole := e.into.result(e.done)
	if _, reported := errors.AsType[*wire.APIError](err); whole && !reported && !errors.Is(err, ErrUnreadable) {
		err = nil // The connection may end in any way once the reply has.
	} else if err == nil {
		err = wire.ErrIncomplete
	}
	if body == nil {
		return nil, err
	}
	return encode(body), err
}

// readObject reads up to the brace that closes a JSON object.
func readObject(from io.Reader) (jsontext.Value, error) {
	body, err := jsontext.NewDecoder(from, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)).ReadValue()
	if err != nil {
		return nil, fmt.Errorf("the reply is cut short or malformed: %w", err)
	}
	return body, nil
}

// Events returns the server-sent events in which the API would have streamed a body as its answer to a request.
func Events(request traffic.Request, body jsontext.Value) ([]byte, error) {
	reply, err := wire.Decode[object](body)
	if err != nil {
		return nil, err
	}
	if reply == nil {
		return nil, errors.New("the reply is null")
	}
	var w writer
	switch request.API {
	case traffic.Messages:
		w.message(reply)
	case traffic.Responses:
		w.numbered = true
		w.response(reply)
	case traffic.Chat:
		w.completion(reply, objectOf(request.Body).object("stream_options").isTrue("include_usage"))
	default:
		return nil, fmt.Errorf("there is no API %q", request.API)
	}
	return w.Bytes(), nil
}

// Wanted reports whether a request asks for its reply as a stream.
func Wanted(request traffic.Request) bool { return objectOf(request.Body).isTrue("stream") }

// writer writes server-sent events.
type writer struct {
	bytes.Buffer
	numbered bool // each event has a sequence_number
	written  int
}

func (w *writer) data(event object) { w.WriteString("data: " + string(encode(event)) + "\n\n") }

// event writes an event whose name is also its type.
func (w *writer) event(name string, members object) {
	members = members.with(object{"type": encode(name)})
	if w.numbered {
		members["sequence_number"] = encode(w.written)
	}
	w.written++
	w.WriteString("event: " + name + "\n")
	w.data(members)
}
