//go:build unix

package cluster_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

const (
	sessionsPerFault = 75
	takeOverLimit    = 15 * time.Second
	rootPrefix       = "root-"
	parentPrefix     = rootPrefix + "parent-"
)

var throughPooler = flag.Bool("chaos.pooler", false, "have the workers reach their database through PgBouncer")

func TestSessionsOutliveTheirWorkersAndTheirDatabase(t *testing.T) {
	if os.Getenv(nameVariable) != "" {
		beWorker()
	}
	if testing.Short() {
		t.Skip("it waits for leases to lapse")
	}
	t.Parallel()
	c := newChaos(t)
	c.killOne()
	c.freezeOne()
	c.drainOne()
	c.crashDatabaseAndKillOne()
	c.until("every session to be at rest", func() bool {
		return len(c.column("select id from agentlog.sessions where due is not null union all select session from agentlog.leases where until > now()")) == 0
	})
	for _, w := range c.workers {
		w.signal(syscall.SIGTERM)
	}
	for _, w := range c.workers {
		c.awaitExit(w)
	}
	c.audit()
}

// PgBouncer refuses every client for 15 seconds after it has failed to reach the database, however soon that is back.
func TestACallOutlastsARestartOfTheDatabaseBehindAPooler(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the pooler to try again")
	}
	t.Parallel()
	db := startDatabase(t)
	log := postgrestest.Open(t, postgrestest.StartPooler(t, db.url).URL)
	db.crash()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := log.Heads(ctx); err == nil {
		t.Fatal("the database still answers")
	}
	db.start()
	if _, err := log.Heads(t.Context()); err != nil {
		t.Error(err)
	}
}

type chaos struct {
	*testing.T
	world
	db      *database
	log     *postgres.Log
	poster  *runtime.Runtime // it drives nothing
	workers [3]*process
	started int
	posted  int
	// fates are what must come of the calls that the faults have hit.
	fates map[entry]fate
}

type process struct {
	world
	cmd    *exec.Cmd
	exited chan struct{}
}

func (p *process) signal(signal syscall.Signal) { must(0, p.cmd.Process.Signal(signal)) }

func newChaos(t *testing.T) *chaos {
	c := &chaos{T: t, db: startDatabase(t), world: world{dir: t.TempDir()}, fates: map[entry]fate{}}
	if *throughPooler {
		c.db.url = postgrestest.StartPooler(t, c.db.url, "server_login_retry = 1", "idle_transaction_timeout = 30").URL // as the manual advises
	}
	must(0, os.WriteFile(c.ledgerFile(), nil, 0o600))
	for i := range c.workers {
		c.workers[i] = c.startWorker()
	}
	c.log = postgrestest.Open(t, c.db.url)
	c.poster = must(runtime.Open(t.Context(), c.log, c.agent(), runtimeext.Dispatched(), runtime.WithLogger(slog.New(slog.DiscardHandler))))
	t.Cleanup(func() { must(0, c.poster.Close()) })
	return c
}

func (c *chaos) startWorker() *process {
	c.started++
	p := &process{world: world{c.dir, fmt.Sprint("worker", c.started)}, exited: make(chan struct{})}
	output := must(os.Create(filepath.Join(c.dir, p.worker+".output")))
	defer output.Close()
	p.cmd = exec.CommandContext(c.Context(), must(os.Executable()), "-test.run=^"+c.Name()+"$")
	p.cmd.Env = append(os.Environ(), urlVariable+"="+c.db.url, worldVariable+"="+c.dir, nameVariable+"="+p.worker)
	p.cmd.Stdout, p.cmd.Stderr = output, output
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // if the test dies, the kernel hangs up on a frozen group that it has orphaned
	must(p.cmd.StdinPipe())
	must(0, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // ProcessState has it
	}()
	c.Cleanup(func() {
		if <-p.exited; c.Failed() { // the end of the test's context has killed it
			c.Logf("%s, %v:\n%.4000s", p.worker, p.cmd.ProcessState, must(os.ReadFile(output.Name())))
		}
	})
	return p
}

func (c *chaos) awaitExit(p *process) {
	select {
	case <-p.exited:
	case <-time.After(30 * time.Second):
		c.Fatalf("%s has not drained", p.worker)
	}
	if !p.cmd.ProcessState.Success() {
		c.Fatalf("%s did not drain: %v", p.worker, p.cmd.ProcessState)
	}
}

func (c *chaos) until(what string, holds func() bool) {
	c.Helper()
	for giveUp := time.Now().Add(45 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(giveUp) {
			c.Fatal("gave up waiting for " + what)
		}
	}
}

func (c *chaos) column(statement string) []string {
	ctx, cancel := context.WithTimeout(c.Context(), 30*time.Second)
	defer cancel()
	pool, _ := c.log.Database()
	return must(pgx.CollectRows(must(pool.Query(ctx, statement)), pgx.RowTo[string]))
}

func (c *chaos) events(session string) (all []eventlog.Event) {
	for e, err := range eventlog.Events(c.log.Read(c.Context(), session, 0)) {
		if !errors.Is(err, eventlog.ErrNotFound) { // a child's lease comes before its first event
			all = append(all, must(e, err))
		}
	}
	return all
}

