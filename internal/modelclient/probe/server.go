// Package probe asks a model's server for the limits that it gives the model. It also detects the replies that Ollama and
// llama.cpp make from only a part of a request, without reporting an error. Start at [Server.Check].
package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/overflow"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/runtime"
)

const (
	// nearSmallWindow is the length from which a request may pass 4,096 tokens, the smallest window in common use.
	nearSmallWindow = 2500
	ollamaPort      = "11434"

	lookupTimeout = 3 * time.Second
	lookupTTL     = 10 * time.Minute
	maxLookup     = 16 << 20
)

// Fetch requests a path below a server's root, with the model's credentials. It posts the body, or sends a GET if that
// is nil.
type Fetch = func(ctx context.Context, path string, body []byte) (*http.Response, error)

// Server finds out the limits that a server gives a model. It is safe for concurrent use. A nil Server asks nothing and
// finds no limits.
type Server struct {
	model string
	fetch Fetch
	// builtIn is set for a model whose window is in the built-in table. Its server is never asked.
	builtIn bool
	// worthAsking is set once the server looks like one that can answer, rather than like a test's stub.
	worthAsking atomic.Bool

	mu     sync.Mutex
	limits limits
	asked  time.Time
}

// limits are in tokens, and zero if they are not known.
type limits struct {
	window, output int
	// ollama is set for Ollama, which drops what does not fit where other servers refuse it. Its window is known only
	// while the model is loaded.
	ollama bool
	// llamaCpp is set for llama.cpp, which ends a reply at the end of the window as if it were complete.
	llamaCpp bool
	// noTools is set if llama.cpp leaves the tools out of the prompt.
	noTools bool
}

// NewServer returns a Server for a model at an endpoint. It sends nothing yet.
func NewServer(model string, endpoint *url.URL, fetch Fetch) *Server {
	atOllama := endpoint.Port() == ollamaPort
	s := &Server{model: model, fetch: fetch, builtIn: !atOllama && pricing.LookUp(model) != nil}
	s.worthAsking.Store(atOllama)
	return s
}

// Note looks at the response to a request for a reply, which may be nil. A server that names itself in a Server header
// will be asked for its limits.
func (s *Server) Note(response *http.Response) {
	if s != nil && response != nil && response.Header.Get("Server") != "" {
		s.worthAsking.Store(true)
	}
}

