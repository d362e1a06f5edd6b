package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/cluster"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// rig is workers that each have connections of their own, as processes would, and an operator that knows nothing of them.
type rig struct {
	*testing.T
	*runtime.Operator
	ctx   context.Context // only ends a test that has hung
	url   string
	log   *postgres.Log
	agent runtime.Agent
	paid  atomic.Int64
	// during, if set, is what the tool pay does before it pays.
	during func(context.Context) error
}

func newRig(t *testing.T, rules string, model runtime.Model) *rig {
	t.Parallel()
	return newRigOn(t, postgrestest.URL(t), rules, model)
}

func newRigOn(t *testing.T, url, rules string, model runtime.Model) *rig {
	r := &rig{T: t, url: url}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	r.ctx, r.log = ctx, postgrestest.Open(t, r.url)
	r.Operator = must(runtime.Operate(r.log))
	r.agent = runtime.Agent{Name: "till", Model: model, Policy: policy.MustParse(rules), Tools: []runtime.Tool{
		runtime.Func("pay", "", func(ctx context.Context, _ runtime.Call, _ struct{}) (int64, error) {
			if r.during != nil {
				if err := r.during(ctx); err != nil {
					return 0, err
				}
			}
			return r.paid.Add(1), nil
		}),
	}}
	t.Cleanup(func() {
		reports, _, err := replay.Run(context.Background(), source.FromLog(r.log, "log"), replay.Options{})
		if err != nil || reports[0].Summary.Unchanged != reports[0].Summary.Sessions {
			t.Errorf("not every session replays exactly: %v, %+v", err, reports)
		}
	})
	return r
}

func (r *rig) worker(sessions int) *cluster.Worker {
	w := must(cluster.Open(r.ctx, postgrestest.Open(r.T, r.url), r.agent, cluster.Config{MaxSessions: sessions, Logger: slog.New(slog.DiscardHandler)}))
	r.Cleanup(func() { must(0, w.Close()) })
	return w
}

func (r *rig) expect(result runtime.Result, err error) func(projector.Status, int64) runtime.Result {
	return func(status projector.Status, paid int64) runtime.Result {
		r.Helper()
		if err != nil || result.Status != status || r.paid.Load() != paid {
			r.Fatalf("got %+v, %v, with %d paid; want %s, with %d", result, err, r.paid.Load(), status, paid)
		}
		return result
	}
}

// count runs a statement, in which @ stands for the schema.
func (r *rig) count(statement string) (n int) {
	pool, schema := r.log.Database()
	must(0, pool.QueryRow(r.ctx, strings.ReplaceAll(statement, "@", schema)).Scan(&n))
	return n
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for ; !holds(); time.Sleep(5 * time.Millisecond) {
		if r.ctx.Err() != nil {
			r.Fatal("gave up waiting for " + what)
		}
	}
}

var (
	pay       = script.Call("pay", "{}")
	paysTwice = script.Script(pay, pay, script.Say("Paid."))
)

func TestWorkersThatStartTogetherShareTheSessions(t *testing.T) {
	r := newRig(t, "default: allow", paysTwice)
	const each = 4
	var busy, all sync.WaitGroup
	busy.Add(3 * each)
	var arrived atomic.Int64
	r.during = func(context.Context) error { // it takes every place of every worker to get past here
		if arrived.Add(1) <= 3*each {
			busy.Done()
		}
		busy.Wait()
		return nil
	}
	for i := range 3 {
		all.Go(func() {
			w := r.worker(each)
			for j := range 10 {
				all.Go(func() {
					for range 2 {
						if result, err := w.Send(r.ctx, fmt.Sprint(i, "-", j), "Go.", runtime.Once("1")); err != nil || result.Text != "Paid." {
							t.Errorf("got %+v, %v", result, err)
						}
					}
				})
			}
		})
	}
	if all.Wait(); r.paid.Load() != 60 {
		t.Errorf("%d were paid", r.paid.Load())
	}
}

