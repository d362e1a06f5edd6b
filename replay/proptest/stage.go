package proptest

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/crashpoint"
	"github.com/agentlog/agentlog/runtime"
)

// epoch is when every case begins. Its clock moves only when the case moves it, so rules about time repeat too.
var epoch = time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)

// stage is what surrounds the runtime in one case: the model, the log and the clock. It outlasts the crashes.
type stage struct {
	turns   *turns
	elapsed atomic.Int64

	mu sync.Mutex
	outcome
	scripts map[string]*script // by session
	byPlace map[place]*madeCall
}

// script is what is left for a session's model to say.
type script struct {
	replies []*reply
	// offered is the reply that the model last gave in a turn. It leaves replies only once it is stored, so that the
	// model gives it again after a crash.
	offered *reply
}

// madeCall is a call of the plan that the model has made.
type madeCall struct {
	Call
	planned   *call
	number    int // among the calls of the case, from 1
	suspended bool
	mayRepeat bool   // it was held because an earlier call like it has an unknown outcome
	lastStart bool   // it is running, and the runtime would not start it again
	told      string // what the model was told
	waits     int    // how many of the planned answers it has had
	crashed   int    // how many of the planned crashes
}

func newStage() *stage {
	return &stage{
		turns: newTurns(), scripts: map[string]*script{}, byPlace: map[place]*madeCall{},
		outcome: outcome{log: logtest.Memory(), tools: map[string][]eventlog.ToolDef{}},
	}
}

func (s *stage) now() time.Time { return epoch.Add(time.Duration(s.elapsed.Load())) }

func (s *stage) skipTo(t time.Time) { s.elapsed.Add(int64(max(t.Sub(s.now()), 0))) }

// snapshot returns what has happened so far. Code that has hung may go on, and does not change it.
func (s *stage) snapshot() *outcome {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.outcome
	o.story, o.calls = slices.Clone(o.story), nil
	for _, c := range s.calls {
		o.calls = append(o.calls, new(*c))
	}
	return &o
}

// fail keeps the first failure.
func (s *stage) fail(kind failureKind, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.failure = &failure{kind, err}
	}
}

// checkPanicked is a [runtimeext.Settings.CheckPanicked]. The runtime takes such a panic for a refusal, and goes on.
func (s *stage) checkPanicked(point string, why any) {
	s.fail(checkPanicked, fmt.Errorf("the agent's code at %s panicked: %v\n%s", point, why, debug.Stack()))
}

func (s *stage) setScript(session string, replies []*reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts[session] = &script{replies: replies}
}

// model is the careless model. It has the name of the one that it stands in for, so that the policy's prices apply.
type model struct {
	*stage
	name string
}

func (s *stage) standIn(own runtime.Model) runtime.Model {
	if own == nil {
		return model{s, "scripted"}
	}
	return model{s, own.Name()}
}

func (m model) Name() string { return m.name }

func (m model) Reply(ctx context.Context, request runtime.Request, _ func(runtime.Delta)) (runtime.Reply, error) {
	m.turns.await(ctx, place{session: request.Session}, false)
	m.mu.Lock()
	defer m.mu.Unlock()
	answer := runtime.Reply{Content: eventlog.Text("Done."), Usage: new(eventlog.Usage)}
	script := m.scripts[request.Session]
	if script == nil {
		return answer, nil
	}
	switch script.offered = nil; {
	case request.Purpose == eventlog.PurposeReview:
		answer.Content = eventlog.Text(`{"on_track": true, "reason": "The scripted model approves of everything."}`)
	case request.Purpose == "" && len(script.replies) > 0:
		script.offered, answer.Content = script.replies[0], nil
		for _, c := range script.offered.calls {
			answer.Content = append(answer.Content, eventlog.Content{{Call: &eventlog.ToolCall{Tool: c.tool, Args: c.args}}}...)
		}
	}
	return answer, nil
}

// process is one life of the runtime, and the log that it is given.
type process struct {
	eventlog.Log
	stage *stage
	dead  atomic.Bool
}

var errCrashed = errors.Join(logtest.ErrInjected, eventlog.ErrClosed)

