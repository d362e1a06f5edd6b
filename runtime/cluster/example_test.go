package cluster_test

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/cluster"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func replica(ctx context.Context, pool *pgxpool.Pool, agent runtime.Agent) error {
	log, err := postgres.New(ctx, pool) // or postgres.Open(ctx, url)
	if err != nil {
		return err
	}
	defer log.Close()
	worker, err := cluster.Open(ctx, log, agent, cluster.Config{MaxSessions: 64})
	if err != nil {
		return err
	}
	<-ctx.Done() // meanwhile, the service calls worker.Send, worker.Approve and so on
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 25*time.Second)
	defer cancel()
	return worker.Drain(grace)
}

// Each replica of a service runs this, here with a scripted model.
func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer pool.Close()
	agent := runtime.Agent{Name: "support", Model: runtimetest.Script(runtimetest.Say("Hello.")), Policy: policy.MustParse(policy.Shipped())}
	fmt.Println(replica(ctx, pool, agent))
}
