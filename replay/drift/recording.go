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
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/internal/args"
	"github.com/agentlog/agentlog/replay/source"
)

// reading is a recording as far as it has been folded.
type reading struct {
	*fold.State
	trial  *trial
	policy *controls.Policy
	copies copies
}

// turn is a recorded reply with what it answered.
type turn struct {
	request projector.Request
	reply   *eventlog.ModelReplied
	// usage is what asking again is expected to take, with the recorded prompt and tools.
	usage eventlog.Usage
}

var errHiddenCalls = errors.New("its calls are written as text or in an unknown form, so they cannot be compared")

var errMissingContent = errors.New("its messages or arguments are not recorded in full, so its requests cannot be made again")

// visitor is told what reading a recording finds. Either function may be nil.
type visitor struct {
	// turn is given each recorded reply that the model is to be asked for again, just before the reply is committed.
	turn func(*reading, *turn)
	// step is given each event that takes effect, once it has been applied.
	step func(*reading, *timeline.Step)
}

// read folds a recording. With an error, the session cannot be judged in full.
func (t *trial) read(ctx context.Context, r *source.Recording, visit visitor) (*reading, error) {
	reader := timeline.NewReader(r.ID)
	rd := &reading{State: reader.State, trial: t, copies: t.copies[place{r.Source, r.ID}]}
	for e, err := range r.Events(ctx) {
		if err != nil {
			return rd, err
		}
		if visit.turn != nil {
			if tn := rd.turnAt(e); tn != nil {
				visit.turn(rd, tn)
			}
		}
		step, err := reader.Add(e)
		if err != nil {
			return rd, err
		}
		if visit.step != nil && !step.Repeat {
			visit.step(rd, &step)
		}
		switch e.Body.(type) {
		case *eventlog.Started, *eventlog.Amended:
			if origin := rd.Started().Origin; origin != nil && origin.HiddenCalls {
				return rd, errHiddenCalls
			} else if origin != nil && origin.MissingContent {
				return rd, errMissingContent
			}
			p, err := t.policies.PolicyFor(rd.Policy())
			if err != nil {
				return rd, err
			}
			rd.policy = p
		}
	}
	return rd, nil
}

// turnAt is the turn that an event commits, or nil. A subagent's has another context, and a fork's copy is its parent's.
func (rd *reading) turnAt(e eventlog.Event) *turn {
	if _, commits := e.Body.(*eventlog.ReplyCommitted); !commits || rd.Phase() != fold.PhaseReplied || rd.Aside() || e.Observed && rd.Started().Origin == nil {
		return nil
	}
	if rd.skips() {
		return nil
	}
	if rd.Revisions().Continued > 0 { // only the provider that paused a reply can go on with it
		return nil
	}
	reply := rd.Reply()
	if rd.CutOff(reply) { // the money ran out before it showed what it would do
		return nil
	}
	usage := eventlog.Usage{Input: int64(rd.Estimate()), Output: int64(fold.ContentTokens(reply.Content))}
	if reply.Usage != nil {
		usage = eventlog.Usage{Input: max(reply.Usage.Input, 1), Output: max(reply.Usage.Output, usage.Output)}
	}
	return &turn{(*projector.State)(rd.State).Request(), reply, usage}
}

// setup is the prompt and the tools that a role gets.
func (rd *reading) setup(as role) (prompt string, tools []eventlog.ToolDef) {
	recorded, t := rd.Setup(), rd.trial
	prompt, instructions, tools := recorded.OwnPrompt(), recorded.Instructions, recorded.Tools
	if t.Prompt != nil && (as == candidate || prompt == "") {
		prompt = *t.Prompt
	}
	if t.Tools != nil && (as == candidate || len(tools) == 0) {
		tools = slices.Clip(t.Tools)
		for _, def := range recorded.Tools { // the runtime adds this one by itself
			if def.Builtin == eventlog.BuiltinOutput && toolNamed(tools, def.Name) == nil {
				tools = append(tools, def)
			}
		}
	}
	if t.Instructions != nil && as == candidate {
		instructions = *t.Instructions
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

// question is a turn's request as a role is asked it. No reasoning goes with it: a signature holds only for the
// model and the prompt that made it, and a baseline that got its own would have the advantage.
func (rd *reading) question(tn *turn, as role) question {
	q := question{role: as, request: tn.request, usage: tn.usage, prices: rd.policy}
	q.request.Prompt, q.request.Tools = rd.setup(as)
	q.request.Settings = rd.settings(as)
	q.request.MaxOutput = 0 // that was for the recorded session's own budget
	q.usage.Input = max(q.usage.Input+int64(fold.SetupTokens(q.request.Prompt, q.request.Tools)-fold.SetupTokens(tn.request.Prompt, tn.request.Tools)), 1)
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

// effect is what the recording, the new definitions or the policy say of a tool. What none knows is a write.
func (rd *reading) effect(tool string) eventlog.Effect {
	if def := toolNamed(rd.trial.Tools, tool); def != nil && def.Effect != "" {
		return def.Effect
	}
	return rd.policy.Effect(rd.State, tool)
}

// reads is fixed now, since the state moves on while the model is asked.
func (rd *reading) reads(recorded []eventlog.ToolCall) map[string]bool {
	reads := map[string]bool{}
	for _, def := range slices.Concat(rd.Setup().Tools, rd.trial.Tools) {
		reads[def.Name] = rd.effect(def.Name) == eventlog.EffectRead
	}
	for _, call := range recorded {
		reads[call.Tool] = rd.effect(call.Tool) == eventlog.EffectRead
	}
	return reads
}

// changes names how the candidate's prompt, tools and settings differ from the recorded ones, and what neither has.
func (rd *reading) changes() (changes []string) {
	recorded := rd.Setup()
	prompt, tools := rd.setup(candidate)
	changes = rd.settingChanges()
	switch {
	case recorded.Prompt == "" && prompt != "":
		changes = append(changes, "the prompt is supplied")
	case recorded.Prompt == "" && rd.Started().Origin != nil:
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
