package cluster_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/projector"
)

// Three workers, an operator and River share two server connections, on which nothing may be left.
func TestWorkersOutliveARestartOfTheirPooler(t *testing.T) {
	t.Parallel()
	const workers, places, sessions = 3, 4, 30
	pooler := postgrestest.StartPooler(t, postgrestest.URL(t))
	r := newRigOn(t, pooler.URL, "default: allow", paysTwice)
	var begun atomic.Int64
	restarted := make(chan struct{})
	r.during = func(ctx context.Context) error {
		begun.Add(1)
		select {
		case <-restarted:
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	w := r.worker(places)
	for range workers - 1 {
		r.worker(places)
	}
	for i := range sessions {
		must(0, w.Post(r.ctx, fmt.Sprint(i), "Go."))
	}
	r.until("every worker to be full", func() bool { return begun.Load() == workers*places })
	pooler.Restart()
	close(restarted)
	for i := range sessions {
		if result, err := w.Wait(r.ctx, fmt.Sprint(i)); err != nil || result.Status != projector.StatusCompleted {
			t.Errorf("got %+v, %v", result, err)
		}
	}
	if paid := r.paid.Load(); paid != 2*sessions {
		t.Errorf("%d were paid", paid)
	}
}
