package simulation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// rudeWord is what the agent's hook rejects a reply for.
const rudeWord = "Balderdash"

var filler = strings.Repeat(" and so on", 40)

// reply is the scripted model. Each of its replies has a text of its own, by which the ledger knows it again.
func (p *process) reply(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
	defer p.lock()()
	if p.dead() {
		return runtime.Reply{}, eventlog.ErrClosed
	}
	p.modelEntered(p, request)
	d, err := p.await(ctx, "model for "+request.Session)
	if err != nil {
		return runtime.Reply{}, err
	}
	if p.strikes(d, p.scenario.modelFaults) {
		fault := pick(d, eventlog.FaultTransient, eventlog.FaultTransient, eventlog.FaultTransient, eventlog.FaultTransient, eventlog.FaultTooLong, eventlog.FaultAuth, "")
		p.reach(providerFault, "model", "fails in "+request.Session)
		return runtime.Reply{}, &runtime.ModelError{Fault: fault, RetryAfter: pick(d, 0, 0, 3*time.Second), Begun: d.chance(30), Err: errors.New("a scripted fault")}
	}
	reply := runtimetest.Say(fmt.Sprintf(`{"on_track": %t, "progress": "Step %d.", "open_tasks": [], "constraints": [], "lessons": []}`, p.calm || d.chance(50), p.step))
	switch request.Purpose {
	case "":
		reply = p.turn(d)
	case eventlog.PurposeInterim:
		if reply = p.turn(d); d.chance(75) {
			reply.Content = reply.Content[:1]
		}
	}
	if d.chance(85) {
		input := tokencount.Setup(request.Prompt, request.Tools)
		for _, m := range request.Messages {
			input += tokencount.Content(m.Content)
		}
		reply = runtimetest.Using(int64(input), 20, reply)
	}
	p.replies[reply.Content.Text()] = &answer{Reply: reply}
	return reply, nil
}

// turn gives only final answers once the faults are over, so that every session can end.
func (s *sim) turn(d dice) runtime.Reply {
	text := fmt.Sprintf("Reply %d.", s.step) + pick(d, "", filler)
	if s.scenario.hooks && s.strikes(d, 12) {
		text = rudeWord + "! " + text
	}
	reply := runtimetest.Say(text)
	if s.calm {
		return reply
	}
	for range pick(d, 0, 1, 1, 1, 2, 3) {
		call := &eventlog.ToolCall{ProviderID: pick(d, "", "call_0"), Tool: pick(d, s.scenario.tools...), Args: pick(d, plainArgs, plainArgs, wordyArgs)}
		if d.chance(30) {
			call.Args = pick(d, heldArgs, heldArgs, stubbornArgs, stubbornArgs, refusedArgs, mistypedArgs, cutArgs)
		}
		if call.Tool == toolAsk {
			call.Args = questionArgs
		}
		reply.Content = append(reply.Content, eventlog.Block{Call: call})
	}
	if s.strikes(d, s.scenario.modelFaults/3) {
		reply.Finish = pick(d, eventlog.FinishLength, eventlog.FinishLength, eventlog.FinishRefusal, eventlog.FinishPaused)
	}
	return reply
}
