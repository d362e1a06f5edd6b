package runtime

import (
	"context"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/policy"
)

// effects runs a driver's model calls and tools, each on a goroutine of its own.
type effects struct {
	ctx      context.Context
	cancel   context.CancelFunc
	answers  chan eventlog.Input // nil from one that failed after it was cancelled, which proves nothing
	inFlight int
}

func (e *effects) open(ctx context.Context) {
	e.ctx, e.cancel = context.WithCancel(ctx)
	e.answers = make(chan eventlog.Input, maxConcurrentCalls)
}

// start runs do, which is other people's code. If it panics or exits its goroutine, the answer is crashed's.
func (e *effects) start(do func(context.Context) (answer eventlog.Input, ok bool), crashed func(why string) eventlog.Input) {
	e.inFlight++
	go func() {
		var (
			answer eventlog.Input
			ok     bool
		)
		defer func() {
			if why := recover(); answer == nil {
				answer = crashed(fmt.Sprintf("panic: %.2000v", fmt.Sprint(why)))
			}
			if !ok && e.ctx.Err() != nil {
				answer = nil
			}
			e.answers <- answer
		}()
		answer, ok = do(e.ctx)
	}()
}

// collect returns an answer with those that are ready behind it, so that they share a commit.
func (e *effects) collect(answer eventlog.Input) (answers []eventlog.Input) {
	for {
		if e.inFlight--; answer != nil {
			answers = append(answers, answer)
		}
		if len(e.answers) == 0 {
			return answers
		}
		answer = <-e.answers
	}
}

func (e *effects) cancelAndWait() (answers []eventlog.Input) {
	e.cancel()
	for e.inFlight > 0 {
		answers = append(answers, e.collect(<-e.answers)...)
	}
	return answers
}

func (d *driver) startEffects(decisions []eventlog.Decision) {
	for _, decision := range decisions {
		switch decision := decision.(type) {
		case *eventlog.ModelAsked:
			d.askModel(d.state.Request())
		case *eventlog.CallStarted:
			d.runTool(d.state.Call(decision.Call))
		}
	}
}

func (d *driver) askModel(request Request) {
	model, prices := d.rt.agent.Model, d.policy
	failed := func(why string) eventlog.Input {
		return &eventlog.ModelFailed{Turn: request.Turn, Error: fmt.Sprintf("%.10000s", why)}
	}
	d.effects.start(func(ctx context.Context) (eventlog.Input, bool) {
		reply, err := model.Reply(ctx, request)
		if err == nil {
			err = checkReply(reply)
		}
		if err != nil {
			return failed(err.Error()), false
		}
		return replied(request.Turn, model.Name(), reply, prices), true
	}, failed)
}

func replied(turn int, model string, reply Reply, prices *policy.Policy) *eventlog.ModelReplied {
	r := &eventlog.ModelReplied{Turn: turn, Model: model, Content: reply.Content, Finish: reply.Finish, Usage: reply.Usage}
	if reply.Usage != nil {
		if cost, err := prices.Cost(model, *reply.Usage); err == nil {
			r.Cost = &cost
		}
	}
	return r
}

func (d *driver) runTool(c *projector.Call) {
	tool, call, args := d.rt.agent.tool(c.Tool), Call{Session: d.session, ID: c.ID, Key: c.Key}, c.Args
	returned := func(outcome eventlog.Outcome, content eventlog.Content) eventlog.Input {
		if err := checkContent(content); err != nil {
			content = resultLost(fmt.Errorf("it is %w", err))
		}
		return &eventlog.ToolReturned{Call: call.ID, Outcome: outcome, Content: content}
	}
	isRead, ranBefore := d.policy.Effect(d.state, c.Tool) == eventlog.EffectRead, c.Starts > 1
	broke := func(why string) eventlog.Input {
		if isRead {
			return returned(eventlog.OutcomeError, eventlog.Text(why))
		}
		return returned(eventlog.OutcomeUnknown, eventlog.Text(why+"\nIt is not known whether the call took effect."))
	}
	d.effects.start(func(ctx context.Context) (eventlog.Input, bool) {
		outcome, content := eventlog.OutcomeNotRun, eventlog.Text(notRunMessage("the agent no longer has this tool"))
		if tool != nil {
			outcome, content = tool.run(ctx, call, args)
		}
		if outcome == eventlog.OutcomeNotRun && ranBefore {
			return broke("The call was interrupted, and its tool has changed since."), true
		}
		return returned(outcome, content), outcome != eventlog.OutcomeError
	}, broke)
}
