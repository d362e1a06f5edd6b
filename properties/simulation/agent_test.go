package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

const (
	toolLook     = "look"     // a read
	toolPut      = "put"      // idempotent
	toolPay      = "pay"      // a write
	toolRefund   = "refund"   // a write with a reconcile check
	toolDelegate = "delegate" // a new child for each call
	toolConsult  = "consult"  // a child that keeps its thread

	toolTimeout = 10 * time.Second
	toolSchema  = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`
)

// The arguments say how the agent's code treats a call.
const (
	plainArgs    = `{"n":1}`
	editedArgs   = `{"n":2}` // only a person writes these
	heldArgs     = `{"n":3}` // a hook asks for approval
	refusedArgs  = `{"n":4}` // a hook refuses
	stubbornArgs = `{"n":5}` // the tool ignores its context
	wordyArgs    = `{"n":6}` // the result is long
	mistypedArgs = `{"n":"seven"}`
	cutArgs      = `{"n":8`
)

type numberArgs struct {
	N int `json:"n"`
}

// agent is what a process runs. A changed one has another prompt, and a policy that asks for nothing.
func (p *process) agent(changed bool) runtime.Agent {
	sc := &p.scenario
	p.asks = sc.asks && !changed
	agent := runtime.Agent{Name: "clerk", Model: runtimetest.ModelFunc(p.reply), Policy: sc.policy(p.asks), Revisions: 2}
	if sc.fallback {
		agent.Fallback = agent.Model
	}
	description := map[bool]string{true: "Changed."}[changed]
	tool := func(name string, options ...runtime.ToolOption) runtime.Tool {
		return runtime.FromSchema(name, description, toolSchema, p.runTool, append(options, runtime.Timeout(toolTimeout))...)
	}
	brief := func(_ context.Context, c runtime.Call, _ numberArgs) (runtime.Brief, error) {
		return runtime.Brief{Text: "work for " + c.ID}, nil
	}
	child := new(runtime.Agent)
	agent.Tools = []runtime.Tool{
		tool(toolLook, runtime.Read, runtime.Concurrent), tool(toolPut, runtime.Idempotent, runtime.ConcurrentBy("n")),
		tool(toolPay), tool(toolRefund, runtime.Reconcile(p.findRefund)),
		runtime.ChildFunc(toolDelegate, "", child, brief, runtime.Concurrent), runtime.ChildFunc(toolConsult, "", child, brief, runtime.Thread("n")),
	}
	if slices.Contains(sc.tools, toolShip) || slices.Contains(sc.tools, toolAsk) {
		agent.Tools = append(agent.Tools, tool(toolShip, runtime.Concurrent), runtime.QuestionTool(runtime.Timeout(questionTimeout)))
	}
	agent.TalksWhileWaiting = sc.talks
	*child = runtime.Agent{Name: "aide", Model: agent.Model, Tools: agent.Tools}
	if sc.hooks {
		p.addHooks(&agent)
		child.Hooks.BeforeCommit = agent.Hooks.BeforeCommit
	}
	return agent
}

func (p *process) addHooks(agent *runtime.Agent) {
	dawdle := func(ctx context.Context, what string) (err error) {
		if p.scenario.slowHooks {
			defer p.lock()()
			_, err = p.await(ctx, "hook on "+what)
		}
		return err
	}
	agent.Hooks.BeforeCommit = func(ctx context.Context, request runtime.Request, reply runtime.Reply) error {
		if strings.Contains(reply.Content.Text(), rudeWord) {
			return errors.New("mind your words")
		}
		return dawdle(ctx, request.Session)
	}
	agent.Hooks.BeforeTool = func(ctx context.Context, c runtime.Call) error {
		switch c.Args {
		case heldArgs:
			return runtime.Hold("a large sum")
		case refusedArgs:
			return errors.New("never")
		}
		return dawdle(ctx, c.ID)
	}
	agent.Hooks.AfterTool = func(_ context.Context, _ runtime.Call, result eventlog.ToolResult) (eventlog.Content, error) {
		return result.Content, nil
	}
	agent.CheckWorld = func(ctx context.Context, task runtime.Task) error {
		defer p.lock()()
		d, err := p.await(ctx, "check of "+task.Session)
		if err == nil && p.strikes(d, 15) {
			return errors.New("it is not so")
		}
		return err
	}
	agent.CheckGoal = agent.CheckWorld
}

// runTool sends a request to the world, which takes effect at one step and is answered at another.
// If the tool gives up or its process dies before the first, the request may still land, until the call's deadline.
func (p *process) runTool(ctx context.Context, given runtime.Call, _ json.RawMessage) (eventlog.Content, error) {
	defer p.lock()()
	if p.dead() {
		return nil, eventlog.ErrClosed
	}
	c := p.toolEntered(p, given)
	if c == nil {
		return nil, errors.New("no such call")
	}
	p.inTools++
	defer func() {
		if p.inTools--; p.dead() && !p.closing && !p.over {
			p.reached[crashInTool]++
		}
	}()
	if given.Args == stubbornArgs {
		ctx = context.WithoutCancel(ctx)
	}
	c.underWay++
	d, err := p.await(ctx, "effect of "+c.id)
	if err == nil && p.strikes(d, p.scenario.toolFaults/2) {
		err = runtime.ErrInDoubt
	}
	if err != nil {
		p.note(p.name, "gives up on "+c.id+", whose request is on its way")
		p.onTheirWay = append(p.onTheirWay, c)
		return nil, err
	}
	if c.underWay--; p.strikes(d, p.scenario.toolFaults/2) || !p.takeEffect(c) {
		p.note("world", "refuses "+c.id)
		return nil, errors.New("refused")
	}
	if c.tool == toolShip && d.chance(30) { // the carrier is quicker than its own answer to the tool
		p.ask(d, p.completion(c.book.id, c))
	}
	if d, err = p.await(ctx, "result of "+c.id); err != nil {
		return nil, err
	}
	if p.strikes(d, p.scenario.toolFaults) {
		p.note(p.name, "loses the answer to "+c.id)
		if d.chance(20) {
			panic("a scripted panic")
		}
		return nil, runtime.ErrInDoubt
	}
	if c.tool == toolShip {
		return nil, runtime.Suspend(pick(d, time.Second, 30*time.Second, 2*time.Minute), "the carrier")
	}
	c.receipts++
	return eventlog.Text(receipt + map[string]string{wordyArgs: filler + filler}[given.Args]), nil
}

const receipt = "Done."

// findRefund looks at once and answers later, when what it saw may be out of date.
func (p *process) findRefund(ctx context.Context, given runtime.Call, _ numberArgs) (string, bool, error) {
	defer p.lock()()
	happened := p.calls[given.ID].happened
	d, err := p.await(ctx, "search for "+given.ID)
	if err == nil && p.strikes(d, p.scenario.toolFaults) {
		err = errors.New("the books are closed")
	}
	return "Found.", happened, err
}

func (s *sim) landLateWrite(d dice) {
	if len(s.onTheirWay) == 0 {
		return
	}
	c := pick(d, s.onTheirWay...)
	if !c.happened && s.takeEffect(c) {
		s.reached[lateWrite]++
	}
}
