package properties

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"pgregory.net/rapid"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// world is all that a session meets from outside, but for its policy. It answers the same on every run.
type world struct {
	Replies  []runtime.Reply
	Messages []string
	Restarts bool
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

var anyCall = rapid.Custom(func(t *rapid.T) runtime.Reply {
	return script.Call(pick(t, "tool", "look", "pay", "put", "look", "pay", "none"), pick(t, "args", `{"n":1}`, `{"n":2}`, `{ "n": 1 }`, `{}`, `{"n":3}`, `{"n":`))
})

var anyWorld = rapid.Custom(func(t *rapid.T) (w world) {
	for range rapid.IntRange(1, 7).Draw(t, "runs") {
		reply := script.Together(rapid.SliceOfN(anyCall, 0, 3).Draw(t, "calls")...)
		reply.Content = append(reply.Content, eventlog.Text(pick(t, "text", "", "words"))...)
		reply.Finish = pick(t, "finish", "", "", "", "", "", "", "", "", eventlog.FinishLength, eventlog.FinishRefusal)
		reply = script.Using(pick[int64](t, "input", 10, 200), pick[int64](t, "output", 5, 5, 60, 400), reply)
		for range pick(t, "times", 1, 1, 2, 4) {
			w.Replies = append(w.Replies, reply)
		}
	}
	w.Messages = rapid.SliceOfN(rapid.SampledFrom([]string{"yes", "no"}), 1, 4).Draw(t, "messages")
	w.Restarts = rapid.Bool().Draw(t, "restarts")
	return w
})

var anyPolicy = rapid.Custom(func(t *rapid.T) string {
	lines := []string{"default: " + pick(t, "default", "allow", "allow", "ask", "deny"), "prices: {scripted: {input: 1000, output: 1000}}", "rules:"}
	for i := range rapid.IntRange(0, 3).Draw(t, "rules") {
		lines = append(lines, fmt.Sprintf("- {name: r%d, tool: '%s', when: '%s', then: %s}", i, pick(t, "tool", "p*", "pay", "look", "*"),
			pick(t, "when", "true", "args.n > 1", `last_user_message == "no"`, `!called("look")`, `count("pay") > 1`, "turn > 3",
				"calls.exists(c, !c.ok)", "usage.tokens > 300", "usage.tool_calls > 2", "now.getSeconds() > 4"),
			pick(t, "then", "allow", "ask", "deny", "ask", "deny", "stop")))
	}
	budgets := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{
		"warn_at: 0.5", "turns: 9", "turns_per_message: 4", "tokens: " + pick(t, "tokens", "900", "1500"), "cost_usd: " + pick(t, "cost", "1.2", "2"),
		"time: 7s", "model_calls: 8", "tool_calls: 7",
	}), 0, 3, rapid.ID).Draw(t, "budgets")
	lines = append(lines, "budget: {"+strings.Join(budgets, ", ")+"}")
	var drift []string
	for _, control := range []string{"repeat: {count: 2", "repeat: {count: 3", "cycle: {count: 2", "failures: {count: 2", "stall: {turns: 2", "scope: {tools: [p*]", "review: {every: 3"} {
		name, _, _ := strings.Cut(control, ":")
		actions := pick(t, name, "", "", "", "", "", "", "remind", "block", "remind, block, stop", "replan, rollback, compact, reset")
		if actions != "" && !strings.Contains(fmt.Sprint(drift), name) {
			drift = append(drift, control+", then: ["+actions+"]}")
		}
	}
	lines = append(lines, "drift: {"+strings.Join(drift, ", ")+"}", pick(t, "context", "", "", "context: {window: 700, strategy: drop}", "context: {window: 700, strategy: summarize}"))
	return strings.Join(lines, "\n")
})

const session = "s"

// run is a world played out under a policy.
type run struct {
	log      *eventlog.File
	requests map[int]runtime.Request // as the model saw them, by turn
	refused  map[string]bool
	last     runtime.Result
}

type numberArgs struct {
	N int `json:"n,omitempty"`
}

func numberTool(_ context.Context, _ runtime.Call, args numberArgs) (int, error) {
	if args.N == 3 {
		return 0, errors.New("not three")
	}
	return args.N, nil
}

// cutToLimit ends a reply at the request's limit, as a provider does.
func cutToLimit(request runtime.Request, reply runtime.Reply) runtime.Reply {
	if limit := int64(request.MaxOutput); limit > 0 && reply.Usage != nil && reply.Usage.Output > limit {
		reply.Finish = eventlog.FinishLength
		return script.Using(reply.Usage.Input, limit, reply)
	}
	return reply
}

// play has a person answer each approval: no if refuses says so, and otherwise yes.
func (w world) play(t *rapid.T, rules string, refuses func(call string) bool) *run {
	r := &run{log: must(eventlog.Open(scratchPath(t))), requests: map[int]runtime.Request{}, refused: map[string]bool{}}
	t.Cleanup(func() { check(r.log.Close()) })
	var seconds atomic.Int64
	agent := runtime.Agent{Name: "a", Policy: policy.MustParse(rules), Tools: []runtime.Tool{
		runtime.Func("look", "", numberTool, runtime.Read, runtime.Concurrent),
		runtime.Func("put", "", numberTool, runtime.Idempotent, runtime.Concurrent), runtime.Func("pay", "", numberTool),
	}}
	agent.Model = script.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
		seconds.Add(1)
		if request.Purpose != "" {
			return cutToLimit(request, script.Using(10, 30, script.Say(`{"on_track": false, `+handoff[1:]))), nil
		}
		r.requests[request.Turn] = request
		reply, err := script.Script(w.Replies...)(ctx, request)
		return cutToLimit(request, reply), err
	})
	open := func() *runtime.Runtime {
		return must(runtime.Open(ctx, r.log, agent, runtime.WithClock(func() time.Time { return time.Unix(1.8e9+seconds.Load(), 0) })))
	}
	rt := open()
	defer func() { check(rt.Close()) }()
	for _, message := range w.Messages {
		if r.last.StopReason.Final() {
			break
		}
		for r.last = must(rt.Send(ctx, session, message)); r.last.Status == projector.StatusWaiting; r.last = must(rt.Wait(ctx, session)) {
			if w.Restarts {
				check(rt.Close())
				rt = open()
			}
			call, answer := r.last.Pending[len(r.last.Pending)-1].Call, rt.Approve
			r.refused[call] = refuses(call)
			if r.refused[call] {
				answer = rt.Deny
			}
			check(answer(ctx, session, call))
		}
	}
	return r
}

func refusesSecondCalls(call string) bool { return strings.HasSuffix(call, "_2") }

func (r *run) events() func(func(eventlog.Event, error) bool) {
	return eventlog.Events(r.log.Read(ctx, session, 0))
}