// editAgent is a [runtimeext.Settings.EditAgent].
func (p *process) editAgent(agent any, isProgram bool) {
	a, s := agent.(*runtime.Agent), p.stage
	if !isProgram {
		a.Model = s.standIn(a.Model)
	}
	for _, other := range []*runtime.Model{&a.Fallback, &a.Reviewer} {
		if *other != nil {
			*other = s.standIn(*other)
		}
	}
	if check := a.CheckWorld; check != nil { // It follows an approval, so it must not race with the next one.
		a.CheckWorld = func(ctx context.Context, task runtime.Task) error {
			s.turns.awaitThaw(ctx)
			return check(ctx, task)
		}
	}
	var defs []eventlog.ToolDef
	for i, tool := range a.Tools {
		a.Tools[i] = tool.Around(p.aroundTool)
		if tool.Def().Builtin != eventlog.BuiltinOutput { // read_output needs an id from a result, which the model does not read
			defs = append(defs, tool.Def())
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.tools[a.Name]; !known && !isProgram {
		s.tools[a.Name] = defs
	}
}

// beforeBrief has a child wait for its turn from its very beginning, since it may fail before its model is asked.
func (p *process) beforeBrief(ctx context.Context, session, call string) {
	p.stage.turns.await(ctx, place{session, call}, false)
}

// Lease has a child that an approval has woken wait for its turn, or its validators would race with other calls.
func (p *process) Lease(ctx context.Context, session string) (context.Context, func(), error) {
	if session != sessionID {
		p.stage.turns.await(ctx, place{session: session}, false)
	}
	return p.Log.Lease(ctx, session)
}

// aroundTool has a tool wait for its turn, and give way or crash at the points that it marks.
func (p *process) aroundTool(ctx context.Context, c runtime.Call, run func(context.Context) (eventlog.Content, error)) (eventlog.Content, error) {
	here := place{c.Session, c.ID}
	p.stage.turns.await(ctx, here, false)
	p.stage.turns.enter()
	defer p.stage.turns.leave()
	p.mayGiveWay(ctx, here, 1, "as it begins")
	if p.dead.Load() {
		return nil, errCrashed
	}
	var passed atomic.Int64
	watched, stop := crashpoint.Watch(ctx, func(name string) bool {
		n := int(passed.Add(1))
		p.mayGiveWay(ctx, here, n+1, fmt.Sprintf("at the point %q", name))
		return p.diesInside(here, n, name)
	})
	defer stop()
	defer func() {
		if why := recover(); why != nil {
			p.stage.fail(toolPanicked, fmt.Errorf("%s panicked: %v\n%s", c.Tool, why, debug.Stack()))
			panic(why) // so that the session records it as it would in production
		}
	}()
	return run(watched)
}

func (p *process) mayGiveWay(ctx context.Context, here place, occasion int, where string) {
	s := p.stage
	s.mu.Lock()
	c := s.byPlace[here]
	gave := c != nil && c.planned.givesWay == occasion && !p.dead.Load() && s.turns.giveWay(here)
	if gave {
		s.tell(c, "is overtaken %s", where)
	}
	s.mu.Unlock()
	if gave {
		s.turns.leave()
		s.turns.await(ctx, here, occasion > 1)
		s.turns.enter()
	}
}

func (p *process) diesInside(here place, n int, name string) bool {
	s := p.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.byPlace[here]; !p.dead.Load() && c.crashesAt(insideTool) && c.planned.crashes[c.crashed].point == n && s.mayCrash() {
		s.crashesInside++
		p.die(c, fmt.Sprintf("inside the tool, at the point %q", name))
	}
	return p.dead.Load()
}

func (c *madeCall) crashesAt(m moment) bool {
	return c != nil && c.crashed < len(c.planned.crashes) && c.planned.crashes[c.crashed].moment == m
}

// mayCrash is false while a crash would make the runtime give a call up, which would leave even a correct tool half done.
// A call is also interrupted by the crashes of those that run with it, so its own plan does not bound its starts.
func (s *stage) mayCrash() bool {
	return !slices.ContainsFunc(s.calls, func(c *madeCall) bool { return c.lastStart })
}

// die needs the stage's lock to be held.
func (p *process) die(c *madeCall, when string) {
	p.dead.Store(true)
	c.crashed++
	p.stage.crashes++
	p.stage.tell(c, "CRASH %s", when)
	p.stage.turns.forget()
}

// Append follows what the runtime stores, and crashes before or after that if the plan says so.
func (p *process) Append(ctx context.Context, session string, after eventlog.Head, records []eventlog.Record) error {
	var bodies []eventlog.Body
	for _, record := range records {
		e, err := record.Decode()
		if err != nil {
			return err
		}
		bodies = append(bodies, e.Body)
	}
	s := p.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.dead.Load() {
		return errCrashed
	}
	s.bind(session, bodies)
	if c, starts := s.victim(session, bodies, beforeStart, beforeResult); c != nil && s.mayCrash() {
		p.die(c, map[bool]string{true: "before its start is stored", false: "after it ran, before its result is stored"}[starts])
		return errCrashed
	}
	if err := p.Log.Append(ctx, session, after, records); err != nil {
		return err
	}
	for _, body := range bodies {
		s.follow(session, body)
	}
	if c, starts := s.victim(session, bodies, afterStart, afterResult); c != nil && s.mayCrash() {
		p.die(c, map[bool]string{true: "after its start is stored, before it runs", false: "after its result is stored"}[starts])
		return errCrashed
	}
	return nil
}

// bind learns the ids that an append gives to the calls of the plan. The append may yet be lost, and be made again.
func (s *stage) bind(session string, bodies []eventlog.Body) {
	script := s.scripts[session]
	for _, body := range bodies {
		committed, ok := body.(*eventlog.ReplyCommitted)
		if !ok || script == nil || script.offered == nil || len(committed.Calls) != len(script.offered.calls) {
			continue
		}
		for i, id := range committed.Calls {
			here, planned := place{session, id}, script.offered.calls[i]
			if known := s.byPlace[here]; known == nil || known.planned != planned {
				c := &madeCall{Call: Call{Session: session, ID: id, Tool: planned.tool, Args: planned.args}, planned: planned, number: len(s.calls) + 1}
				s.byPlace[here], s.calls = c, append(s.calls, c)
				s.tellCall(c, i)
			}
		}
	}
}

// victim returns the first call that has its start or its result in an append, and is to crash at that moment.
func (s *stage) victim(session string, bodies []eventlog.Body, ofStart, ofResult moment) (c *madeCall, starts bool) {
	for _, body := range bodies {
		switch b := body.(type) {
		case *eventlog.CallStarted:
			c, starts = s.byPlace[place{session, b.Call}], true
		case *eventlog.ToolReturned:
			c, starts = s.byPlace[place{session, b.Call}], false
		case *eventlog.CallSuspended:
			c, starts = s.byPlace[place{session, b.Call}], false
		case *eventlog.ChildReported:
			c, starts = s.byPlace[place{session, b.Call}], false
		}
		if starts && c.crashesAt(ofStart) || !starts && c.crashesAt(ofResult) {
			return c, starts
		}
	}
	return nil, false
}
