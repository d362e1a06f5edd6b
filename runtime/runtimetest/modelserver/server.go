// Package modelserver is a scripted model on a loopback port, for testing through the real adapters.
//
// It speaks Anthropic's Messages API and OpenAI's Chat Completions and Responses, streamed or not. It takes every field
// that the providers' SDKs can send, and answers 400 to the requests that the APIs are known to reject. Under the name of
// a real model it also refuses what that model does, such as a form of thinking or too high a limit on output.
// It signs the reasoning that it sends, and accepts only its own signatures, or those that look like a real provider's.
// A GET is answered with 404, and never reaches the script.
// Over Chat, a model whose name has "deepseek" or "gemini" in it must also follow that provider's rules.
package modelserver

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"

	"github.com/agentlog/agentlog/runtime"
)

const maxBody = 32 << 20

// Request is a request that the server got.
type Request struct {
	// N counts the server's requests from 1, rejected ones included.
	N int
	// Turn is one more than the replies that the request holds. Adapters leave empty replies out, so after one a turn repeats.
	Turn int
	// Path tells the API: /v1/messages, /v1/chat/completions or /v1/responses.
	Path   string
	Header http.Header
	Body   string
	// Rejected says why the request got a 400 and never reached the script.
	Rejected string
}

// Answer is what the server does about a request.
type Answer struct {
	// Reply is sent, with ids for the calls that have none, and with signatures for its reasoning.
	Reply runtime.Reply
	// ID is a part of the ids of the reply and its calls. By default those repeat from one conversation to the next, which
	// a real provider's never do.
	ID string
	// Model is the name of the model in the reply. The default is "scripted".
	Model string
	// Cut ends the stream after the reply's content, with no terminal event. A reply that is not streamed ends halfway.
	Cut bool
	// Stall is like Cut, but then says nothing until the client leaves. With no content, it sends no headers either.
	Stall bool
	// Status, if set, is sent with Body in place of a reply. The default Body is an error object.
	Status int
	Body   string
	// Header goes with a reply or a status.
	Header http.Header
}

// Script answers a request. It may be called for several at once.
type Script func(Request) Answer

// Replies gives its nth reply in turn n, and a 400 past its end. It keeps no state, so a client may restart.
func Replies(replies ...runtime.Reply) Script {
	return func(r Request) Answer {
		if r.Turn > len(replies) {
			return Answer{Status: http.StatusBadRequest, Body: errorBody(fmt.Sprintf("the script has no reply for turn %d", r.Turn))}
		}
		return Answer{Reply: replies[r.Turn-1]}
	}
}

// Server is a running server.
type Server struct {
	// URL is the base URL for any adapter.
	URL string

	http     *httptest.Server
	script   Script
	pauses   sync.Map // the histories that end in a paused reply, by digest
	mu       sync.Mutex
	requests []Request
}

// Start runs a server until the test ends.
func Start(tb testing.TB, script Script) *Server {
	s := New(script)
	tb.Cleanup(s.Close)
	return s
}

// New runs a server where there is no test, as in an example. The caller closes it.
func New(script Script) *Server {
	s := &Server{script: script}
	routes := http.NewServeMux()
	routes.Handle("POST /v1/messages", s.handler(func(h http.Header) api {
		return &anthropic{pauses: &s.pauses, betas: strings.Join(h.Values("Anthropic-Beta"), ",")}
	}))
	routes.Handle("POST /v1/chat/completions", s.handler(func(http.Header) api { return new(chat) }))
	routes.Handle("POST /v1/responses", s.handler(func(http.Header) api { return new(responses) }))
	routes.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { // clients look for a list of models, and manage without one
		http.Error(w, errorBody("this scripted server has nothing to get"), http.StatusNotFound)
	})
	s.http = httptest.NewServer(routes)
	s.URL = s.http.URL
	return s
}

// Close cuts off the requests under way, and stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections() // or Close would wait for a stall
	s.http.Close()
}

// Requests returns the requests so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// api checks and answers one request in the format of one API.
type api interface {
	// check counts the replies in a request, or says why a real server would reject it.
	check(body []byte) (replies int, err error)
	// content streams a reply up to its terminal events, and finish streams those.
	content(out stream, from origin, reply runtime.Reply)
	finish(out stream, reply runtime.Reply)
	// unstreamedBody returns the body for a client that asked for no stream. It is called after content and finish.
	unstreamedBody(reply runtime.Reply) string
}

func (s *Server) handler(newAPI func(http.Header) api) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := readBody(w, r)
		if err != nil {
			status := http.StatusBadRequest
			if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
				status = http.StatusRequestEntityTooLarge
			}
			http.Error(w, errorBody(err.Error()), status)
			return
		}
		api := newAPI(r.Header)
		replies, err := api.check(body)
		if err == nil {
			err = checkMedia(r.URL.Path, body)
		}
		request := s.record(Request{Turn: replies + 1, Path: r.URL.Path, Header: r.Header, Body: string(body)}, err)
		answer := Answer{Status: http.StatusBadRequest, Body: errorBody(request.Rejected)}
		if err == nil {
			answer = s.script(request)
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Request-Id", fmt.Sprintf("req_scripted_%d", request.N))
		maps.Copy(w.Header(), answer.Header)
		if answer.Status != 0 {
			w.WriteHeader(answer.Status)
			_, _ = io.WriteString(w, cmp.Or(answer.Body, errorBody("scripted failure"))) // the client may have left
			return
		}
		from := origin{id: cmp.Or(answer.ID, "scripted"), model: cmp.Or(answer.Model, "scripted"), turn: request.Turn}
		var asked common
		if _ = json.Unmarshal(body, &asked); !asked.Stream { // the check has read it already
			sendUnstreamed(w, r, api, from, answer)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		if !answer.Stall || len(answer.Reply.Content) > 0 {
			api.content(stream{w}, from, answer.Reply)
		}
		switch {
		case answer.Stall:
			<-r.Context().Done()
		case !answer.Cut:
			api.finish(stream{w}, answer.Reply)
		}
	}
}

// readBody reads a request's body. Codex compresses that when it is signed in with ChatGPT.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	body := r.Body
	if r.Header.Get("Content-Encoding") == "zstd" {
		decoder, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		body = decoder.IOReadCloser()
	}
	return io.ReadAll(http.MaxBytesReader(w, body, maxBody))
}

func sendUnstreamed(w http.ResponseWriter, r *http.Request, api api, from origin, answer Answer) {
	if answer.Stall {
		<-r.Context().Done()
		return
	}
	api.content(stream{io.Discard}, from, answer.Reply)
	api.finish(stream{io.Discard}, answer.Reply)
	body := api.unstreamedBody(answer.Reply)
	if answer.Cut {
		body = body[:len(body)/2]
	}
	_, _ = io.WriteString(w, body) // the client may have left
}

func (s *Server) record(request Request, rejection error) Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	request.N = len(s.requests) + 1
	if rejection != nil {
		request.Rejected = rejection.Error()
	}
	s.requests = append(s.requests, request)
	return request
}

func errorBody(message string) string {
	return fill(`{"type":"error","error":{"type":"scripted_error","message":%s}}`, message)
}
