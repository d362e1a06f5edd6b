package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/runtime/policy"
)

// Agent is what a [Runtime] runs. A session follows the agent that drives it, and records each change.
// When the agent's policy changes, the session's amendments are made again on the new one: see [controls.Remake].
type Agent struct {
	// Name tells this agent's sessions from those of others in the same log.
	Name  string
	Model Model
	// Fallback, if set, takes a turn over when Model's passing faults outlast the retries, or its breaker is open.
	Fallback Model
	// Reviewer, if set, takes Model's place for the policy's drift.review.
	Reviewer Model
	Prompt   string
	// Policy is required, except in a [Child]: there is no hidden default. Its system limits hold for all of the runtime's sessions, whatever theirs.
	// If it has a context section, an agent with tools also gets read_output.
	Policy *policy.Policy
	Tools  []Tool
	Hooks  Hooks
	// Memory, if set, adds the tools remember and recall, and is asked about each user message if the policy says so.
	Memory Memory

	// CheckGoal, if set, decides whether a task that the model has finished is done. Its error goes back to
	// the model as feedback. It may take up to 30 minutes, and is run again if the process stops meanwhile.
	CheckGoal func(context.Context, Task) error
	// CheckWorld, if set, is asked in the same way whenever unfinished work is taken up after a restart, a pause
	// or a wait for a person. Its error pauses the session, and says what is no longer as it was.
	CheckWorld func(context.Context, Task) error
	// Revisions is how many times in a row a reply may be rejected, or finished work sent back.
	// Zero means 3, and a negative number none.
	Revisions int

	// Recipe is recorded in each session, for a program that must make this agent again from the log alone.
	Recipe string
}

const defaultRevisions = 3

func (a *Agent) check() error {
	switch {
	case a.Name == "":
		return errors.New("the agent needs a Name")
	case a.Model == nil:
		return fmt.Errorf("agent %s needs a Model", a.Name)
	case a.Policy == nil || a.Policy.String() == "":
		return fmt.Errorf(`agent %s needs a Policy, such as policy.MustParse("default: ask")`, a.Name)
	}
	for i, tool := range a.Tools {
		err := tool.check()
		if a.tool(tool.def.Name) != &a.Tools[i] {
			err = errors.New("another tool has that name")
		}
		if err != nil {
			return fmt.Errorf("agent %s: tool %q: %w", a.Name, tool.def.Name, err)
		}
	}
	return a.checkSettings()
}

func (a *Agent) addBuiltins(log eventlog.Log, limits *controls.Policy) {
	a.Tools = slices.Clone(a.Tools)
	if a.Memory != nil {
		a.Tools = append(a.Tools, MemoryTools(a.Memory)...)
	}
	if _, isProgram := a.Model.(*program); len(a.Tools) > 0 && limits != nil && limits.Clips() && !isProgram { // a model that is given no tools may not support any
		a.Tools = append(a.Tools, outputTool(log))
	}
}

func (a *Agent) tool(name string) *Tool {
	if i := slices.IndexFunc(a.Tools, func(t Tool) bool { return t.def.Name == name }); i >= 0 {
		return &a.Tools[i]
	}
	return nil
}

func (a *Agent) setup() eventlog.Setup {
	setup := eventlog.Setup{Model: a.Model.Name(), Revisions: max(cmp.Or(a.Revisions, defaultRevisions), 0), Recipe: a.Recipe}
	_, setup.Program = a.Model.(*program)
	setup.Settings, setup.FallbackSettings, setup.ReviewerSettings = tuning.Of(a.Model), tuning.Of(a.Fallback), tuning.Of(a.Reviewer)
	setup.Provider, setup.FallbackProvider, setup.ReviewerProvider = providerOf(a.Model), providerOf(a.Fallback), providerOf(a.Reviewer)
	if a.Fallback != nil {
		setup.Fallback = cmp.Or(a.Fallback.Name(), "fallback")
	}
	if a.Reviewer != nil {
		setup.Reviewer = cmp.Or(a.Reviewer.Name(), "reviewer")
	}
	for _, model := range []string{setup.Model, setup.Fallback, setup.Reviewer} {
		if listing := pricing.LookUp(model); listing != nil {
			setup.Listings = append(setup.Listings, *listing)
		}
	}
	setup.SetPrompt(a.Prompt, a.Instructions())
	for _, tool := range a.Tools {
		setup.Tools = append(setup.Tools, tool.def)
		setup.Folder = cmp.Or(setup.Folder, tool.folder)
	}
	for point, has := range map[eventlog.Point]bool{
		eventlog.PointBeforeModel: a.Hooks.BeforeModel != nil, eventlog.PointBeforeCommit: a.Hooks.BeforeCommit != nil,
		eventlog.PointBeforeTool: a.Hooks.BeforeTool != nil, eventlog.PointAfterTool: a.Hooks.AfterTool != nil,
		eventlog.PointTaskEnd: a.Hooks.TaskEnd != nil, eventlog.PointGoal: a.CheckGoal != nil, eventlog.PointResume: a.CheckWorld != nil,
		eventlog.PointRecall: a.Memory != nil,
	} {
		if has {
			setup.Checks = append(setup.Checks, point)
		}
	}
	slices.Sort(setup.Checks)
	return setup
}

func providerOf(model Model) eventlog.Provider {
	if served, ok := model.(interface{ Provider() eventlog.Provider }); ok {
		return served.Provider()
	}
	return eventlog.Provider{}
}

// minKeySize passes over the placeholder keys of local servers, such as "ollama", which are ordinary words.
const minKeySize = 8

func (a *Agent) secrets() (keys []string) {
	for _, model := range []Model{a.Model, a.Fallback, a.Reviewer} {
		if keyed, ok := model.(interface{ Secrets() []string }); ok {
			keys = append(keys, keyed.Secrets()...)
		}
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return len(key) < minKeySize })
	for _, tool := range a.Tools {
		keys = append(keys, slices.DeleteFunc(slices.Clone(tool.secrets), a.isNamedBy)...)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// isNamedBy reports whether a text is part of a name of the agent's own. A tool that took it for a secret was wrong.
func (a *Agent) isNamedBy(text string) bool {
	return strings.Contains(a.Name, text) || a.Model != nil && strings.Contains(a.Model.Name(), text) ||
		slices.ContainsFunc(a.Tools, func(t Tool) bool { return strings.Contains(t.def.Name, text) })
}