// busy posts more sessions than there are places, and returns once each victim holds a call at every point, while the rest go on.
// The gate has every worker take its share, however slow it is to start.
func (c *chaos) busy(victims ...*process) (held []map[string]entry) {
	must(0, os.WriteFile(c.gateFile(), nil, 0o600))
	for range sessionsPerFault {
		c.posted++
		must(0, c.poster.Post(c.Context(), fmt.Sprint([]string{rootPrefix, parentPrefix}[c.posted%2], c.posted), "Write."))
	}
	c.until("every worker to be full", func() bool {
		return len(c.column("select session from agentlog.leases where until > now() and session like '"+rootPrefix+"%'")) >= len(c.workers)*placesPerWorker
	})
	for _, victim := range victims {
		for _, point := range holdPoints {
			must(0, os.WriteFile(victim.armed(point), nil, 0o600))
		}
	}
	must(0, os.Remove(c.gateFile()))
	for _, victim := range victims {
		calls := map[string]entry{}
		for _, point := range holdPoints {
			var call entry
			c.until(victim.worker+" to hold a call "+point, func() bool {
				text, err := os.ReadFile(victim.held(point))
				return err == nil && json.Unmarshal(text, &call) == nil
			})
			calls[point] = call
		}
		held = append(held, calls)
	}
	return held
}

// expect takes the fate of the call that was held before its plain write. That of the others follows from it.
func (c *chaos) expect(held map[string]entry, unwritten fate) {
	fates := map[string]fate{beforePlain: unwritten, afterPlain: doubtedWritten, inChild: doubtedWritten, beforeChecked: notRun, afterChecked: done}
	for point, call := range held {
		if c.fates[call] = fates[point]; unwritten == done {
			c.fates[call] = done
		}
	}
}

func (c *chaos) killOne() {
	held := c.busy(c.workers[0])[0]
	c.expect(held, doubtedUnwritten)
	at := time.Now()
	c.workers[0].signal(syscall.SIGKILL)
	c.workers[0] = c.startWorker()
	if took := c.takeOver("kill", at, held); took > takeOverLimit {
		c.Errorf("a dead worker's sessions took %v to move, and the limit is %v", took, takeOverLimit)
	}
}

// freezeOne has a write come after its session has moved. The next fault then needs the thawed worker to take its share.
func (c *chaos) freezeOne() {
	frozen := c.workers[1]
	held := c.busy(frozen)[0]
	c.expect(held, doubtedWritten)
	at := time.Now()
	frozen.signal(syscall.SIGSTOP)
	c.takeOver("freeze", at, held)
	frozen.letGo()
	frozen.signal(syscall.SIGCONT)
	c.until("the late write", func() bool { return slices.Contains(c.ledger(), held[beforePlain]) })
}

func (c *chaos) drainOne() {
	held := c.busy(c.workers[2])[0]
	c.expect(held, done)
	drained, at := c.workers[2], time.Now()
	drained.signal(syscall.SIGTERM)
	c.workers[2] = c.startWorker()
	c.takeOver("drain", at, held)
	c.awaitExit(drained)
}

// crashDatabaseAndKillOne has one worker's calls return while there is no database to record them in.
func (c *chaos) crashDatabaseAndKillOne() {
	held := c.busy(c.workers[0], c.workers[1])
	c.expect(held[0], doubtedUnwritten)
	c.expect(held[1], done)
	at := time.Now()
	c.db.crash()
	c.workers[0].signal(syscall.SIGKILL)
	c.workers[1].letGo()
	c.db.start()
	must(c.log.Head(c.Context(), "s")) // it waits for a pooler to find the database again
	pool, _ := c.log.Database()
	pool.Reset() // the test's own statements are not tried twice
	c.Logf("the database was away for %v", time.Since(at).Round(time.Millisecond))
	c.workers[0] = c.startWorker()
	c.takeOver("kill during the crash", at, held[0])
}

// takeOver waits until each session that has a lease has been claimed anew or has come to rest.
// It returns how long after the fault the last was claimed, by the times in the log.
func (c *chaos) takeOver(fault string, at time.Time, held map[string]entry) (longest time.Duration) {
	sessions := c.column("select session from agentlog.leases where session not like '" + eventlog.SystemPrefix + "%'")
	for _, call := range held {
		sessions = append(sessions, call.Session)
	}
	moved := map[string]bool{}
	for _, session := range sessions {
		c.until(session+" to move after the "+fault, func() bool {
			state, err := projector.Load(c.Context(), c.log, session)
			if errors.Is(err, eventlog.ErrNotFound) { // a child that had not begun
				return true
			}
			atRest := !folded(must(state, err)).NeedsDriver()
			claimed, again := c.claimAfter(session, at)
			if again {
				moved[session], longest = true, max(longest, claimed.Sub(at))
			}
			return atRest || again
		})
	}
	for point, call := range held {
		if !moved[call.Session] {
			c.Errorf("the %s did not move %s, which was held %s", fault, call.Session, point)
		}
	}
	c.Logf("%s: %d sessions moved, the last after %v", fault, len(moved), longest.Round(time.Millisecond))
	return longest
}

// claimAfter finds the first claim after a time, other than the session's first.
func (c *chaos) claimAfter(session string, at time.Time) (claimed time.Time, found bool) {
	claims := 0
	for _, e := range c.events(session) {
		if _, isClaim := e.Body.(*eventlog.Claimed); isClaim {
			if claims++; claims > 1 && e.At.Time().After(at) {
				return e.At.Time(), true
			}
		}
	}
	return time.Time{}, false
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *fold.State { return (*fold.State)(s) }
