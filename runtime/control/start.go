package control

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/agentlog/agentlog/runtime"
)

type beginning struct {
	message
	ID          string            `json:"id"`
	Goal        string            `json:"goal"`
	Criteria    []string          `json:"criteria"`
	Constraints []string          `json:"constraints"`
	Labels      map[string]string `json:"labels"`
}

func (h *Handler) start(x *exchange, body beginning) error {
	return h.create(x, body.ID, func(session, key string) error {
		if err := body.check(); err != nil {
			return err
		}
		return h.config.Runtime.Post(x.Context(), session, body.Text,
			runtime.Once(key), runtime.Goal(body.Goal, body.Criteria...), runtime.Constraints(body.Constraints...), runtime.Labels(body.Labels))
	})
}

type forking struct {
	ID   string `json:"id"`
	Turn *int   `json:"turn"`
}

func (h *Handler) fork(x *exchange, body forking) error {
	return h.create(x, body.ID, func(session, _ string) error {
		if body.Turn == nil {
			return refusal(codeInvalid, "a fork needs the turn to go on from")
		}
		return h.config.Runtime.Fork(x.Context(), x.session(), *body.Turn, session)
	})
}

// create names a new session, unless the caller has. The same key gives the same name, so that a retry finds what it began.
func (h *Handler) create(x *exchange, named string, begin func(session, key string) error) error {
	if h.config.Runtime == nil {
		return refusal(codeNoAgent, "this server has no agent, so it cannot start or fork a session")
	}
	key, err := x.idempotencyKey()
	if err != nil {
		return err
	}
	id := ulid.Make()
	if key != "" {
		digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", x.grant.Who, x.session(), key))
		copy(id[:], digest[:])
	}
	session := cmp.Or(named, strings.ToLower(id.String()))
	switch head, err := h.config.Log.Head(x.Context(), session); {
	case err != nil:
		return err
	case head.Seq > 0 && named != "":
		return refusal(codeExists, "there is a session named %s already", session)
	case head.Seq > 0:
		return h.replyWithState(x, http.StatusOK, session)
	}
	if err := begin(session, key); err != nil {
		return err
	}
	return h.replyWithState(x, http.StatusCreated, session)
}
