package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/runtime"
)

// process is one life of a program that uses the log. A restart makes another.
type process struct {
	// asks says that its agent's policy holds every write, in whichever session it drives.
	asks bool

	*sim
	name     string
	life     context.Context
	die      context.CancelFunc
	watchers *storage.Watchers
	unheard  []eventlog.Change

	operator *runtime.Operator
	rt       *runtime.Runtime // nil in the person's own process, and until it has opened
	closing  bool
	inTools  int
	leased   map[string]bool // the sessions whose lease it has ever had

	trouble  trouble
	recovers int // the step at which its trouble ends
}

type trouble string

const (
	healthy     trouble = ""
	deaf        trouble = "hears of no appends"
	cannotWrite trouble = "cannot write to the log"
	cutOff      trouble = "cannot reach the log"
	frozen      trouble = "is frozen, and its leases lapse"
)

func (s *sim) newProcess(name string) *process {
	p := &process{sim: s, name: name, leased: map[string]bool{}}
	p.life, p.die = context.WithCancel(context.Background())
	p.watchers = storage.NewWatchers(p.life)
	return p
}

func (p *process) dead() bool { return p.life.Err() != nil }

func (p *process) serves() bool { return p != nil && p.rt != nil && !p.dead() }

func (p *process) hear() {
	if p.trouble == healthy || p.trouble == cannotWrite || p.trouble == cannotResolve {
		for _, change := range p.unheard {
			p.watchers.Publish(change)
		}
		p.unheard = nil
	}
}

// startNode fills a place that has no live process, and reports whether there was one.
func (s *sim) startNode(d dice) bool {
	i := slices.IndexFunc(s.nodes, func(p *process) bool { return p == nil || p.dead() })
	if i < 0 {
		return false
	}
	p := s.newProcess(fmt.Sprintf("%c%d", 'A'+i, s.step))
	s.nodes[i] = p
	agent := p.agent(s.step > len(s.nodes) && d.chance(15))
	s.note(p.name, "starts")
	s.spawn(func() {
		rt, err := runtime.Open(p.life, link{p}, p.resolver(agent), runtime.WithClock(s.now), runtime.WithLogger(slog.New(complaints{p})))
		defer s.lock()()
		if err != nil {
			s.fail(knownErrors, "%s cannot open: %v", p.name, err)
			return
		}
		p.rt, p.operator = rt, rt.Operator
	})
	return true
}

// crash cuts a process off from the log and the world at once. Its runtime is closed only to free the goroutines.
func (p *process) crash() {
	p.reach(crash, p.name, "crashes")
	p.exit()
	if err := p.disk.reopen(); err != nil {
		p.fail(nothingLost, "the log cannot be opened again: %v", err)
	}
	p.spawn(func() { _ = p.rt.Close() })
}

func (p *process) exit() {
	p.die()
	for _, l := range p.leases {
		if l.holder == p {
			l.lose(eventlog.ErrClosed)
		}
	}
}

// shutDown closes a process in good order, after it has drained for so long.
func (p *process) shutDown(drain time.Duration) {
	p.closing = true
	p.note(p.name, "shuts down within "+drain.String())
	p.spawn(func() {
		if drain == 0 {
			_ = p.rt.Close()
		} else {
			ctx, cancel := context.WithTimeout(context.Background(), drain)
			defer cancel()
			_ = p.rt.Drain(ctx) // it may run out of time
		}
		defer p.lock()()
		p.note(p.name, "has shut down")
		p.exit()
	})
}

func (p *process) suffer(t trouble, steps int) {
	p.trouble, p.recovers = t, p.step+steps
	p.note(p.name, string(t))
	for _, l := range p.leases {
		l.lapsed = l.lapsed || t == frozen && l.holder == p
	}
}

// recuperate ends a process's trouble. It may go on believing in the leases that it has lost.
func (p *process) recuperate(d dice) {
	p.trouble = healthy
	if d.chance(50) {
		p.note(p.name, "recovers")
	} else {
		p.note(p.name, "recovers, and checks its leases")
		for _, l := range p.leases {
			if l.holder == p && l.lapsed {
				l.lose(errLeaseLost)
			}
		}
	}
	p.hear()
}

// complaints takes the errors that a runtime has no caller for.
type complaints struct{ *process }

func (complaints) Enabled(context.Context, slog.Level) bool { return true }
func (c complaints) WithAttrs([]slog.Attr) slog.Handler     { return c }
func (c complaints) WithGroup(string) slog.Handler          { return c }

func (c complaints) Handle(_ context.Context, record slog.Record) error {
	defer c.lock()()
	for attr := range record.Attrs {
		if err, ok := attr.Value.Any().(error); ok && !c.dead() {
			c.note(c.name, "logs: "+record.Message+": "+err.Error())
			if !c.passing(err) {
				c.fail(knownErrors, "%s logs %v", c.name, err)
			}
		}
	}
	return nil
}
