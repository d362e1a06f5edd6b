//go:build unix

package main_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

const (
	crashCustomers = 16
	// A session has two messages. The scripted model meets each with three turns of writes, and then an answer.
	messagesEach, turnsEach = 2, 4
	crashPolicy             = `{default: allow, rules: [{name: large, when: 'command.contains("/2 ")', then: ask}]}`
	ledgerFile              = "ledger"
)

// moment is the point in a server's work at which it is killed.
type moment int

const (
	atFirstWrite moment = iota // as it makes the log, or takes up what the last kill left
	underLoad
	whileStarting
)

var moments = []moment{atFirstWrite, underLoad, whileStarting, underLoad, underLoad}

// TestKillsUnderLoad sends SIGKILL to a server that drives many sessions. docs/figures.md says what it shows.
// The seed chooses the moments, but not how the processes are scheduled, so it does not repeat a run.
func TestKillsUnderLoad(t *testing.T) {
	kills := 2 * len(moments)
	if asked := os.Getenv("AGENTLOG_TEST_KILLS"); asked != "" {
		kills = must(strconv.Atoi(asked))
	} else if testing.Short() {
		kills = len(moments)
	}
	seed := must(strconv.ParseUint(cmp.Or(os.Getenv("AGENTLOG_TEST_SEED"), "1"), 10, 64))
	c, random := newCrashes(newUser(t)), rand.New(rand.NewPCG(seed, 0))
	var follower *process
	for n := range kills {
		c.kill(moments[n%len(moments)], random.Float64())
		if t.Failed() {
			t.Fatalf("at kill %d of seed %d", n+1, seed)
		}
		if follower == nil { // there is a log now
			follower = c.start("tail", "--json")
		}
	}
	c.finish()
	check(follower.Process.Signal(syscall.SIGTERM))
	_ = follower.Wait() // it exits as one that was interrupted
	followed := c.noteFollowed(follower)

	end := c.audit(c.sessions)
	c.replaysExactly()
	t.Logf("%d kills: %+v", kills, c.landed)
	t.Logf("%d sessions, %d events shown to tail: %+v", len(c.sessions), followed, end)
	if end.Completed+end.InDoubt != len(c.sessions) {
		t.Error("some sessions neither came to their end nor wait in doubt")
	}
	if c.landed.InWrite == 0 || c.landed.InModelCall == 0 || end.Effects == 0 || followed == 0 {
		t.Error("the kills met no work in flight, or nobody saw it, so they show nothing")
	}
}

var sessionName = regexp.MustCompile(`order-\d+`)

// refunding is the scripted model. A write names its place in the session, so one that is made again has the same name.
func refunding(r modelserver.Request) modelserver.Answer {
	write := func(suffix string) runtime.Reply {
		return executes(fmt.Sprintf("echo %s/%d%s >> %s", sessionName.FindString(r.Body), r.Turn, suffix, ledgerFile))
	}
	switch r.Turn % turnsEach {
	case 0:
		return modelserver.Answer{Reply: say("Refunded.")}
	case 1:
		return modelserver.Answer{Reply: together(write("a"), write("b"))}
	}
	return modelserver.Answer{Reply: write("")}
}

// crashes holds what outlives each server: the customers, and what they have been told.
type crashes struct {
	*user
	model     *modelserver.Server
	customers [crashCustomers]customer
	startUp   time.Duration // of the latest server that came up
	landed    killCounts
	shown     atomic.Int64 // events, by the present server

	mu       sync.Mutex
	sessions []*receipts
}

// killCounts counts the kills by what the server was doing, which may be several of these at once. A server is in
// recovery from its first commit until it has shown a customer anything.
type killCounts struct{ BeforeServing, InRecovery, InFlight, InModelCall, InWrite int }

func newCrashes(u *user) *crashes {
	c := &crashes{user: u}
	_, c.model = u.serve(refunding)
	u.write("policy.yaml", crashPolicy)
	u.write(ledgerFile, "")
	return c
}

// serverRun is one run of the server. The customers start to use it as soon as it listens.
type serverRun struct {
	*process
	served    atomic.Bool
	customers sync.WaitGroup
	dismiss   context.CancelFunc
}

func (c *crashes) begin(closing bool) *serverRun {
	c.shown.Store(0)
	ctx, dismiss := context.WithCancel(c.Context())
	began := time.Now()
	l := &serverRun{dismiss: dismiss, process: c.start("serve", "--listen", "0", "--json", "--model", "anthropic:scripted", "--base-url", c.model.URL, "--policy", "policy.yaml")}
	l.customers.Go(func() {
		var at site
		for ; json.Unmarshal([]byte(l.stdout.String()), &at) != nil; time.Sleep(time.Millisecond) {
			if ctx.Err() != nil {
				return
			}
		}
		c.startUp = time.Since(began)
		l.served.Store(true)
		for i := range c.customers {
			l.customers.Go(func() { c.customers[i].clientRun(ctx, clientRun{c, at.URL, at.Token, closing}) })
		}
	})
	return l
}

// kill starts a server and kills it. fraction, from 0 to 1, places the kill within its moment.
func (c *crashes) kill(when moment, fraction float64) {
	const mostEvents, recovery = 1500, 5 * time.Millisecond
	written, startUp, first := c.lastWritten(), c.startUp, len(c.sessions)
	open := c.openSessions()
	l := c.begin(false)
	wait := func(what string, holds func() bool) {
		until(c.T, what, func() bool { return holds() || c.Failed() || l.stderr.String() != "" })
	}
	switch when {
	case whileStarting:
		time.Sleep(time.Duration(fraction * float64(startUp)))
	case atFirstWrite:
		wait("the log to be written", func() bool { return c.lastWritten() != written })
		time.Sleep(time.Duration(fraction * float64(recovery)))
	case underLoad:
		wait("the sessions to go on", func() bool { return c.shown.Load() > int64(fraction*mostEvents) })
	}
	check(l.Process.Kill())
	l.dismiss()
	l.customers.Wait()
	if l.ends(-1); l.stderr.String() != "" {
		c.Errorf("the server complained: %s", l.stderr.String())
	}
	found := c.audit(append(open, c.sessions[first:]...))
	countIf(&c.landed.BeforeServing, !l.served.Load())
	countIf(&c.landed.InRecovery, found.Moved > 0 && c.shown.Load() == 0)
	countIf(&c.landed.InFlight, found.ModelCalls+found.Writes > 0)
	countIf(&c.landed.InModelCall, found.ModelCalls > 0)
	countIf(&c.landed.InWrite, found.Writes > 0)
}

// finish lets a last server take every open session as far as it can go with nobody to settle a doubt.
func (c *crashes) finish() {
	l := c.begin(true)
	defer l.dismiss()
	var left atomic.Bool
	go func() {
		l.customers.Wait()
		left.Store(true)
	}()
	until(c.T, "the sessions to end", left.Load)
	check(l.Process.Signal(syscall.SIGTERM))
	l.ends(0)
}

func (c *crashes) lastWritten() (at time.Time) {
	if info, err := os.Stat(c.path("agentlog.db")); err == nil {
		at = info.ModTime()
	}
	return at
}

func (c *crashes) openSessions() (open []*receipts) {
	for _, customer := range c.customers {
		if customer.receipts != nil {
			open = append(open, customer.receipts)
		}
	}
	return open
}
