package properties

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/cluster"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// BenchmarkTenants opens a log of 5,000 sessions, and a runtime or a worker on it, and has one tenant answered. Before
// it closes the last one, it has every tenant answered, and counts the connections.
func BenchmarkTenants(b *testing.B) {
	const sessions = 5000
	agents := runtime.Resolver{Names: []string{"support"}, Policy: policy.MustParse("default: allow"), Resolve: tenantAgent}
	for _, way := range []string{"file", "postgres", "worker"} {
		for _, tenants := range []int{1, 1000} {
			b.Run(fmt.Sprintf("%s/tenants=%d", way, tenants), func(b *testing.B) {
				where := filepath.Join(b.TempDir(), "log.db")
				if way != "file" {
					where = postgrestest.URL(b)
				}
				s := openService(way, where, agents)
				s.answer(sessions, tenants)
				s.close()
				for b.Loop() {
					s = openService(way, where, agents)
					s.answer(1, tenants)
					b.StopTimer()
					s.close()
					b.StartTimer()
				}
				s = openService(way, where, agents)
				defer s.close()
				s.answer(1000, tenants)
				if db, ok := s.log.(*postgres.Log); ok {
					pool, _ := db.Database()
					b.ReportMetric(float64(pool.Stat().TotalConns()), "pooled-connections")
				}
			})
		}
	}
}

func tenantAgent(_ context.Context, s runtime.Session) (runtime.Agent, error) {
	look := func(context.Context, runtime.Call, struct{ Order string }) (string, error) { return s.Tenant, nil }
	return runtime.Agent{
		Prompt: "You help the customers of " + s.Tenant, Secrets: []string{"key-of-" + s.Tenant},
		Tools: []runtime.Tool{runtime.Func("look", "", look, runtime.Read)},
		Model: runtimetest.ModelFunc(func(_ context.Context, r runtime.Request) (runtime.Reply, error) {
			return runtimetest.Say(r.Prompt), nil
		}),
	}, nil
}

type tenantService struct {
	*runtime.Runtime
	log     eventlog.Log
	closers []io.Closer
}

func openService(way, where string, agents runtime.Agents) *tenantService {
	if way == "file" {
		log := must(eventlog.Open(where))
		rt := must(runtime.Open(ctx, log, agents))
		return &tenantService{rt, log, []io.Closer{rt, log}}
	}
	log := must(postgres.Open(ctx, where))
	if way == "worker" {
		w := must(cluster.Open(ctx, log, agents, cluster.Config{}))
		return &tenantService{w.Runtime, log, []io.Closer{w, log}}
	}
	rt := must(runtime.Open(ctx, log, agents))
	return &tenantService{rt, log, []io.Closer{rt, log}}
}

func (s *tenantService) close() {
	for _, c := range s.closers {
		check(c.Close())
	}
}

// answer sends a message to each of the first sessions, 32 at a time.
func (s *tenantService) answer(sessions, tenants int) {
	var group errgroup.Group
	group.SetLimit(32)
	for i := range sessions {
		group.Go(func() error {
			tenant := fmt.Sprint("shop-", i%tenants)
			result, err := s.Send(ctx, fmt.Sprint(i), "Hello", runtime.Labels(map[string]string{"tenant": tenant}))
			if err == nil && result.Text != "You help the customers of "+tenant {
				err = fmt.Errorf("%s was answered %q", tenant, result.Text)
			}
			return err
		})
	}
	check(group.Wait())
}
