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
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/runtime/policy"
)

// Agent is what a [Runtime] runs. A session follows the agent that drives it, and records each change of that agent.
// When the agent's policy changes, the session's amendments are applied again to the new one.
type Agent struct {
	// Name tells this agent's sessions from those of others in the same log.
	Name  string
	Model Model
	// Fallback, if set, takes over a turn when Model's transient faults outlast the retries, or its circuit breaker is open.
	Fallback Model
	// Reviewer, if set, takes Model's place for the policy's drift.review.
	Reviewer Model
	Prompt   string
	// Policy is required, except in a [Child]: there is no hidden default. Its system limits hold for all of the
	// runtime's sessions, even those whose own policy is amended. If it has a context section, an agent with tools also
	// gets read_output.
	Policy *policy.Policy
	Tools  []Tool
	Hooks  Hooks
	// Memory, if set, adds the tools remember and recall, and is asked about each user message if the policy says so.
	Memory Memory

	// Secrets are masked as those of [WithSecrets] are. For an agent from a [Resolver], that holds only for its tenant.
	Secrets []string

	// CheckGoal, if set, decides whether a task that the model has finished is done. Its error goes back to
	// the model as feedback. It may take up to 30 minutes, and is run again if the process stops meanwhile.
	CheckGoal func(context.Context, Task) error
	// CheckWorld, if set, is asked in the same way whenever unfinished work is taken up after a restart, a pause
	// or a wait for a person. Its error pauses the session, and says what is no longer as it was.
	CheckWorld func(context.Context, Task) error
	// Revisions is how many times in a row a reply may be rejected, or finished work may be sent back.
	// Zero means 3, and a negative number none.
	Revisions int
	// TalksWhileWaiting has the model reply to a message that comes while its calls wait, for an approval or for a result
	// from outside. Such an interim reply is text only. Otherwise the message waits with the calls.
	TalksWhileWaiting bool

	// Recipe is recorded in each session, for a program that must make this agent again from the log alone.
	Recipe string
}

const defaultRevisions = 3

// Instructions returns what the agent's tools add to its prompt.
func (a *Agent) Instructions() string {
	var texts []string
	for _, tool := range a.Tools {
		if tool.instructions != "" && !slices.Contains(texts, tool.instructions) {
			texts = append(texts, tool.instructions)
		}
	}
	return strings.Join(texts, "\n\n")
}

// check refuses an agent that cannot be run.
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

// checkSettings finds a setting that one of the agent's models cannot work with, before a session is started with it.
func (a *Agent) checkSettings() error {
	for _, model := range []Model{a.Model, a.Fallback, a.Reviewer} {
		if err := tuning.Check(model, tuning.Of(model)); err != nil {
			return fmt.Errorf("agent %s: %w", a.Name, err)
		}
	}
	var tools []string
	for _, tool := range a.Tools {
		tools = append(tools, tool.def.Name)
	}
	for _, model := range []Model{a.Model, a.Fallback} { // a review has no tools
		if err := tuning.CheckChoice(tuning.Of(model).ToolChoice, tools); err != nil {
			return fmt.Errorf("agent %s: %w", a.Name, err)
		}
	}
	return nil
}

// addBuiltins gives the agent the tools that its memory and its policy call for.
func (a *Agent) addBuiltins(log eventlog.Log, limits *controls.Policy) {
	a.Tools = slices.Clone(a.Tools)
	if a.Memory != nil {
		a.Tools = append(a.Tools, MemoryTools(a.Memory)...)
	}
	// An agent with no tools does not get read_output, since its model may not support any.
	if _, isProgram := a.Model.(*program); len(a.Tools) > 0 && limits != nil && limits.Clips() && !isProgram {
		a.Tools = append(a.Tools, outputTool(log))
	}
}

// tool returns nil if the agent has no tool of that name.
func (a *Agent) tool(name string) *Tool {
	if i := slices.IndexFunc(a.Tools, func(t Tool) bool { return t.def.Name == name }); i >= 0 {
		return &a.Tools[i]
	}
	return nil
}

// setup is what a session records of the agent, before its secrets are masked.
func (a *Agent) setup() eventlog.Setup {
	setup := eventlog.Setup{Model: a.Model.Name(), Revisions: max(cmp.Or(a.Revisions, defaultRevisions), 0), Recipe: a.Recipe}
	_, setup.Program = a.Model.(*program)
	setup.TalksWhileWaiting = a.TalksWhileWaiting && !setup.Program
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
	sorting.Func(setup.Checks, cmp.Compare)
	return setup
}

func providerOf(model Model) eventlog.Provider {
	if served, ok := model.(interface{ Provider() eventlog.Provider }); ok {
		return served.Provider()
	}
	return eventlog.Provider{}
}

// minKeySize skips the placeholder keys of local servers, such as "ollama", which are ordinary words.
const minKeySize = 8

// secrets are the agent's own, and those that its models and tools know of.
func (a *Agent) secrets() (keys []string) {
	for _, model := range []Model{a.Model, a.Fallback, a.Reviewer} {
		if keyed, ok := model.(interface{ Secrets() []string }); ok {
			keys = append(keys, keyed.Secrets()...)
		}
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return len(key) < minKeySize })
	keys = append(keys, a.Secrets...)
	for _, tool := range a.Tools {
		keys = append(keys, slices.DeleteFunc(slices.Clone(tool.secrets), a.isNamedBy)...)
	}
	sorting.Strings(keys)
	return slices.Compact(keys)
}

// isNamedBy reports whether a text is part of the name of the agent, its model or one of its tools. Such a text is no
// secret, even if a tool took it for one.
func (a *Agent) isNamedBy(text string) bool {
	return strings.Contains(a.Name, text) || a.Model != nil && strings.Contains(a.Model.Name(), text) ||
		slices.ContainsFunc(a.Tools, func(t Tool) bool { return strings.Contains(t.def.Name, text) })
}
