// Package control is an HTTP API to watch and steer the sessions of a log. A service mounts it:
//
//	mux.Handle("/api/", http.StripPrefix("/api", handler))
//
// [New] makes the handler. Every request passes an [Authorizer], such as [Bearer], whose [Grant] lets it read or also steer.
// It describes itself at /openapi.yaml, and docs/reference/http.md is its manual.
//
// [Session], [Stats], [Checkpoint] and [Error] are what it answers, for a client in Go to decode. The command line prints the same.
// [Handler.Admit], [Handler.Sessions] and [ErrorOf] are for a service's own pages beside the API.
package control

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

// Config says what a [Handler] serves, and to whom.
type Config struct {
	// Log is required. It may be one that another process drives: see [eventlog.Attach].
	Log eventlog.Log
	// Authorize is required: there is no open handler.
	Authorize Authorizer

	// Runtime, which must be one of that log, lets callers start and fork sessions, and gives streams their deltas.
	Runtime *runtime.Runtime
	// Operator records the requests if there is no Runtime. Give one to have secrets masked in them.
	Operator *runtime.Operator

	// ChatLive says which replies the routes under /chat stream while they are being written.
	ChatLive runtime.Live
	// DescribeCall, if set, returns a text that the end user is shown beside a call on those routes, each time that the
	// call starts, waits or finishes. Without it they see only the tool's name. It must be safe for concurrent use.
	DescribeCall func(runtime.ChatCall) string

	// Unreadable has an error for each file that should have been imported into Log, and could not be read.
	// Lists and totals report them as damage.
	Unreadable []error

	// Hosts are the names by which the service is reached, besides localhost and IP addresses. "*" stands for any.
	Hosts []string
	// Origins are the other sites whose pages may call, such as https://admin.example.com. CORS headers are left to the service.
	Origins []string
	// Logger is told of the errors that are no caller's fault. The default is [slog.Default].
	Logger *slog.Logger
}

func (c *Config) check() error {
	switch {
	case c.Log == nil:
		return errors.New("it needs a Log")
	case c.Authorize == nil:
		return errors.New("it needs an Authorizer")
	case c.ChatLive < runtime.LiveUnlessChecked || c.ChatLive > runtime.LiveNever:
		return errors.New("its ChatLive is none of LiveUnlessChecked, LiveAlways and LiveNever")
	case c.Runtime != nil && c.Operator != nil:
		return errors.New("a Runtime is an Operator already, so give only one")
	}
	return checkOrigins(c.Origins)
}

// Handler serves the API. It holds nothing that needs closing: a stream ends with its request or with the log.
type Handler struct {
	config   Config
	operator *runtime.Operator
	mux      *http.ServeMux
	catalog  *catalog
	feeds    *feeds
	chats    chatSlots

	waitingStreams atomic.Int64
}

// New returns a handler, or an [eventlog.ErrInvalid] that says what the configuration lacks.
func New(config Config) (*Handler, error) {
	h := &Handler{config: config, operator: config.Operator, mux: http.NewServeMux()}
	err := eventlog.Invalid(config.check())
	switch {
	case err != nil:
	case config.Runtime != nil:
		h.operator = config.Runtime.Operator
	case config.Operator == nil:
		h.operator, err = runtime.Operate(config.Log)
	}
	if err != nil {
		return nil, fmt.Errorf("make a control handler: %w", err)
	}
	h.config.Logger = cmp.Or(config.Logger, slog.Default())
	h.catalog, h.feeds = newCatalog(config.Log), newFeeds(config.Log, h.operator)
	for _, r := range h.routes() {
		h.mux.Handle(r.method+" "+r.path, h.guarded(r.need(), r.serve))
	}
	h.mux.Handle("/", h.guarded(Read, h.noRoute))
	return h, nil
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	h.mux.ServeHTTP(w, r)
}
