package control

import (
	"cmp"
	"context"
	"net/http"

	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/runtime"
)

type killDocument struct {
	Killed bool    `json:"killed"`
	By     *string `json:"by"`
	Why    *string `json:"why"`
}

func (h *Handler) killSwitch(x *exchange) error {
	thrown, err := h.operator.Killed(x.Context())
	if err = cmp.Or(checkQuery(x.URL), err); err != nil {
		return err
	}
	var doc killDocument
	if thrown != nil {
		doc = killDocument{true, document.OrNull(thrown.By), document.OrNull(thrown.Why)}
	}
	return reply(x, http.StatusOK, doc)
}

func (h *Handler) switching(set func(context.Context, ...runtime.RequestOption) error) func(*exchange, reasonBody) error {
	return func(x *exchange, body reasonBody) error {
		if err := set(x.Context(), body.of(x)...); err != nil {
			return err
		}
		return h.killSwitch(x)
	}
}
