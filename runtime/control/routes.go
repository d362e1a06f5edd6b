package control

import (
	_ "embed"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// exchange is an authorized request, with its response writer.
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

// need is the access that a route requires. It follows from the HTTP method, so that no new route can leave it out.
func (r route) need() Access {
	if strings.HasPrefix(r.path, "/chat") { // forEndUsers checks the rest
		return Chat
	}
	if r.method == http.MethodGet {
		return Read
	}
	return Steer
}

func (h *Handler) routes() []route {
	const get, post = http.MethodGet, http.MethodPost
	return []route{
		{get, "/openapi.yaml", describe},
		{post, "/chat", h.forEndUsers(withBody(h.startChat))},
		{get, "/chat/{id}", h.forEndUsers(h.conversation)},
		{get, "/chat/{id}/events", h.forEndUsers(h.followChat)},
		{post, "/chat/{id}/messages", h.forEndUsers(withBody(h.continueChat))},
		{get, "/stats", h.stats},
		{get, "/sessions", h.list},
		{post, "/sessions", withBody(h.start)},
		{get, "/sessions/{id}", h.show},
		{get, "/sessions/{id}/checkpoint", h.checkpoint},
		{get, "/sessions/{id}/events", h.stream},
		{post, "/sessions/{id}/messages", steering(h, h.send)},
		{post, "/sessions/{id}/pause", steering(h, plainly(h.operator.Pause))},
		{post, "/sessions/{id}/resume", steering(h, h.resume)},
		{post, "/sessions/{id}/cancel", steering(h, plainly(h.operator.Cancel))},
		{post, "/sessions/{id}/amend", steering(h, h.amend)},
		{post, "/sessions/{id}/labels", steering(h, h.label)},
		{post, "/sessions/{id}/fork", withBody(h.fork)},
		{post, "/sessions/{id}/calls/{call}/approve", steering(h, h.approve)},
		{post, "/sessions/{id}/calls/{call}/deny", steering(h, h.deny)},
		{post, "/sessions/{id}/calls/{call}/resolve", steering(h, h.resolve)},
		{post, "/sessions/{id}/calls/{call}/complete", steering(h, h.complete)},
		{get, "/waiting", h.waiting},
		{get, "/kill", h.killSwitch},
		{post, "/kill", withBody(h.switching(h.operator.Kill))},
		{post, "/kill/lift", withBody(h.switching(h.operator.LiftKill))},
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
			err = h.admitTenant(x)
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
