package control

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

// steering wraps a handler that records a request to a session. Once the request is durable, it replies with the
// session's state.
func steering[Body any](h *Handler, request func(*exchange, Body) error) func(*exchange) error {
	return withBody(func(x *exchange, body Body) error {
		if err := request(x, body); err != nil {
			return err
		}
		return h.replyWithState(x, http.StatusOK, x.session())
	})
}

// reasonBody is the part of a body that gives a reason. Who is asking comes from the Authorizer, never from the body.
type reasonBody struct {
	Why string `json:"why"`
}

func (r reasonBody) of(x *exchange) []runtime.RequestOption {
	return []runtime.RequestOption{runtime.By(x.grant.Who), runtime.Because(r.Why)}
}

func plainly(request func(context.Context, string, ...runtime.RequestOption) error) func(*exchange, reasonBody) error {
	return func(x *exchange, body reasonBody) error { return request(x.Context(), x.session(), body.of(x)...) }
}

// resume resumes a session. For a child it resumes the whole tree, from the root.
func (h *Handler) resume(x *exchange, body reasonBody) error {
	if root := h.operator.Root(x.Context(), x.session()); root != x.session() {
		if err := h.admitTo(x, root); err != nil {
			return err
		}
	}
	return h.operator.Resume(x.Context(), x.session(), body.of(x)...)
}

// idempotencyKey keeps the keys of different callers apart. It is a digest, because the session stores it for good and
// does not mask it.
func (x *exchange) idempotencyKey() string {
	key := x.Header.Get("Idempotency-Key")
	if key == "" {
		return ""
	}
	if x.grant.Tenant != "" {
		key = fmt.Sprintf("%q %s", x.grant.Tenant, key)
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %q", x.grant.Who, key)))
}

func (h *Handler) send(x *exchange, body message) error {
	media, err := body.check(x.grant)
	if err != nil {
		return err
	}
	return h.operator.Post(x.Context(), x.session(), body.Text, media, runtime.Once(x.idempotencyKey()), runtime.By(x.grant.Who))
}

type approval struct {
	reasonBody
	Args       jsontext.Value `json:"args"`
	ForSession bool           `json:"for_session"`
	Seen       *uint64        `json:"seen"`
}

func (h *Handler) approve(x *exchange, body approval) error {
	options := body.of(x)
	if len(body.Args) > 0 { // null is refused like any other value that is no object, or the call would run unchanged
		options = append(options, runtime.WithArgs(string(body.Args)))
	}
	if body.ForSession {
		options = append(options, runtime.ForSession())
	}
	if body.Seen != nil {
		options = append(options, runtime.Seen(*body.Seen))
	}
	return h.operator.Approve(x.Context(), x.session(), x.PathValue("call"), options...)
}

func (h *Handler) deny(x *exchange, body reasonBody) error {
	return h.operator.Deny(x.Context(), x.session(), x.PathValue("call"), body.of(x)...)
}

type resolution struct {
	reasonBody
	As string `json:"as"`
}

var resolutions = map[string]eventlog.Outcome{"done": eventlog.OutcomeOK, "not-done": eventlog.OutcomeNotRun, "unknown": eventlog.OutcomeUnknown}

func (h *Handler) resolve(x *exchange, body resolution) error {
	if resolutions[body.As] == "" {
		return refusal(codeInvalid, "as: want done, not-done or unknown, not %.40q", body.As)
	}
	return h.operator.Resolve(x.Context(), x.session(), x.PathValue("call"), resolutions[body.As], body.of(x)...)
}

type labelling struct {
	Labels map[string]string `json:"labels"`
}

func (h *Handler) label(x *exchange, body labelling) error {
	labels, err := x.withTenant(body.Labels)
	if err == nil {
		_, err = h.operator.Label(x.Context(), x.session(), labels, runtime.By(x.grant.Who))
	}
	return err
}