// MaxOutput is the longest reply that the server has listed for the model, or zero.
func (s *Server) MaxOutput() int {
	if s == nil {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limits.output
}

// Check takes the outcome of a request, and returns it with the server's window added. It turns a reply into an error
// if the server made it from only a part of the request.
func (s *Server) Check(ctx context.Context, request runtime.Request, reply runtime.Reply, err error) (runtime.Reply, error) {
	refused, _ := errors.AsType[*runtime.ModelError](err)
	switch {
	case s == nil || s.builtIn:
	case refused != nil && refused.Fault == eventlog.FaultTooLong:
		if window := s.lookUp(ctx, 0).window; refused.Window == 0 && window < textTokens(request) {
			refused.Window = window
		}
	case err == nil && (s.worthAsking.Load() || request.Narrowed || mayBeCut(request, reply.Usage)):
		found := s.lookUp(ctx, lookupTTL)
		if unusable := s.faultOf(ctx, request, reply.Usage, found); unusable != nil {
			return runtime.Reply{Usage: reply.Usage}, unusable
		}
		reply.Window = found.window
	}
	return reply, err
}

// faultOf returns the error that the server should have reported instead of a reply, or nil.
func (s *Server) faultOf(ctx context.Context, request runtime.Request, usage *eventlog.Usage, found limits) *runtime.ModelError {
	switch {
	case found.ollama && (exceeds(request, usage, found.window) || s.dropsMessages(ctx, request, found.window)):
		return &runtime.ModelError{Fault: eventlog.FaultTooLong, Window: found.window, Err: fmt.Errorf(
			"the request and its reply do not fit the %d tokens that Ollama gives this model, and it left the oldest out; "+
				"raise OLLAMA_CONTEXT_LENGTH where it runs, or the model's num_ctx", found.window)}
	case found.noTools && len(request.Tools) > 0 && s.lookUp(ctx, 0).noTools: // The server may have been restarted since.
		return &runtime.ModelError{Fault: eventlog.FaultRequest, Err: errNoTools}
	case found.llamaCpp && usage != nil && usage.Total() == int64(found.window):
		return &runtime.ModelError{Fault: eventlog.FaultTooLong, Window: found.window, Err: fmt.Errorf(
			"the reply ran into the end of the %d tokens that llama.cpp gives this model; raise -c where it runs", found.window)}
	}
	return nil
}

// mayBeCut reports whether the server may have truncated the request. Until it may have, there is no need to ask for
// its limits.
func mayBeCut(request runtime.Request, usage *eventlog.Usage) bool {
	const windowUnit = 256
	tokens := textTokens(request)
	return tokens >= nearSmallWindow || usage != nil && usage.Input > 0 && usage.Input%windowUnit == 0 && usage.Input < int64(tokens)
}

// lookUp returns the limits, and asks again if they are older than maxAge. Ollama is always asked, since any of its
// clients can have it load the model with another window.
func (s *Server) lookUp(ctx context.Context, maxAge time.Duration) limits {
	s.worthAsking.Store(true)
	s.mu.Lock()
	found, fresh := s.limits, !s.asked.IsZero() && time.Since(s.asked) < maxAge
	s.mu.Unlock()
	if fresh && !found.ollama {
		return found
	}
	if !found.ollama {
		found = s.fromModelList(ctx)
	}
	if found.ollama || found.window == 0 {
		loaded := s.fromOllama(ctx)
		found.window, found.ollama = cmp.Or(loaded.window, found.window), found.ollama || loaded.ollama
	}
	if ctx.Err() == nil {
		s.mu.Lock()
		s.limits, s.asked = found, time.Now()
		s.mu.Unlock()
	}
	return found
}

// listedModel is an entry of /v1/models, with the names that various servers give to a model's limits.
type listedModel struct {
	ID   string `json:"id"`
	Meta struct {
		Window int `json:"n_ctx"`
	} `json:"meta"` // llama.cpp
	MaxModelLen    int `json:"max_model_len"`    // vLLM, SGLang
	ContextLength  int `json:"context_length"`   // OpenRouter, Together
	ContextWindow  int `json:"context_window"`   // Groq
	MaxInputTokens int `json:"max_input_tokens"` // Anthropic

	MaxCompletionTokens int `json:"max_completion_tokens"`
	TopProvider         struct {
		MaxCompletionTokens int `json:"max_completion_tokens"`
	} `json:"top_provider"`
}

func (s *Server) fromModelList(ctx context.Context) limits {
	list := fetch[struct {
		Data []listedModel `json:"data"`
	}](ctx, s.fetch, "v1/models", nil, lookupTimeout).Data
	for _, m := range list {
		if m.ID == s.model || len(list) == 1 && m.Meta.Window > 0 { // llama.cpp serves its one model under any name.
			return limits{
				window:   overflow.Plausible(cmp.Or(m.Meta.Window, m.MaxModelLen, m.ContextLength, m.ContextWindow, m.MaxInputTokens)),
				output:   overflow.Plausible(cmp.Or(m.MaxCompletionTokens, m.TopProvider.MaxCompletionTokens)),
				llamaCpp: m.Meta.Window > 0,
				noTools:  m.Meta.Window > 0 && s.lacksTools(ctx),
			}
		}
	}
	return limits{}
}

// fetch requests a path and decodes the answer. It returns the zero value if anything goes wrong, because a server need
// not offer the path.
func fetch[T any](ctx context.Context, from Fetch, path string, post []byte, timeout time.Duration) (value T) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := from(ctx, path, post)
	if err != nil {
		return value
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxLookup))
	if decoded, err := wire.Decode[T](body); err == nil {
		return decoded
	}
	return value
}

// textTokens estimates the length of a request without its reasoning and media, which a server may not count.
func textTokens(r runtime.Request) int { return tokencount.RequestText(r.Prompt, r.Tools, r.Messages) }
