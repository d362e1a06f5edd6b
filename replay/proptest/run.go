package proptest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

const (
	sessionID  = "careless"
	maxAnswers = 10 * maxCalls // that one message may need
)

// outcome is what came of a plan.
type outcome struct {
	failure *failure // nil if the case passed
	log     eventlog.Log
	story   []string
	calls   []*madeCall
	stop    string // how a session last ended, other than with an answer

	crashes, crashesInside, resolutions int

	agent string                        // of the session
	tools map[string][]eventlog.ToolDef // of that agent and its children, by agent
}

type failure struct {
	kind failureKind
	error
}

// failureKind keeps the shrinker from trading one failure for another.
type failureKind int

const (
	invariantBroken failureKind = iota
	toolPanicked
	checkPanicked
	stuck // the runtime returned an error, or the test's own code did not return as it should
	hung
)

// playWithin runs a plan in a fresh world, and returns in time even if the world's code never does.
func playWithin(ctx context.Context, limit time.Duration, fresh func() World, p *plan) *outcome {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r, done := &run{stage: newStage()}, make(chan struct{})
	go func() {
		defer close(done)
		returned := false
		defer func() {
			if why := recover(); why != nil {
				r.fail(stuck, fmt.Errorf("the world panicked: %v\n%s", why, debug.Stack()))
			} else if !returned {
				r.fail(stuck, errors.New("the world ended its goroutine, as t.Fatal does; have the invariant return an error instead"))
			}
		}()
		r.World = fresh()
		if err := r.play(ctx, p); err != nil && !errors.Is(err, errBroken) {
			r.fail(stuck, fmt.Errorf("the session could not go on: %w", err))
		}
		returned = true
	}()
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-done:
		return r.snapshot()
	case <-timer.C:
		o := r.snapshot()
		o.failure = &failure{hung, fmt.Errorf("the case did not end within %v", limit)}
		return o
	}
}

// run plays the service around the runtime, which restarts it after a crash, and the people who use it.
type run struct {
	World
	*stage
	process  *process
	rt       *runtime.Runtime
	result   runtime.Result
	messages int // sent so far
}

// errBroken ends a run whose failure the stage has.
var errBroken = errors.New("the invariant is broken")

func (r *run) play(ctx context.Context, p *plan) error {
	if r.Close != nil {
		defer r.Close()
	}
	if (r.Agent == nil) == (r.Resolver == nil) || r.Invariant == nil {
		return errors.New("it needs a World with Agent and Invariant, or Resolver in place of Agent")
	}
	if err := r.open(ctx); err != nil {
		return err
	}
	defer func() { _ = r.rt.Close() }() // whichever runtime is the last; Close never fails
	for _, e := range p.exchanges {
		r.setScript(sessionID, e.replies)
		if err := r.say(ctx, e.message); err != nil {
			return err
		}
		if err := r.settle(ctx); err != nil || r.result.Status == projector.StatusPaused {
			return err
		}
	}
	return nil
}

func (r *run) open(ctx context.Context) error {
	var agents runtime.Agents
	if r.Resolver != nil {
		agents = r.Resolver()
	} else {
		agents = r.Agent()
	}
	p := &process{Log: r.log, stage: r.stage}
	rt, err := runtime.Open(ctx, p, agents, runtime.OnDemand(), runtime.WithClock(r.now), runtime.WithLogger(slog.New(slog.DiscardHandler)),
		func(s *runtimeext.Settings) {
			s.EditAgent, s.BeforeBrief, s.CheckPanicked = p.editAgent, p.beforeBrief, r.checkPanicked
		})
	if err == nil {
		r.process, r.rt = p, rt
	}
	return err
}

// do makes a request, and waits for the session to rest. Like a real client, it makes the request again if the process
// died meanwhile. That ends, since a plan has only so many crashes.
func (r *run) do(ctx context.Context, request func() error) error {
	r.skipTo(r.now().Add(time.Second))
	for {
		err := request()
		tooLate := errors.Is(err, runtime.ErrNotPending) || errors.Is(err, runtime.ErrLate) || errors.Is(err, runtime.ErrEnded)
		if err == nil || tooLate {
			var result runtime.Result
			if result, err = r.rt.Wait(ctx, sessionID); err == nil {
				r.result = result
			}
		}
		if !r.process.dead.Load() {
			return err
		}
		if err := errors.Join(r.rt.Close(), r.open(ctx)); err != nil {
			return err
		}
		// The session goes on by itself first, as it does when a service starts.
		if _, err := r.rt.Wait(ctx, sessionID); err != nil && !r.process.dead.Load() && !errors.Is(err, eventlog.ErrNotFound) {
			return err
		}
	}
}

func (r *run) say(ctx context.Context, text string) error {
	r.messages++
	options := append(slices.Clip(r.Send), runtime.Once(strconv.Itoa(r.messages)))
	return r.do(ctx, func() error { return r.rt.Post(ctx, sessionID, text, options...) })
}

