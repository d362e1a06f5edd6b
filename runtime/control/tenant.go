package control

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// tenantRoutes are those that keep to the caller's tenant by themselves. Of the others, a tenant may use only those with
// a session's id, so that a new route is closed until it has been thought about.
var tenantRoutes = []string{
	"/", "/openapi.yaml", "/stats", "/sessions", "/waiting", "/chat", "/chat/{id}", "/chat/{id}/events", "/chat/{id}/messages",
}

// admitTenant keeps a caller who has a [Grant.Tenant] to that tenant's sessions.
func (h *Handler) admitTenant(x *exchange) error {
	path := strings.TrimLeftFunc(x.Pattern, func(r rune) bool { return r != '/' }) // without its method
	switch {
	case x.grant.Tenant == "" || slices.Contains(tenantRoutes, path):
		return nil
	case path == "/sessions/{id}/amend": // an amendment could lift any rule or budget that the service has set
		return refusal(codeForbidden, "a tenant's caller may not amend a policy")
	case x.session() == "":
		return refusal(codeForbidden, "this caller may only reach the sessions of its tenant")
	}
	// The answer is the same for a session that does not exist, since another tenant may yet start it.
	own, err := h.isOwn(x, x.session())
	if err == nil && !own {
		return fmt.Errorf("session %s: %w", x.session(), eventlog.ErrNotFound)
	}
	return err
}

// isOwn reports whether a session exists, and belongs to the caller's tenant.
func (h *Handler) isOwn(x *exchange, session string) (own bool, err error) {
	err = h.catalog.with(x.Context(), session, func(s *fold.State) { own = s.Labels()[projector.LabelTenant] == x.grant.Tenant })
	if errors.Is(err, eventlog.ErrNotFound) || errors.Is(err, eventlog.ErrPruned) {
		return false, nil
	}
	return own, err
}

// withTenant adds the caller's tenant to the labels of a new session or of a filter, and refuses any other.
func (x *exchange) withTenant(labels map[string]string) (map[string]string, error) {
	if x.grant.Tenant == "" {
		return labels, nil
	}
	all := map[string]string{projector.LabelTenant: x.grant.Tenant}
	if maps.Copy(all, labels); all[projector.LabelTenant] != x.grant.Tenant {
		return nil, refusal(codeForbidden, "this caller may not name another tenant")
	}
	return all, nil
}

// filter reads the request's filter, and narrows it to the caller's tenant.
func (x *exchange) filter() (filter, error) {
	f, err := filterOf(x.URL.Query())
	if err == nil {
		f.labels, err = x.withTenant(f.labels)
	}
	return f, err
}

// visibleDamage leaves out the causes for a tenant, since they name sessions that may be another's.
func (x *exchange) visibleDamage(d damaged) damaged {
	if x.grant.Tenant != "" {
		d.Damage = nil
	}
	return d
}
