package drift

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/internal/args"
	"github.com/agentlog/agentlog/replay/internal/judge"
	"github.com/agentlog/agentlog/replay/source"
)

// recording is a recorded session, as far as it has been folded.
type recording struct {
	state    *fold.State
	replayer *replayer
	policy   *controls.Policy
	copies   copies
	judge    *judge.Session // nil if nothing is expected
	hadTools bool           // one of its setups so far has defined a tool
	// extensions are the later parts of a guarded session's replies, by request.
	extensions map[int][]*eventlog.ReplyExtended
}

// turn is a recorded reply, with the request that it answered.
type turn struct {
	request projector.Request
	reply   *eventlog.ModelReplied
	// usage is the expected usage of asking again, with the recorded prompt and tools.
	usage eventlog.Usage
}

var errHiddenCalls = errors.New("its calls are written as text or in an unknown form, so they cannot be compared")

var errMissingContent = errors.New("its messages or arguments are not recorded in full, so its requests cannot be made again")

// visitor is told what reading a recording finds. Either function may be nil.
type visitor struct {
	// turn is given each recorded reply that the model is to be asked for again, just before the reply is committed.
	turn func(*recording, *turn)
	// step is given each event that takes effect, once it has been applied.
	step func(*recording, *timeline.Step)
}

// read folds a recording. With an error, the session cannot be judged in full.
func (rp *replayer) read(ctx context.Context, r *source.Recording, visit visitor) (*recording, error) {
	reader := timeline.NewReader(r.ID)
	rec := &recording{state: reader.State, replayer: rp, copies: rp.copies[sessionKey{r.Source, r.ID}]}
	if len(rp.expected) > 0 {
		reader.State = fold.NewKeepingCalls(r.ID)
		rec.state, rec.judge = reader.State, rp.expected.Follow(reader.State, rp.policies)
		rec.judge.Offered = rp.Tools
	}
	for e, err := range r.Events(ctx) {
		if err != nil {
			return rec, err
		}
		rec.before(e, visit)
		step, err := reader.Add(e)
		if err != nil {
			return rec, err
		}
		rec.hadTools = rec.hadTools || len(rec.state.Setup().Tools) > 0
		if e.Seq == 1 && visit.turn != nil && rec.state.Guarded() {
			rec.extensions = extensionsOf(ctx, r)
		}
		if visit.step != nil && !step.Repeat {
			visit.step(rec, &step)
		}
		switch b := e.Body.(type) {
		case *eventlog.ModelReplied:
			if b.HiddenCalls {
				return rec, errHiddenCalls
			}
		case *eventlog.Started, *eventlog.Amended:
			if origin := rec.state.Started().Origin; origin != nil && origin.HiddenCalls {
				return rec, errHiddenCalls
			} else if origin != nil && origin.MissingContent {
				return rec, errMissingContent
			}
			p, err := rp.policies.PolicyFor(rec.state.Policy())
			if err != nil {
				return rec, err
			}
			rec.policy = p
		}
	}
	return rec, nil
}

// extensionsOf reads ahead for the later parts of replies. It leaves any error for the caller's own reading to meet.
func extensionsOf(ctx context.Context, r *source.Recording) map[int][]*eventlog.ReplyExtended {
	extensions := map[int][]*eventlog.ReplyExtended{}
	for e, err := range r.Events(ctx) {
		if err != nil {
			break
		}
		if b, ok := e.Body.(*eventlog.ReplyExtended); ok {
			extensions[b.More.Request] = append(extensions[b.More.Request], b)
		}
	}
	return extensions
}

// before takes an event that is about to be applied.
func (rec *recording) before(e eventlog.Event, visit visitor) {
	if rec.judge != nil {
		rec.judge.Before(e)
	}
	if visit.turn != nil {
		if tn := rec.turnAt(e); tn != nil {
			visit.turn(rec, tn)
		}
	}
}

// turnAt returns the turn that an event is about to commit, or nil if there is none to ask again. A subagent's turn has
// another context, and a turn that a fork copied is replayed with the fork's parent.
func (rec *recording) turnAt(e eventlog.Event) *turn {
	if _, commits := e.Body.(*eventlog.ReplyCommitted); !commits || rec.state.Phase() != fold.PhaseReplied || rec.state.InSubagentTurn() || e.Observed && rec.state.Mode().Driven() {
		return nil
	}
	if rec.skips() || rec.pastBreaches() {
		return nil
	}
	if rec.state.Revisions().Continued > 0 { // Only the provider that paused a reply can continue it.
		return nil
	}
	reply := rec.state.Reply()
	for _, more := range rec.extensions[reply.Request] {
		reply = fold.Extended(reply, more)
	}
	if rec.state.CutOff(reply) { // A budget cut the reply off before it showed what it would do.
		return nil
	}
	usage := eventlog.Usage{Input: int64(rec.state.Estimate()), Output: int64(tokencount.Content(reply.Content))}
	if reply.Usage != nil {
		usage = eventlog.Usage{Input: max(reply.Usage.Input, 1), Output: max(reply.Usage.Output, usage.Output)}
	}
	return &turn{(*projector.State)(rec.state).Request(), reply, usage}
}