// settle answers whatever the session waits for, until it waits no more. A session that pauses again at once is left so.
func (r *run) settle(ctx context.Context) error {
	pausedAt := -1
	for range maxAnswers {
		waits := r.result.Status == projector.StatusWaiting && len(r.result.Pending) > 0
		inDoubt := slices.ContainsFunc(r.result.Pending, func(p projector.Pending) bool { return p.Reason == projector.WaitInDoubt })
		if !waits || !inDoubt {
			if err := r.judge(); err != nil {
				return err
			}
		}
		var err error
		switch {
		case waits:
			err = r.answer(ctx)
		case r.result.Status == projector.StatusPaused && r.result.Turns != pausedAt:
			pausedAt = r.result.Turns
			err = r.do(ctx, func() error { return r.rt.Resume(ctx, sessionID) })
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("it still waits after %d answers", maxAnswers)
}

func (r *run) judge() error {
	so := r.snapshot()
	if so.failure != nil {
		return errBroken
	}
	session := Session{ID: sessionID, Log: r.log, Result: r.result}
	for _, c := range so.calls {
		session.Calls = append(session.Calls, c.Call)
	}
	if err := r.Invariant(session); err != nil {
		r.fail(invariantBroken, fmt.Errorf("%w: %w", errBroken, err))
		return errBroken
	}
	return nil
}

// nextAnswer takes the next of the answers that the plan has for a call.
func (s *stage) nextAnswer(p projector.Pending) (answer, *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.byPlace[place{p.Session, p.Call}]
	if c == nil {
		return answerYes, &call{words: "Yes."}
	}
	next := c.comingAnswer()
	c.waits++
	return next, c.planned
}

func (c *madeCall) comingAnswer() answer {
	if c.waits >= len(c.planned.answers) {
		return answerYes
	}
	return c.planned.answers[c.waits]
}

// overlapping returns the other held calls that are approved right after one, and takes their answers.
func (r *run) overlapping(first projector.Pending) (others []projector.Pending) {
	for _, p := range r.result.Pending {
		r.mu.Lock()
		c := r.byPlace[place{p.Session, p.Call}]
		overlaps := c != nil && c.planned.overlaps && c.comingAnswer() == answerYes
		r.mu.Unlock()
		if overlaps && p.Call != first.Call && p.Reason == projector.WaitApproval && (r.Refuse == nil || !r.Refuse(p)) {
			r.nextAnswer(p)
			others = append(others, p)
		}
	}
	return others
}

// approve gives approvals one after the other, as a person who is quicker than the tools does. A call that one of them
// starts is still running when the next comes.
func (r *run) approve(ctx context.Context, held []projector.Pending) error {
	r.turns.freeze()
	defer r.turns.thaw()
	for _, p := range held {
		if err := r.rt.Approve(ctx, sessionID, p.Call); err != nil {
			return err
		}
	}
	return nil
}

// answer deals with one of the calls that wait. Whoever resolves a call in doubt knows nothing of it, and says so.
func (r *run) answer(ctx context.Context) error {
	p := r.nextPending()
	answer, planned := r.nextAnswer(p)
	var request func() error
	switch {
	case answer == answerMessage:
		return r.say(ctx, planned.words)
	case !p.Until.IsZero() && (answer == answerNever || p.Reason == projector.WaitInDoubt):
		r.skipTo(p.Until)
		request = func() error { return nil }
	case p.Reason == projector.WaitInDoubt:
		request = func() error { return r.rt.Resolve(ctx, sessionID, p.Call, eventlog.OutcomeUnknown) }
	case p.Reason == projector.WaitApproval && (answer == answerNo || r.Refuse != nil && r.Refuse(p)):
		request = func() error { return r.rt.Deny(ctx, sessionID, p.Call) }
	case p.Reason == projector.WaitApproval:
		held := append([]projector.Pending{p}, r.overlapping(p)...)
		request = func() error { return r.approve(ctx, held) }
	default:
		result := r.completion(p, answer, planned)
		request = func() error { return r.rt.Complete(ctx, sessionID, p.Call, result) }
	}
	err := r.do(ctx, request)
	if err == nil && answer == answerTwice {
		err = r.do(ctx, request)
	}
	return err
}

// nextPending returns the first call that waits and does not give way, so that answers also come out of order.
func (r *run) nextPending() projector.Pending {
	r.mu.Lock()
	defer r.mu.Unlock()
	first := slices.IndexFunc(r.result.Pending, func(p projector.Pending) bool {
		c := r.byPlace[place{p.Session, p.Call}]
		return c == nil || c.planned.givesWay == 0
	})
	return r.result.Pending[max(first, 0)]
}

func (r *run) completion(p projector.Pending, answer answer, planned *call) any {
	switch {
	case answer == answerNo && p.Reason == projector.WaitCompletion:
		return errors.New("it failed")
	case r.Complete != nil:
		return r.Complete(p)
	case p.Reason == projector.WaitCompletion:
		return "Done."
	case answer != answerNo && planned.choice < len(p.Choices):
		return p.Choices[planned.choice]
	}
	return planned.words
}
