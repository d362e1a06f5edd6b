package drift

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/replay/internal/judge"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// agent builds the agent of a free run. Its tools return recorded results, and run one at a time so that repeated calls
// get their results in order. Its policy has no retries and no system limits, since the asker sees to those.
func (f *freeRun) agent() (agent runtime.Agent, err error) {
	agent = runtime.Agent{Name: freeAgent, Model: f, Policy: (*policy.Policy)(f.rules)}
	for _, section := range []string{"retry", "system"} {
		if without, err := agent.Policy.With(policy.Without(section)); err == nil {
			agent.Policy = without
		} else if !errors.Is(err, policy.ErrNoSuchControl) {
			return agent, err
		}
	}
	agent.Prompt, _ = f.setupFor(f.role, f.path.setups[0].setup)
	for _, def := range f.allTools() {
		agent.Tools = append(agent.Tools, f.tool(def))
	}
	return agent, nil
}

// isProgress is true of a built-in tool whose calls are not compared. A question gets its recorded answer, as any read does.
func isProgress(def eventlog.ToolDef) bool {
	return def.Builtin != "" && def.Builtin != eventlog.BuiltinQuestion
}

func (f *freeRun) tool(def eventlog.ToolDef) runtime.Tool {
	serve := func(ctx context.Context, call runtime.Call, _ json.RawMessage) (eventlog.Content, error) {
		return f.serve(ctx, eventlog.ToolCall{Tool: call.Tool, Args: call.Args})
	}
	if isProgress(def) { // A progress report is prose. It is not compared, and nothing can confirm it here.
		return runtime.ProgressTool(nil)
	}
	var options []runtime.ToolOption
	if folder := f.recording.state.Folder(); filepath.IsAbs(folder) { // The policy's paths must mean what they did in the recording.
		options = append(options, runtime.InFolder(folder))
	}
	switch f.effect(def.Name) {
	case eventlog.EffectRead:
		options = append(options, runtime.Read)
	case eventlog.EffectIdempotent:
		options = append(options, runtime.Idempotent)
	default:
	}
	recorded, _ := f.recording.state.Tool(def.Name)
	switch cmp.Or(def.Ends, recorded.Ends) {
	case eventlog.StopResult:
		options = append(options, runtime.Submits)
	case eventlog.StopExplicit:
		options = append(options, runtime.Stops)
	default:
	}
	return runtime.FromSchema(def.Name, def.Description, cmp.Or(def.Schema, `{"type":"object"}`), serve, options...)
}

// next returns the recorded result for the next time that a call is made, or nil.
func (f *freeRun) next(call eventlog.ToolCall) *result {
	key := f.filter.Key(call)
	if results := f.path.results[key]; f.served[key] < len(results) {
		return &results[f.served[key]]
	}
	return nil
}

func (f *freeRun) take(call eventlog.ToolCall, r *result) {
	f.served[f.filter.Key(call)]++
	f.calls = append(f.calls, call)
	if changed(r.outcome) && f.effect(call.Tool) != eventlog.EffectRead {
		f.writes = append(f.writes, call)
	}
}

func (f *freeRun) refuses(call eventlog.ToolCall) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.next(call)
	if r == nil || r.outcome.Ran() {
		return false
	}
	f.take(call, r)
	return true
}

// serve returns a call's recorded result, and runs nothing. If a transcript's harness refused the call, the refusal is
// the result, since that harness would refuse again.
func (f *freeRun) serve(ctx context.Context, call eventlog.ToolCall) (eventlog.Content, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.next(call)
	switch {
	case f.over:
		return nil, errOver
	case r == nil || !r.outcome.Ran() && f.recording.state.Mode().Driven():
		was := described(f.without(f.path.segments[f.segment].calls, f.calls), "no further call that ran")
		f.over, f.departed = true, newFinding(Miss, f.turn, call.Tool, was, described([]eventlog.ToolCall{call}, noCall))
		f.departed.Write = f.effect(call.Tool) != eventlog.EffectRead
		return nil, errors.New("no result is recorded for this call")
	}
	f.take(call, r)
	if l := f.path.segments[f.segment]; !l.answered && len(f.calls) == len(l.calls) && f.compare(f.turn, l.calls, f.calls, nil) == nil {
		f.caughtUp(ctx)
	}
	if r.outcome != eventlog.OutcomeOK {
		return nil, errors.New(r.content.Text())
	}
	return r.content, nil
}

// caughtUp is called when a run has made all the calls of a segment that has no final answer, because the recording
// broke off or the user spoke first.
func (f *freeRun) caughtUp(ctx context.Context) {
	switch other := f.otherWrites(); {
	case f.inLastSegment() && !f.path.brokeOff(): // A control ended the recording. The run goes on, to show whether one still does.
	case other != nil || f.inLastSegment():
		f.over, f.departed = true, other
	default:
		f.err = f.nextSegment(ctx)
	}
}

// Name implements [runtime.Model].
func (f *freeRun) Name() string { return f.models()[f.role].Name() }

// MaxOutput returns the output limit of the model that the run asks.
func (f *freeRun) MaxOutput() int {
	return cmp.Or(f.Settings().MaxTokens, allowance.MaximumOf(f.models()[f.role]))
}

// Settings returns the settings that the run begins with.
func (f *freeRun) Settings() eventlog.Settings { return f.settingsFor(f.role, f.path.setups[0].setup) }

// Reply implements [runtime.Model]. It bounds the turns. Recorded results run out, but a model could go on for ever
// with calls that are never allowed to run.
func (f *freeRun) Reply(ctx context.Context, request runtime.Request, _ func(runtime.Delta)) (runtime.Reply, error) {
	const spareTurns = 10
	f.mu.Lock()
	if f.turn = request.Turn; !f.over && f.turn > 2*f.path.turns+spareTurns {
		f.over, f.err = true, unanswered{"a run took more than twice the recorded turns"}
	}
	over, setup := f.over || f.err != nil, f.currentSetup()
	f.mu.Unlock()
	if over {
		return runtime.Reply{}, errOver
	}
	request = f.withSetup(request, setup)
	request.Settings = tuning.For(request.Purpose, f.settingsFor(f.role, setup))
	q := question{role: f.role, sample: f.sample, request: request, usage: f.path.usage, prices: f.recording.policy, own: true}
	q.usage.Input = int64(tokencount.Setup(request.Prompt, request.Tools))
	for _, m := range request.Messages {
		q.usage.Input += int64(tokencount.Content(m.Content))
	}
	reply, err := f.asker.ask(ctx, q)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		f.over, f.err = true, err
	} else if why := silenceOf(reply); why != "" && request.Purpose == "" {
		f.silence.Merge(judge.Doubt(request.Turn, why))
	}
	return reply, err
}
