package secret

import (
	"context"
	"slices"
	"sync"

	"github.com/agentlog/agentlog/internal/lru"
)

// A service that fetches a token for each call adds secrets without end, so only the latest are kept.
const (
	maxAdded   = 1024 // for one tenant, and as many for all sessions
	maxTenants = 100_000
)

// addedSecrets are those that were added while the runtime was running.
type addedSecrets struct {
	mu sync.RWMutex
	// Each list has the oldest first. A list is replaced when it gains a secret, so its address tells its version.
	forAll   *[]string
	byTenant *lru.Cache[string, *[]string]
}

func newAddedSecrets() *addedSecrets {
	return &addedSecrets{byTenant: lru.New[string, *[]string](maxTenants)}
}

// addedLists are the added secrets that one masker looks for. Either list may be nil.
type addedLists struct{ forAll, own *[]string }

func (l addedLists) all() []string { return slices.Concat(listAt(l.forAll), listAt(l.own)) }

func listAt(list *[]string) []string {
	if list == nil {
		return nil
	}
	return *list
}

func (a *addedSecrets) of(tenant string) addedLists {
	a.mu.RLock()
	defer a.mu.RUnlock()
	lists := addedLists{forAll: a.forAll}
	if tenant != "" {
		lists.own, _ = a.byTenant.Get(tenant)
	}
	return lists
}

// add takes the empty tenant for all sessions.
func (a *addedSecrets) add(tenant string, secrets []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if tenant == "" {
		a.forAll = withLatest(a.forAll, secrets)
		return
	}
	own, _ := a.byTenant.Get(tenant)
	a.byTenant.Add(tenant, withLatest(own, secrets))
}

// withLatest returns a list that ends with the secrets. It is the same list if that ends with them already.
func withLatest(list *[]string, secrets []string) *[]string {
	old := listAt(list)
	if len(old) >= len(secrets) && slices.Equal(old[len(old)-len(secrets):], secrets) {
		return list
	}
	kept := slices.DeleteFunc(slices.Clone(old), func(s string) bool { return slices.Contains(secrets, s) })
	kept = kept[max(len(kept)-max(maxAdded-len(secrets), 0), 0):]
	return new(slices.Concat(kept, secrets))
}

type maskerKey struct{}

// WithMasker returns the context for a session's code, through which that code can add secrets.
func WithMasker(ctx context.Context, m *Masker) context.Context {
	return context.WithValue(ctx, maskerKey{}, m)
}

// MaskerOf returns nil unless ctx comes from [WithMasker].
func MaskerOf(ctx context.Context) *Masker {
	m, _ := ctx.Value(maskerKey{}).(*Masker)
	return m
}
