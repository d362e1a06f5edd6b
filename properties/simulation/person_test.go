package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// person is the scripted user and operator. A request that fails for a passing cause is made again later, if that is safe.
type person struct {
	again []request
	busy  int // requests that are under way, other than those which wait for a session's answer
}

type request struct {
	what string
	make func(context.Context, *process) error
	// needsRuntime is set for one that an operator alone cannot make, and waits for one that lasts as long as the session works.
	needsRuntime, waits bool
	notAgain            bool
	// refusals are the errors that it may meet for good. kept, if set, must hold once it is acknowledged.
	refusals []error
	kept     func() bool
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// passing is true of the errors that the faults account for. A runtime that closes cancels its own use of the log.
func (p *process) passing(err error) bool {
	return isAny(err, logtest.ErrInjected, eventlog.ErrBusy, eventlog.ErrClosed, runtime.ErrClosed) || p.closing && errors.Is(err, context.Canceled)
}

func (s *sim) ask(d dice, r request) {
	p := pick(d, s.nodes...)
	if !r.needsRuntime && (!p.serves() || d.chance(50)) {
		p = s.desk
	}
	if p == s.desk || p.serves() {
		p.submit(r)
	} else if !r.notAgain {
		s.person.again = append(s.person.again, r)
	}
}

func (p *process) submit(r request) {
	p.note("person", "asks "+p.name+" to "+r.what)
	busy := map[bool]int{false: 1}[r.waits]
	p.person.busy += busy
	p.spawn(func() {
		err := r.make(context.Background(), p)
		defer p.lock()()
		p.person.busy -= busy
		if p.dead() {
			err = eventlog.ErrClosed
		}
		p.note("person", fmt.Sprintf("has from %s, to %q: %v", p.name, r.what, err))
		switch {
		case err == nil && r.kept != nil && !r.kept():
			p.fail(nothingLost, "%q was acknowledged, and is not in the log", r.what)
		case err == nil, isAny(err, r.refusals...):
		case !p.passing(err):
			p.fail(knownErrors, "%q: %v", r.what, err)
		case !r.notAgain:
			p.person.again = append(p.person.again, r)
		}
	})
}

// help does one thing that the sessions need of a person, and reports whether there was any.
func (s *sim) help(d dice) bool {
	if s.person.busy > 0 {
		return false
	}
	if again := s.person.again; len(again) > 0 {
		s.person.again = again[1:]
		again[0].waits = false
		s.ask(d, again[0])
		return true
	}
	if s.killed {
		s.ask(d, request{what: "lift the kill switch", make: func(ctx context.Context, p *process) error { return p.operator.LiftKill(ctx) }})
		return true
	}
	for _, b := range s.roots() {
		if b.state.Status() == projector.StatusPaused || b.state.StopReason().Resumable() && s.strikes(d, 50) {
			s.ask(d, request{what: "resume " + b.id, make: func(ctx context.Context, p *process) error { return p.operator.Resume(ctx, b.id) }})
			return true
		}
	}
	return s.answer(d) || s.reportLate(d)
}

func (s *sim) speak(d dice) {
	session := pick(d, "one", "one", "one", "two")
	if roots := s.roots(); len(roots) > 0 && d.chance(50) {
		session = pick(d, roots...).id
	}
	s.speakTo(d, session)
}

func (s *sim) speakTo(d dice, session string) {
	text, sends := fmt.Sprintf("message %d", s.step), d.chance(50)
	r := request{
		what: fmt.Sprintf("tell %s %s", session, text), needsRuntime: sends || s.book(session) == nil, waits: sends, notAgain: d.chance(40),
		refusals: []error{runtime.ErrEnded}, kept: func() bool { return s.messages[text] },
	}
	key := map[bool]string{false: text}[r.notAgain]
	r.make = func(ctx context.Context, p *process) (err error) {
		switch {
		case p.rt == nil:
			return p.operator.Post(ctx, session, text, runtime.Once(key))
		case sends:
			sends = false // a repeat does not wait, since it would find a driver busy for as long as that works
			_, err = p.rt.Send(ctx, session, text, runtime.Once(key))
			return err
		}
		return p.rt.Post(ctx, session, text, runtime.Once(key))
	}
	s.ask(d, r)
}

// drive asks a runtime to take a session up, whoever has it.
func (p *process) drive(d dice) {
	if roots := p.roots(); len(roots) > 0 {
		session := pick(d, roots...).id
		p.submit(request{what: "drive " + session, waits: true, notAgain: true, make: func(ctx context.Context, p *process) error {
			_, err := p.rt.Wait(ctx, session)
			return err
		}})
	}
}

// answer leaves a call alone if its time is up, and mostly if the tool's own check will be asked again.
func (s *sim) answer(d dice) bool {
	for _, root := range s.roots() {
		for _, p := range root.state.Pending() {
			if p.Reason == projector.WaitCompletion || p.Reason == projector.WaitQuestion {
				if s.endWait(d, root, p) {
					return true
				}
				continue
			}
			respond, inDoubt := s.approval, p.Reason == projector.WaitInDoubt
			if inDoubt {
				respond = s.resolution
			}
			if !p.Until.IsZero() && (!p.Until.After(s.now()) || inDoubt && d.chance(80)) || s.strikes(d, 25) {
				continue
			}
			if s.calm && !slices.ContainsFunc(s.book(p.Session).state.Pending(), func(own projector.Pending) bool { return own.Call == p.Call }) {
				continue // a second answer would hide that the first never reached the root
			}
			r := respond(d, pick(d, root.id, p.Session), s.calls[p.Call])
			r.refusals = []error{runtime.ErrNotPending, runtime.ErrEnded, runtime.ErrKilled}
			s.ask(d, r)
			return true
		}
	}
	return false
}

// resolution is truthful.
func (s *sim) resolution(d dice, session string, c *call) request {
	as := eventlog.OutcomeUnknown
	switch {
	case d.chance(25):
	case c.happened:
		as = eventlog.OutcomeOK
	case s.latest >= c.deadline:
		as = eventlog.OutcomeNotRun
	}
	return request{
		what: fmt.Sprintf("resolve %s as %s", c.id, as), kept: func() bool { return c.answered },
		make: func(ctx context.Context, p *process) error { return p.operator.Resolve(ctx, session, c.id, as) },
	}
}

func (s *sim) approval(d dice, session string, c *call) request {
	r := request{what: "approve " + c.id, kept: func() bool { return c.answered }}
	var options []runtime.RequestOption
	switch d.IntN(6) {
	case 0:
		r.what = "deny " + c.id
		r.make = func(ctx context.Context, p *process) error { return p.operator.Deny(ctx, session, c.id) }
		return r
	case 1:
		r.what, options = r.what+" with other arguments", append(options, runtime.WithArgs(editedArgs))
		c.mayBeEdited = true
	case 2:
		r.what, options = r.what+" and its like", append(options, runtime.ForSession())
		s.granted[c.tool] = true
	}
	c.permitted = true
	r.make = func(ctx context.Context, p *process) error { return p.operator.Approve(ctx, session, c.id, options...) }
	return r
}

// steer makes a request of any session, children included.
func (s *sim) steer(d dice, what string, about func(*book) request) {
	if len(s.books) > 0 {
		b := pick(d, s.books...)
		r := about(b)
		r.what, r.refusals = what+" "+b.id, append(r.refusals, runtime.ErrEnded)
		s.ask(d, r)
	}
}

func (s *sim) pause(d dice) {
	s.steer(d, "pause", func(b *book) request {
		was, before := b.pausing, b.pauses
		return request{
			make: func(ctx context.Context, p *process) error { return p.operator.Pause(ctx, b.id) },
			kept: func() bool { return was || b.pauses > before },
		}
	})
}

func (s *sim) cancel(d dice) {
	s.steer(d, "cancel", func(b *book) request {
		was, before := b.state.StopReason() != "", b.stops
		return request{
			make: func(ctx context.Context, p *process) error { return p.operator.Cancel(ctx, b.id) },
			kept: func() bool { return was || b.stopping || b.stops > before },
		}
	})
}

func (s *sim) kill(d dice) {
	was, before := s.killed, s.switches
	s.ask(d, request{
		what: "throw the kill switch", make: func(ctx context.Context, p *process) error { return p.operator.Kill(ctx) },
		kept: func() bool { return was || s.switches > before },
	})
}

// amend never lets a call through that the scenario's policy holds.
func (s *sim) amend(d dice) {
	setting := pick(d, "budget.turns=900", "approval.timeout=9h", "rules.r={tool: put, then: deny}", "rules.r={tool: pay, then: ask}")
	options := pick(d, nil, []runtime.RequestOption{runtime.Revoking()})
	s.steer(d, "set "+setting+" in", func(b *book) request {
		return request{make: func(ctx context.Context, p *process) error {
			key, value, _ := strings.Cut(setting, "=")
			edit, err := policy.Set(key, value)
			if err != nil {
				return err
			}
			return p.operator.Amend(ctx, b.id, []policy.Edit{edit}, options...)
		}}
	})
}

func (s *sim) strike(d dice) {
	s.steer(d, "strike an event from", func(b *book) request {
		event := uint64(1)
		if _, entries := folded(b.state).Context(); len(entries) > 0 {
			event = pick(d, entries...).Seq
		}
		return request{refusals: []error{eventlog.ErrInvalid}, make: func(ctx context.Context, p *process) error { return p.operator.Strike(ctx, b.id, event) }}
	})
}

func (s *sim) fork(d dice) {
	roots := s.roots()
	if len(roots) == 0 || len(roots) > 3 {
		return
	}
	parent, session := pick(d, roots...), fmt.Sprint("fork", s.step)
	turn := d.IntN(parent.state.Turn())
	s.ask(d, request{
		what: fmt.Sprintf("fork %s at turn %d", parent.id, turn), needsRuntime: true,
		make:     func(ctx context.Context, p *process) error { return p.rt.Fork(ctx, parent.id, turn, session) },
		refusals: []error{runtime.ErrExists}, kept: func() bool { return s.book(session) != nil },
	})
}
