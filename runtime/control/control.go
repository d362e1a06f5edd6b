// Package control is an HTTP API to watch and steer the sessions of a log. A service mounts it:
//
//	mux.Handle("/api/", http.StripPrefix("/api", handler))
//
// It describes itself at /openapi.yaml, and docs/reference/http.md is its manual.
package control

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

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

	// Hosts are the names by which the service is reached, besides localhost and IP addresses. "*" stands for any.
	Hosts []string
	// Origins are the other sites whose pages may call, such as https://admin.example.com. CORS headers are left to the service.
	Origins []string
	// Logger is told of the errors that are no caller's fault. The default is [slog.Default].
	Logger *slog.Logger
}

// Handler serves the API. It holds nothing that needs closing: a stream ends with its request or with the log.
type Handler struct {
	config   Config
	operator *runtime.Operator
	mux      *http.ServeMux
	catalog  *catalog
	feeds    *feeds
}

// New returns a handler, or says what the configuration lacks.
func New(config Config) (*Handler, error) {
	h := &Handler{config: config, operator: config.Operator, mux: http.NewServeMux()}
	err := checkOrigins(config.Origins)
	switch {
	case config.Log == nil:
		err = errors.New("it needs a Log")
	case config.Authorize == nil:
		err = errors.New("it needs an Authorizer")
	case config.Runtime != nil && config.Operator != nil:
		err = errors.New("a Runtime is an Operator already, so give only one")
	case config.Runtime != nil:
		h.operator = config.Runtime.Operator
	case config.Operator == nil && err == nil:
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

// exchange is a request that has been let in.
type exchange struct {
	*http.Request
	w     http.ResponseWriter
	grant Grant
}

func (x *exchange) session() string { return x.PathValue("id") }

type route struct {
	method, path string
	serve        func(*exchange) error
}

// need goes by the method, so that no new route can forget it.
func (r route) need() Access {
	if r.method == http.MethodGet {
		return Read
	}
	return Steer
}

func (h *Handler) routes() []route {
	const get, post = http.MethodGet, http.MethodPost
	return []route{
		{get, "/openapi.yaml", describe},
		{get, "/stats", h.stats},
		{get, "/sessions", h.list},
		{post, "/sessions", taking(h.start)},
		{get, "/sessions/{id}", h.show},
		{get, "/sessions/{id}/checkpoint", h.checkpoint},
		{get, "/sessions/{id}/events", h.stream},
		{post, "/sessions/{id}/messages", steering(h, h.send)},
		{post, "/sessions/{id}/pause", steering(h, plainly(h.operator.Pause))},
		{post, "/sessions/{id}/resume", steering(h, h.resume)},
		{post, "/sessions/{id}/cancel", steering(h, plainly(h.operator.Cancel))},
		{post, "/sessions/{id}/amend", steering(h, h.amend)},
		{post, "/sessions/{id}/labels", steering(h, h.label)},
		{post, "/sessions/{id}/fork", taking(h.fork)},
		{post, "/sessions/{id}/calls/{call}/approve", steering(h, h.approve)},
		{post, "/sessions/{id}/calls/{call}/deny", steering(h, h.deny)},
		{post, "/sessions/{id}/calls/{call}/resolve", steering(h, h.resolve)},
		{get, "/kill", h.killSwitch},
		{post, "/kill", taking(h.switching(h.operator.Kill))},
		{post, "/kill/lift", taking(h.switching(h.operator.LiftKill))},
	}
}

func (h *Handler) guarded(need Access, serve func(*exchange) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{Request: r, w: w}
		var err error
		if x.grant, err = h.Admit(r, need); err == nil && strings.HasPrefix(x.session(), eventlog.SystemPrefix) {
			err = fmt.Errorf("%q: %w", x.session(), eventlog.ErrNotFound)
		}
		if err == nil {
			err = serve(x)
		}
		if err != nil {
			h.fail(x, err)
		}
	}
}

// noRoute takes the place of the mux's own answers, which would be neither guarded nor JSON.
func (h *Handler) noRoute(x *exchange) error {
	allowed := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost}, func(method string) bool {
		_, pattern := h.mux.Handler(&http.Request{Method: method, URL: x.URL})
		return pattern == "/"
	})
	if len(allowed) == 0 {
		return refusal(codeNotFound, "there is no %.200q; /openapi.yaml has the routes", x.URL.Path)
	}
	x.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return refusal(codeMethod, "%.200q takes %s", x.URL.Path, strings.Join(allowed, " or "))
}

//go:embed openapi.yaml
var openAPI []byte

func describe(x *exchange) error {
	x.w.Header().Set("Content-Type", "application/yaml")
	_, _ = x.w.Write(openAPI) // the client has gone
	return nil
}