func TestASessionThatWaitsHoldsNoWorkerAndAnyoneCanWakeIt(t *testing.T) {
	r := newRig(t, "default: ask", paysTwice)
	w := r.worker(1)
	first := r.expect(w.Send(r.ctx, "a", "Go."))(projector.StatusWaiting, 0)
	r.expect(w.Send(r.ctx, "b", "Go."))(projector.StatusWaiting, 0)
	r.until("all to be at rest", func() bool {
		return r.count("select (select count(*) from @.leases) + (select count(due) from @.sessions) + (select count(*) from @.river_job where finalized_at is null)") == 0
	})
	must(0, w.Close())
	must(0, r.Approve(r.ctx, "a", first.Pending[0].Call, runtime.ForSession())) // while no worker runs
	r.expect(r.worker(1).Wait(r.ctx, "a"))(projector.StatusCompleted, 2)
	if _, err := w.Send(r.ctx, "c", "Go."); !errors.Is(err, runtime.ErrClosed) {
		t.Errorf("a closed worker: %v", err)
	}
}

func TestATimeThatComesIsKeptByAnyWorker(t *testing.T) {
	r := newRig(t, "default: ask\napproval: {timeout: 1s}", script.Script(pay, script.Say("Nobody answered.")))
	first := r.worker(1)
	must(first.Send(r.ctx, "s", "Go."))
	must(0, first.Close())
	r.worker(1)
	r.until("the request to lapse", func() bool { return must(projector.Load(r.ctx, r.log, "s")).Status() == projector.StatusCompleted })
}

func TestALongWaitForARetryOrANewPeriodHoldsNoWorker(t *testing.T) {
	busy := script.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
		return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultTransient, RetryAfter: time.Hour, Err: errors.New("not now")}
	})
	for rules, model := range map[string]runtime.Model{
		"retry: {attempts: 3, within: 24h}": busy,
		"prices: {'*': {input: 1000, output: 0}}\nsystem: {cost: {usd: 1.5, per: 400000h}, wait: 400000h}": script.Script(script.Using(1000, 0, pay), script.Say("Paid.")),
	} {
		t.Run("", func(t *testing.T) {
			r := newRig(t, "default: allow\n"+rules, model)
			w := r.worker(1)
			for _, id := range []string{"a", "b"} {
				must(0, w.Post(r.ctx, id, "Go."))
			}
			r.until("both to be put off", func() bool {
				return r.count("select count(*) from @.sessions where due > now() + interval '10 minutes'") == 2 && r.count("select count(*) from @.leases") == 0
			})
			must(0, r.Cancel(r.ctx, "a"))
			if result := must(w.Wait(r.ctx, "a")); result.StopReason != eventlog.StopCancelled {
				t.Errorf("got %+v", result)
			}
		})
	}
}

func TestJobsMayBeLostOrRepeated(t *testing.T) {
	r := newRig(t, "default: allow", paysTwice)
	through := make(chan struct{})
	r.during = func(context.Context) error { <-through; return nil }
	w := r.worker(1)
	for _, id := range []string{"a", "b", "c"} {
		must(0, w.Post(r.ctx, id, "Go."))
	}
	r.until("two jobs to wait", func() bool { return r.count("select count(*) from @.river_job where state = 'available'") >= 2 })
	r.count("with lost as (delete from @.river_job where state = 'available' returning 1) select count(*) from lost")
	r.count(`with again as (insert into @.river_job (kind, queue, args, max_attempts)
		select kind, queue, args, 1 from @.river_job, generate_series(1, 20) returning 1) select count(*) from again`)
	r.worker(8)
	close(through)
	must(w.Wait(r.ctx, "a"))
	must(w.Wait(r.ctx, "b"))
	r.expect(w.Wait(r.ctx, "c"))(projector.StatusCompleted, 6)
}

