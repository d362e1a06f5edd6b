package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/cluster"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

var silent = slog.New(slog.DiscardHandler)

// interposed is a log whose appends go through a function first.
type interposed struct {
	eventlog.Log
	before func(context.Context) error
}

func (l interposed) Append(ctx context.Context, session string, after eventlog.Head, records []eventlog.Record) error {
	if err := l.before(ctx); err != nil {
		return err
	}
	return l.Log.Append(ctx, session, after, records)
}

// leaseless is a log whose leases are all lost when a context ends.
type leaseless struct {
	eventlog.Log
	held context.Context
}

func (l leaseless) Lease(context.Context, string) (context.Context, func(), error) {
	return l.held, func() {}, nil
}

// blockPayments has pay tell that it has begun, and wait until it is let through or cancelled.
func (r *rig) blockPayments() (begun <-chan struct{}, through chan<- struct{}) {
	told, open := make(chan struct{}, 16), make(chan struct{})
	r.during = func(ctx context.Context) error {
		told <- struct{}{}
		select {
		case <-open:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return told, open
}

func TestADriverThatHasLostItsLeaseDoesNotClaim(t *testing.T) {
	r := newRig(t, "default: allow", script.Script(pay, script.Say("Paid.")))
	begun, through := r.blockPayments()
	held, lose := context.WithCancelCause(r.ctx)
	defer lose(nil)
	var successor *cluster.Worker
	cutOff := sync.OnceFunc(func() {
		lose(eventlog.ErrBusy)
		successor = r.worker(1)
		<-begun
	})
	poster := must(runtime.Open(r.ctx, r.log, r.agent, runtimeext.Dispatched()))
	defer poster.Close()
	must(0, poster.Post(r.ctx, "s", "Go."))
	stale := must(runtime.Open(r.ctx, interposed{leaseless{r.log, held}, func(context.Context) error { cutOff(); return nil }}, r.agent, runtimeext.Dispatched()))
	defer stale.Close()
	if _, err := runtimeext.Drive(r.ctx, stale, "s"); !errors.Is(err, eventlog.ErrBusy) {
		t.Errorf("got %v", err)
	}
	close(through)
	r.expect(successor.Wait(r.ctx, "s"))(projector.StatusCompleted, 1)
}

func TestASessionWhoseChildCannotBeDrivenIsTriedEverMoreSeldom(t *testing.T) {
	r := newRig(t, "default: allow", script.Script(pay, script.Say("Paid.")))
	child := r.agent
	child.Name, r.agent.Tools = "clerk", []runtime.Tool{runtime.Child("ask", "", &child)}
	r.agent.Model = script.Script(script.Call("ask", `{"task":"Pay."}`), script.Say("Done."))
	begun, _ := r.blockPayments()
	w := r.worker(1)
	must(0, w.Post(r.ctx, "s", "Go."))
	<-begun
	must(0, w.Close())
	before := must(projector.Load(r.ctx, r.log, "s"))
	_, release, err := r.log.Lease(r.ctx, folded(before).Batch()[0].Child)
	must(0, err)
	w = r.worker(1)
	r.until("the wait to have grown", func() bool {
		return r.count("select count(*) from @.sessions where due > now() + interval '2 seconds'") == 1
	})
	if grown := must(r.log.Head(r.ctx, "s")).Seq - before.Head().Seq; grown > 12 {
		t.Errorf("it has gained %d events", grown)
	}
	release()
	r.expect(w.Wait(r.ctx, "s"))(projector.StatusWaiting, 0)
}

func (r *rig) stranger(logger *slog.Logger) {
	w := must(cluster.Open(r.ctx, postgrestest.Open(r.T, r.url), r.agent, cluster.Config{Logger: logger}, runtime.Only(func(*projector.State) bool { return false })))
	r.Cleanup(func() { must(0, w.Close()) })
}

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestASessionThatOneWorkerRefusesIsLeftToOthers(t *testing.T) {
	r := newRig(t, "default: allow", script.Script(script.Say("Done.")))
	said := make(lines, 1)
	r.stranger(slog.New(slog.NewTextHandler(said, nil)))
	alone := must(runtime.Open(r.ctx, r.log, r.agent, runtime.OnDemand()))
	must(alone.Send(r.ctx, "finished", "Go."))
	must(0, alone.Close())
	must(r.Label(r.ctx, "finished", map[string]string{"marked": "again"}))
	r.until("a finished session to be let go", func() bool { return r.count("select count(due) from @.sessions") == 0 })

	poster := must(runtime.Open(r.ctx, r.log, r.agent, runtimeext.Dispatched()))
	defer poster.Close()
	for i := range 5 {
		must(0, poster.Post(r.ctx, fmt.Sprint(i), "Go."))
	}
	if line := <-said; !strings.Contains(line, "waits for another worker") {
		t.Errorf("it said %s", line)
	}
	if n := r.count("select count(*) from @.sessions where due > now() + interval '15 seconds'"); n > 0 {
		t.Errorf("%d sessions are hidden from the others", n)
	}
	w := r.worker(8)
	for i := range 5 {
		r.expect(w.Wait(r.ctx, fmt.Sprint(i)))(projector.StatusCompleted, 0)
	}
}

func TestLeasesAreKeptWhileTheServiceUsesItsWholePool(t *testing.T) {
	r := newRig(t, "default: allow", script.Script())
	shared, schema := r.log.Database()
	config := shared.Config()
	config.MaxConns = 1
	pool := must(pgxpool.NewWithConfig(r.ctx, config))
	defer pool.Close()
	log := must(postgres.New(r.ctx, pool, postgres.Schema(schema), postgres.WithLogger(silent)))
	defer log.Close()
	held, release, err := log.Lease(r.ctx, "s")
	must(0, err)
	defer release()
	defer must(pool.Acquire(r.ctx)).Release()
	const ends = "select extract(epoch from until)::integer from @.leases"
	first := r.count(ends)
	r.until("the lease to be renewed or lost", func() bool { return held.Err() != nil || r.count(ends) > first })
	must(0, held.Err())
}

func TestCloseGivesUpOnALogThatIsAway(t *testing.T) {
	r := newRig(t, "default: allow", script.Script(pay))
	begun, _ := r.blockPayments()
	away := make(chan struct{})
	rt := must(runtime.Open(r.ctx, interposed{r.log, func(ctx context.Context) error {
		select {
		case <-away:
		default:
			return nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Minute):
			t.Error("Close still waits")
		}
		return eventlog.ErrClosed
	}}, r.agent, runtime.WithLogger(silent)))
	must(0, rt.Post(r.ctx, "s", "Go."))
	<-begun
	close(away)
	must(0, rt.Close())
}

func TestAnAgentWhoseSessionsWouldNeverBeDueIsRefused(t *testing.T) {
	r := newRig(t, "default: allow", script.Script(script.Say("Done.")))
	for _, r.agent.Name = range []string{"a\x00b", strings.Repeat("n", 1025)} {
		if w, err := cluster.Open(r.ctx, r.log, r.agent, cluster.Config{Logger: silent}); err == nil {
			t.Errorf("%.10q has a worker", r.agent.Name)
			must(0, w.Close())
		}
	}
	r.agent.Name = strings.Repeat("n", 1024)
	r.expect(r.worker(1).Send(r.ctx, "s", "Go."))(projector.StatusCompleted, 0)
}

// Closing a pool waits for every connection that is in use.
func TestAClosedWorkerLeavesNoStatementWaiting(t *testing.T) {
	r := newRig(t, "default: allow", script.Script(script.Say("Done.")))
	alone := must(runtime.Open(r.ctx, r.log, r.agent, runtime.OnDemand()))
	must(alone.Send(r.ctx, "s", "Go."))
	must(0, alone.Close())
	pool, schema := r.log.Database()
	holder := must(pool.Begin(r.ctx))
	defer func() { must(0, holder.Rollback(context.Background())) }()
	must(holder.Exec(r.ctx, "select from "+schema+".sessions for update"))

	log := postgrestest.Open(t, r.url+"&application_name="+schema)
	w := must(cluster.Open(r.ctx, log, r.agent, cluster.Config{Logger: silent}))
	r.until("the worker to wait for the row", func() bool {
		return r.count("select count(*) from pg_stat_activity where application_name = '@' and wait_event = 'transactionid'") > 0
	})
	must(0, w.Close())
	own, _ := log.Database()
	r.until("its connections to be free", func() bool { return own.Stat().AcquiredConns() == 0 })
}
