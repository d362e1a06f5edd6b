// Package modelserver is a scripted model on a loopback port, for testing through the real adapters.
//
// It speaks Anthropic's Messages API and OpenAI's Chat Completions and Responses, and answers 400 to the requests
// that those are known to reject. It signs the reasoning that it sends, and takes back only what it signed.
// Over Chat, a model whose name has "deepseek" or "gemini" in it also makes that server's demands.
package modelserver

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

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
	// Reply is streamed, with ids for the calls that have none, and with signatures for its reasoning.
	Reply runtime.Reply
	// Cut ends the stream after the reply's content, with no terminal event.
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
	routes.Handle("POST /v1/messages", s.handler(func() api { return &anthropic{pauses: &s.pauses} }))
	routes.Handle("POST /v1/chat/completions", s.handler(func() api { return new(chat) }))
	routes.Handle("POST /v1/responses", s.handler(func() api { return new(responses) }))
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

// api serves one request in one API's terms.
type api interface {
	// check counts the replies in a request, or says why a real server would reject it.
	check(body []byte) (replies int, err error)
	// content streams a reply up to its terminal events, and finish streams those.
	content(out stream, turn int, reply runtime.Reply)
	finish(out stream, reply runtime.Reply)
}

func (s *Server) handler(newAPI func() api) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
		if err != nil {
			http.Error(w, errorBody(err.Error()), http.StatusRequestEntityTooLarge)
			return
		}
		api := newAPI()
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
		w.Header().Set("Content-Type", "text/event-stream")
		if !answer.Stall || len(answer.Reply.Content) > 0 {
			api.content(stream{w}, request.Turn, answer.Reply)
		}
		switch {
		case answer.Stall:
			<-r.Context().Done()
		case !answer.Cut:
			api.finish(stream{w}, answer.Reply)
		}
	}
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
