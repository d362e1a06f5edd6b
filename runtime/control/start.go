package control

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
)

type beginning struct {
	message
	ID          string            `json:"id"`
	Agent       string            `json:"agent"`
	Goal        string            `json:"goal"`
	Criteria    []string          `json:"criteria"`
	Constraints []string          `json:"constraints"`
	Labels      map[string]string `json:"labels"`
}

func (h *Handler) start(x *exchange, body beginning) error {
	media, err := body.check(x.grant)
	labels, otherTenant := x.withTenant(body.Labels)
	if err = cmp.Or(err, otherTenant); err != nil {
		return err
	}
	return h.create(x, body.ID, func(session, key string) error {
		return h.config.Runtime.Post(x.Context(), session, body.Text, media, runtime.First(), runtime.Once(key), runtime.By(x.grant.Who),
			runtime.Goal(body.Goal, body.Criteria...), runtime.Constraints(body.Constraints...), runtime.Labels(labels), runtime.As(body.Agent))
	})
}

type forking struct {
	ID   string `json:"id"`
	Turn *int   `json:"turn"`
}

func (h *Handler) fork(x *exchange, body forking) error {
	if body.Turn == nil {
		return refusal(codeInvalid, "a fork needs the turn to go on from")
	}
	return h.create(x, body.ID, func(session, key string) error {
		failure := h.config.Runtime.Fork(x.Context(), x.session(), *body.Turn, session, runtime.By(x.grant.Who))
		if key == "" || !errors.Is(failure, runtime.ErrExists) {
			return failure
		}
		err := h.catalog.with(x.Context(), session, func(s *fold.State) {
			if made := s.Forked(); made != nil && made.Parent == x.session() && made.Turn == *body.Turn { // by an earlier try
				failure = nil
			}
		})
		return cmp.Or(err, failure)
	})
}

// create begins a session, and makes up its id unless the caller has named one. The same idempotency key gives the same
// id, so that a retry finds the session that the first try began.
func (h *Handler) create(x *exchange, named string, begin func(session, key string) error) error {
	switch {
	case h.config.Runtime == nil:
		return refusal(codeNoAgent, "this server has no agent, so it cannot start or fork a session")
	case named == "." || named == ".." || named == "/":
		return refusal(codeInvalid, "no URL could name a session with the id %q", named)
	}
	id, key := ulid.Make(), x.idempotencyKey()
	if key != "" {
		digest := sha256.Sum256(fmt.Appendf(nil, "%q %s", x.session(), key))
		copy(id[:], digest[:])
	}
	session := cmp.Or(named, strings.ToLower(id.String()))
	before, err := h.config.Log.Head(x.Context(), session)
	if err == nil && named != "" {
		err = h.admitTo(x, named)
	}
	if err == nil && before.Seq > 0 && x.grant.Tenant != "" {
		if own, failure := h.isOwn(x, session); !own {
			err = cmp.Or(failure, fmt.Errorf("%s: %w", session, runtime.ErrExists))
		}
	}
	if err == nil {
		err = begin(session, key)
	}
	switch {
	case err != nil:
		return err
	case before.Seq > 0:
		return h.replyWithState(x, http.StatusOK, session)
	}
	return h.replyWithState(x, http.StatusCreated, session)
}
