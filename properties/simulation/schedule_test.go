package simulation

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// sim is one run. Whatever the runtime asks of the log, the model or a tool waits, and at each step,
// once every goroutine is blocked, the seed lets one of them go on or upsets something.
type sim struct {
	mu sync.Mutex // guards everything, but is let go while a goroutine waits for its step
	ledger
	scenario scenario
	disk     disk
	leases   []*lease
	nodes    []*process // the runtimes
	desk     *process   // the person's own, with an operator and no runtime
	person   person
	skew     atomic.Int64 // of the wall clock, in nanoseconds

	waiting []*waiter
	spawned int  // goroutines that have not returned
	calm    bool // the faults are over
}

type waiter struct {
	process *process
	what    string
	goOn    chan dice
}

func (s *sim) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

func (s *sim) now() time.Time { return time.Now().Add(time.Duration(s.skew.Load())) }

// strikes reports whether a fault of this frequency happens now.
func (s *sim) strikes(d dice, percent int) bool { return d.chance(percent) && !s.calm }

func (s *sim) spawn(do func()) {
	s.spawned++
	go func() {
		do()
		defer s.lock()()
		s.spawned--
	}()
}

// await needs the lock. It returns when the schedule picks the caller, or with an error when ctx or the process ends.
func (p *process) await(ctx context.Context, what string) (d dice, err error) {
	w := &waiter{p, p.name + " " + what, make(chan dice, 1)}
	p.waiting = append(p.waiting, w)
	p.mu.Unlock()
	select {
	case d = <-w.goOn:
	case <-ctx.Done():
		err = ctx.Err()
	case <-p.life.Done():
	}
	p.mu.Lock()
	p.waiting = slices.DeleteFunc(p.waiting, func(other *waiter) bool { return other == w })
	if p.dead() {
		err = eventlog.ErrClosed
	}
	return d, err
}

// letOneGoOn picks by name, since the order in which they came is Go's.
func (s *sim) letOneGoOn(d dice) bool {
	ready := slices.DeleteFunc(slices.Clone(s.waiting), func(w *waiter) bool { return w.process.trouble == frozen })
	if len(ready) == 0 {
		return false
	}
	slices.SortStableFunc(ready, func(a, b *waiter) int { return strings.Compare(a.what, b.what) })
	pick(d, ready...).goOn <- d
	return true
}

// sleep needs the lock.
func (s *sim) sleep(d time.Duration) {
	s.mu.Unlock()
	time.Sleep(d)
	synctest.Wait()
	s.mu.Lock()
	s.latest = max(s.latest, eventlog.At(s.now()))
}

func (s *sim) passTime(d time.Duration) {
	s.note("time", d.String()+" pass")
	s.sleep(d)
}

// nextStep lets the last one play out.
func (s *sim) nextStep() dice {
	s.sleep(time.Millisecond)
	s.step++
	s.leases = slices.DeleteFunc(s.leases, func(l *lease) bool { return l.held.Err() != nil })
	return diceFor(s.scenario.seed, s.step)
}

// simulate must be called in a synctest bubble.
func simulate(sc scenario, on disk) *sim {
	s := &sim{scenario: sc, disk: on, nodes: make([]*process, sc.nodes), ledger: newLedger(&sc)}
	defer s.lock()()
	s.desk = s.newProcess("desk")
	s.desk.operator, _ = runtime.Operate(link{s.desk}, runtime.WithClock(s.now)) // only an option for secrets can fail
	for range s.nodes {
		s.startNode(s.nextStep())
	}
	s.storm()
	s.calm = true
	s.note("time", "the faults are over")
	s.settle()
	s.closeAll()
	if s.failure == nil && len(s.books) > 0 {
		s.audit()
	}
	return s
}

func (s *sim) storm() {
	for s.step < s.scenario.steps && s.failure == nil {
		switch d := s.nextStep(); {
		case s.scenario.setBack && s.reached[clockBack] == 0 && len(s.books) > 0:
			s.moveClock(-time.Hour)
		case d.chance(s.scenario.upsets):
			pick(d, s.scenario.kinds...).do(s, d)
		case s.endTrouble(d), s.letOneGoOn(d):
		case d.chance(80) && (s.startNode(d) || s.help(d)):
		case len(s.books) == 0 || s.atRest() && d.chance(80):
			s.speak(d)
		default:
			s.passTime(pick(d, 200*time.Millisecond, 2*time.Second, 2*time.Second, 12*time.Second))
		}
	}
}

func (s *sim) endTrouble(d dice) bool {
	for _, p := range append(slices.Clip(s.nodes), s.desk) {
		if p.trouble != healthy && (s.calm || s.step >= p.recovers) {
			p.recuperate(d)
			return true
		}
	}
	return false
}

const (
	maxCalmSteps = 3000
	// patience outlasts the runtime's longest wait before it looks at a session again.
	patience = 20 * time.Minute
)

// settle restarts what has died and answers what waits, but tells no runtime to look at a session.
func (s *sim) settle() {
	const firstWait = 500 * time.Millisecond
	wait := firstWait
	for range maxCalmSteps {
		switch d := s.nextStep(); {
		case s.failure != nil:
			return
		case s.endTrouble(d), s.letOneGoOn(d), s.startNode(d), s.help(d):
			wait = firstWait
		case s.atRest() && s.spawned == 0:
			return
		case wait > patience && !s.hasDeadlineAhead():
			s.fail(settles, "nothing moves, and %s", s.unfinished())
		default:
			s.passTime(wait)
			wait *= 2
		}
	}
	s.fail(settles, "after %d steps with no fault, %s", maxCalmSteps, s.unfinished())
}

// closeAll leaves only the goroutines that the runtime has lost track of, which synctest then reports.
func (s *sim) closeAll() {
	s.sleep(time.Millisecond)
	s.over = true
	for _, p := range s.nodes {
		if p.serves() {
			s.spawn(func() { _ = p.rt.Close() })
		}
	}
	for _, p := range append(slices.Clip(s.nodes), s.desk) {
		p.exit()
	}
	s.sleep(time.Minute)
}

// hasDeadlineAhead reports whether a call waits for a time that is yet to come. After the clock has been set back, that
// may be further off than patience.
func (s *sim) hasDeadlineAhead() bool {
	return slices.ContainsFunc(s.roots(), func(b *book) bool {
		return slices.ContainsFunc(b.state.Pending(), func(p projector.Pending) bool { return p.Until.After(s.now()) })
	})
}