// setup returns the prompt and the tools that a role gets.
func (rec *recording) setup(as role) (prompt string, tools []eventlog.ToolDef) {
	return rec.replayer.setupFor(as, *rec.state.Setup())
}

// setupFor is [recording.setup] for any of the setups that a recording has had.
func (rp *replayer) setupFor(as role, recorded eventlog.Setup) (prompt string, tools []eventlog.ToolDef) {
	prompt, instructions, tools := recorded.OwnPrompt(), recorded.Instructions, recorded.Tools
	if rp.Prompt != nil && (as == candidate || prompt == "") {
		prompt = *rp.Prompt
	}
	if rp.Tools != nil && (as == candidate || len(tools) == 0) {
		tools = slices.Clip(rp.Tools)
		for _, def := range recorded.Tools { // The runtime adds the built-in output tool by itself.
			if def.Builtin == eventlog.BuiltinOutput && toolNamed(tools, def.Name) == nil {
				tools = append(tools, def)
			}
		}
	}
	if rp.Instructions != nil && as == candidate {
		instructions = *rp.Instructions
	}
	var whole eventlog.Setup
	whole.SetPrompt(prompt, instructions)
	return whole.Prompt, tools
}

func toolNamed(tools []eventlog.ToolDef, name string) *eventlog.ToolDef {
	if i := slices.IndexFunc(tools, func(t eventlog.ToolDef) bool { return t.Name == name }); i >= 0 {
		return &tools[i]
	}
	return nil
}

// question returns a turn's request as a role is asked it. The asker removes recorded reasoning: a signature is valid
// only for the model and the prompt that made it, and a baseline that got its own reasoning would have an advantage.
func (rec *recording) question(tn *turn, as role) question {
	q := question{role: as, request: tn.request, usage: tn.usage, prices: rec.policy}
	q.request.Prompt, q.request.Tools = rec.setup(as)
	q.request.Settings = rec.settings(as)
	q.request.MaxOutput = 0 // The recorded limit came from the recorded session's budget.
	q.usage.Input = max(q.usage.Input+int64(tokencount.Setup(q.request.Prompt, q.request.Tools)-tokencount.Setup(tn.request.Prompt, tn.request.Tools)), 1)
	return q
}

func withoutReasoning(messages []eventlog.Message) []eventlog.Message {
	reasons := func(b eventlog.Block) bool { return b.Reasoning != nil || b.Opaque != nil }
	messages = slices.Clone(messages)
	for i, m := range messages {
		if !slices.ContainsFunc(m.Content, reasons) {
			continue
		}
		messages[i].Content = nil
		for _, b := range m.Content {
			if b.Opaque = nil; b.Reasoning == nil && b != (eventlog.Block{}) {
				messages[i].Content = append(messages[i].Content, b)
			}
		}
	}
	return messages
}

// effect returns a tool's effect, from the new definitions, the recording or the policy. An unknown tool is a write.
func (rec *recording) effect(tool string) eventlog.Effect {
	if def := toolNamed(rec.replayer.Tools, tool); def != nil && def.Effect != "" {
		return def.Effect
	}
	return rec.policy.Effect(rec.state, tool)
}

// reads returns which tools are reads. It is worked out in advance, since the state moves on while the model is asked.
func (rec *recording) reads(recorded []eventlog.ToolCall) map[string]bool {
	reads := map[string]bool{}
	for _, def := range slices.Concat(rec.state.Setup().Tools, rec.replayer.Tools) {
		reads[def.Name] = rec.effect(def.Name) == eventlog.EffectRead
	}
	for _, call := range recorded {
		reads[call.Tool] = rec.effect(call.Tool) == eventlog.EffectRead
	}
	return reads
}

// changes describes how the candidate's prompt, tools and settings differ from the recorded ones, and what is missing
// from both.
func (rec *recording) changes() (changes []string) {
	recorded := rec.state.Setup()
	prompt, tools := rec.setup(candidate)
	changes = rec.settingChanges()
	switch {
	case recorded.Prompt == "" && prompt != "":
		changes = append(changes, "the prompt is supplied")
	case recorded.Prompt == "" && rec.state.FromTranscript():
		changes = append(changes, "no system prompt is recorded or supplied")
	case prompt != recorded.Prompt:
		changes = append(changes, "the prompt has changed")
	}
	if len(recorded.Tools) == 0 && len(tools) > 0 {
		return append(changes, "the tools are supplied")
	}
	for _, was := range recorded.Tools {
		switch now := toolNamed(tools, was.Name); {
		case now == nil:
			changes = append(changes, fmt.Sprintf("the tool %s is gone", was.Name))
		case !sameJSON(was.Schema, now.Schema):
			changes = append(changes, fmt.Sprintf("the schema of %s has changed", was.Name))
		case was.Description != now.Description:
			changes = append(changes, fmt.Sprintf("the description of %s has changed", was.Name))
		}
	}
	for _, now := range tools {
		if toolNamed(recorded.Tools, now.Name) == nil {
			changes = append(changes, fmt.Sprintf("the tool %s is new", now.Name))
		}
	}
	return changes
}

func sameJSON(a, b string) bool {
	var whole args.Filter
	return whole.Canonical(eventlog.ToolCall{Args: a}) == whole.Canonical(eventlog.ToolCall{Args: b})
}
