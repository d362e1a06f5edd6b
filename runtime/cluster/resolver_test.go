package cluster_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/cluster"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestAWorkerServesEveryAgentOfAResolver(t *testing.T) {
	r := newRig(t, "default: allow", nil)
	model := script.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		return script.Say(request.Prompt), nil
	})
	agents := runtime.Resolver{Names: []string{"till", "desk"}, Policy: r.agent.Policy, Resolve: func(_ context.Context, s runtime.Session) (runtime.Agent, error) {
		if s.Labels["tier"] == "tin" {
			return runtime.Agent{}, eventlog.Invalid(errors.New("no such tier"))
		}
		return runtime.Agent{Model: model, Prompt: s.Agent + " " + s.Tenant + " " + s.Labels["tier"], Secrets: []string{"key-of-" + s.Tenant}}, nil
	}}
	w := must(cluster.Open(r.ctx, postgrestest.Open(t, r.url), agents, cluster.Config{}))
	defer w.Close()
	labels := func(tenant, tier string) runtime.SendOption {
		return runtime.Labels(map[string]string{"tenant": tenant, "tier": tier})
	}
	got := []string{
		must(w.Send(r.ctx, "1", "Mine is key-of-acme.", labels("acme", "free"))).Text,
		must(w.Send(r.ctx, "2", "Hi", labels("zeta", "free"), runtime.As("desk"))).Text,
		must(w.Send(r.ctx, "1", "Still key-of-acme.", labels("acme", "gold"))).Text,
	}
	if got := strings.Join(got, ", "); got != "till acme free, desk zeta free, till acme gold" {
		t.Errorf("the answers are %s", got)
	}
	if err := w.Post(r.ctx, "1", "Hi", labels("acme", "tin")); !errors.Is(err, eventlog.ErrInvalid) {
		t.Errorf("a tier with no agent: got %v", err)
	}
	for record, err := range r.log.Read(r.ctx, "1", 0) {
		if strings.Contains(string(must(record, err).Data), "key-of-acme") {
			t.Errorf("event %d holds the tenant's secret", record.Seq)
		}
	}
}