func TestAWorkerDrainsAtASafePoint(t *testing.T) {
	for _, inChild := range []bool{false, true} {
		t.Run(fmt.Sprint("in a child: ", inChild), func(t *testing.T) {
			r := newRig(t, "default: allow", paysTwice)
			if child := r.agent; inChild {
				child.Name, r.agent.Tools = "clerk", []runtime.Tool{runtime.Child("ask", "", &child)}
				r.agent.Model = script.Script(script.Call("ask", `{"task":"Pay."}`), script.Say("Done."))
			}
			started, through := make(chan struct{}, 2), make(chan struct{})
			r.during = func(ctx context.Context) error {
				started <- struct{}{}
				<-through
				return ctx.Err()
			}
			first := r.worker(1)
			must(0, first.Post(r.ctx, "s", "Go."))
			<-started
			drained := make(chan error)
			go func() { drained <- first.Drain(r.ctx) }()
			r.until("it to drain", func() bool {
				_, err := runtimeext.Drive(r.ctx, first.Runtime, "other")
				return errors.Is(err, runtime.ErrClosed)
			})
			close(through)
			if err := <-drained; err != nil || r.paid.Load() != 1 {
				t.Fatalf("after draining: %v, with %d paid", err, r.paid.Load())
			}
			r.expect(r.worker(1).Wait(r.ctx, "s"))(projector.StatusCompleted, 2)
		})
	}
}

func TestADrainThatRunsOutLeavesTheCallInDoubt(t *testing.T) {
	r := newRig(t, "default: allow", paysTwice)
	ctx, runOut := context.WithCancel(r.ctx)
	r.during = func(ctx context.Context) error {
		runOut()
		<-ctx.Done()
		return ctx.Err()
	}
	first := r.worker(1)
	must(0, first.Post(r.ctx, "s", "Go."))
	<-ctx.Done()
	if err := first.Drain(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if pending := r.expect(r.worker(1).Wait(r.ctx, "s"))(projector.StatusWaiting, 0).Pending; pending[0].Reason != projector.WaitInDoubt {
		t.Errorf("got %+v", pending)
	}
}

func TestTheKillSwitchHoldsAcrossWorkers(t *testing.T) {
	r := newRig(t, "default: allow", paysTwice)
	var started atomic.Int64
	r.during = func(ctx context.Context) error {
		started.Add(1)
		<-ctx.Done()
		return ctx.Err()
	}
	w := r.worker(2)
	r.worker(2)
	for i := range 6 {
		must(0, w.Post(r.ctx, fmt.Sprint(i), "Go."))
	}
	r.until("both to be full", func() bool { return started.Load() == 4 })
	must(0, r.Kill(r.ctx))
	for i := range 6 {
		if result := r.expect(w.Wait(r.ctx, fmt.Sprint(i)))(projector.StatusStopped, 0); result.StopReason != eventlog.StopKilled || started.Load() != 4 {
			t.Errorf("got %+v, and %d calls have started", result, started.Load())
		}
	}
}

// Each call costs a dollar, as its estimate says, and is made only if half as much again is left.
// Quick ones are over before a worker has seen what the others did meanwhile.
func TestTheCostBudgetHoldsAcrossWorkers(t *testing.T) {
	const workers, tokens = 3, 1000
	for budget, latency := range map[int64]time.Duration{20: 300 * time.Millisecond, 100: 0} {
		t.Run(latency.String(), func(t *testing.T) {
			var calls atomic.Int64
			r := newRig(t, fmt.Sprintf("default: allow\nprices: {'*': {input: 1000, output: 0}}\nsystem: {cost: {usd: %d.75, per: 876000h}}", budget),
				script.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
					calls.Add(1)
					time.Sleep(latency)
					return script.Using(tokens, 0, script.Say("Done.")), nil
				}))
			var text strings.Builder
			for tokencount.Text(text.String()) < tokens {
				text.WriteString("word ")
			}
			var w *cluster.Worker
			for range workers {
				w = r.worker(20)
			}
			var all sync.WaitGroup
			for i := range 2 * budget {
				all.Go(func() { must(w.Send(r.ctx, fmt.Sprint(i), text.String())) })
			}
			// Each other worker may have set aside a sixteenth of the budget, or one call.
			if all.Wait(); calls.Load() < budget || calls.Load() > budget+(workers-1)*max(budget/16, 1) {
				t.Errorf("%d calls were made on a budget for %d", calls.Load(), budget)
			}
		})
	}
}
