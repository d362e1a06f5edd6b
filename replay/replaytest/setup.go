package replaytest

import (
	"context"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// withCurrentSetup returns a recording's events with today's policy, effects and checks. What the model was shown stays
// as it was recorded, since the replies answer that. Where today's agent would show it something else, the result is
// inconclusive.
func (a *currentAgent) withCurrentSetup(ctx context.Context, recording iter.Seq2[eventlog.Event, error], result *sessionResult) (events []eventlog.Event, err error) {
	var (
		ancestors = make([]*policyHistory, len(a.ancestors))
		policies  policyHistory
		setup     eventlog.Setup
		compared  bool
		changes   = map[string]int{}
		recorded  = fold.New(result.id)
	)
	for e, err := range recording {
		if err == nil {
			err = recorded.Apply(e)
		}
		if err != nil {
			return nil, err
		}
		if hasAgentAtWork(e) {
			changed, err := a.followLabels(ctx, recorded)
			if compared = compared && !changed; err != nil {
				return nil, err
			}
		}
		switch b := e.Body.(type) {
		case *eventlog.Started:
			start := *b
			policies, setup = newPolicyHistory(b.Policy, a.Started().Policy, result), b.Setup
			start.Policy, start.Setup, e.Body = policies.today, a.currentDeclarations(setup, changes), &start
		case *eventlog.AgentChanged:
			for _, def := range setup.Tools {
				if !slices.Contains(b.Tools, def) {
					changes[def.Name]++
				}
			}
			setup, compared = b.Setup, false
			e.Body = &eventlog.AgentChanged{Setup: a.currentDeclarations(setup, changes)}
		case *eventlog.Amended:
			if b.Agent != "" {
				policies.follow(b.Agent, a.Started().Policy)
			}
			amended := *b
			amended.Policy, e.Body = policies.with(recorded.Amendments(), e.Seq, result), &amended
		case *eventlog.Bounded:
			e.Body = a.currentBounds(b, ancestors, e.Seq, result)
		case eventlog.Decision:
			if !compared && hasAgentAtWork(e) {
				a.compareSetup(&setup, recorded.RulesVersion() >= rulesWithSettings, result)
				policies.checkIs(a.Started().Policy, e.Seq, result)
				compared = true
			}
		}
		events = append(events, e)
	}
	return events, nil
}

// hasAgentAtWork reports whether an event shows that the runtime had resolved the session's agent. A
// fork's copy of its parent is history, whoever made it.
func hasAgentAtWork(e eventlog.Event) bool {
	switch b := e.Body.(type) {
	case *eventlog.Amended:
		return b.Agent != "" && !e.Observed
	case *eventlog.AgentChanged, eventlog.Decision:
		return !e.Observed
	}
	return false
}

// currentBounds gives a child's ancestors today's policies, with the amendments that they had while the child worked.
func (a *currentAgent) currentBounds(recorded *eventlog.Bounded, ancestors []*policyHistory, seq uint64, result *sessionResult) *eventlog.Bounded {
	bounds := slices.Clone(recorded.Bounds)
	for i := range min(len(bounds), len(ancestors)) {
		if ancestors[i] == nil {
			ancestors[i] = new(newPolicyHistory(bounds[i].Policy, a.ancestors[i].Started().Policy, result))
		}
		bounds[i].Policy = ancestors[i].bound(bounds[i].Policy, seq, result)
	}
	return &eventlog.Bounded{Bounds: bounds}
}

// currentDeclarations returns a recorded setup with today's effects, and with today's checks added to its own.
func (a *currentAgent) currentDeclarations(setup eventlog.Setup, changes map[string]int) eventlog.Setup {
	setup.Checks, setup.Tools = slices.Concat(setup.Checks, a.Started().Checks), slices.Clone(setup.Tools)
	for i := range setup.Tools {
		def := &setup.Tools[i]
		if now, has := toolIn(&a.Started().Setup, def.Name); has {
			def.Effect, def.Validates, def.Reconciles = now.Effect, def.Validates || now.Validates, def.Reconciles || now.Reconciles
			def.Timeout += eventlog.Duration(changes[def.Name]) // a tool that changed must still differ, for its calls were judged again
		}
	}
	return setup
}

func toolIn(setup *eventlog.Setup, name string) (eventlog.ToolDef, bool) {
	if i := slices.IndexFunc(setup.Tools, func(def eventlog.ToolDef) bool { return def.Name == name }); i >= 0 {
		return setup.Tools[i], true
	}
	return eventlog.ToolDef{}, false
}

// rulesWithSettings is the first version of the rules whose sessions record their models' settings.
const rulesWithSettings = 2

func (a *currentAgent) compareSetup(recorded *eventlog.Setup, hasSettings bool, result *sessionResult) {
	compare := func(at, was, now string) {
		if !equalButForSecrets(was, now) {
			result.addInconclusive(difference{At: at, Was: was, Now: now})
		}
	}
	today := &a.Started().Setup
	if !a.hasScriptedModel() {
		compare("the model", recorded.Model, today.Model)
		compare("the fallback model", recorded.Fallback, today.Fallback)
		compare("the reviewer", recorded.Reviewer, today.Reviewer)
	}
	compareSettings := func(at string, was, now eventlog.Settings) {
		if !hasSettings { // The first release had options only for these, and did not record them.
			now.Effort, now.ThinkingBudget, now.MaxTokens = "", 0, 0
		}
		if !a.hasScriptedModel() || now != (eventlog.Settings{}) { // A test's model counts if it has settings of its own.
			compare(at, was.String(), now.String())
		}
	}
	compareSettings("the model's settings", recorded.Settings, today.Settings)
	compareSettings("the fallback's settings", recorded.FallbackSettings, today.FallbackSettings)
	compareSettings("the reviewer's settings", recorded.ReviewerSettings, today.ReviewerSettings)
	compare("the prompt", recorded.Prompt, today.Prompt)
	compare("the number of revisions", fmt.Sprint(recorded.Revisions), fmt.Sprint(today.Revisions))
	compare("talking while calls wait", fmt.Sprint(recorded.TalksWhileWaiting), fmt.Sprint(today.TalksWhileWaiting))
	compare("the list of tools", names(recorded.Tools), names(today.Tools))
	for _, was := range recorded.Tools {
		if now, has := toolIn(today, was.Name); has {
			compare("the description of "+was.Name, was.Description, now.Description)
			compare("the schema of "+was.Name, indented(was.Schema), indented(now.Schema))
			compare("what "+was.Name+" declares", declared(was), declared(now))
		}
	}
}

// equalButForSecrets compares two texts, and lets a masked secret stand for any one word, since a test seldom has the
// real one.
func equalButForSecrets(was, now string) bool {
	if was == now || !strings.Contains(was, eventlog.Masked) {
		return was == now
	}
	mark := regexp.QuoteMeta(eventlog.Masked)
	matches, _ := regexp.MatchString("^"+strings.ReplaceAll(regexp.QuoteMeta(was), mark, `(?:`+mark+`|[^\s"]*)`)+"$", now) // too long a pattern matches nothing
	return matches
}

func names(tools []eventlog.ToolDef) string {
	var names []string
	for _, def := range tools {
		names = append(names, def.Name)
	}
	return strings.Join(names, "\n")
}

func indented(text string) string {
	value := jsontext.Value(text)
	if value.Indent(jsontext.WithIndent("  ")) != nil {
		return text
	}
	return string(value)
}

// declared words what a tool declares. It leaves out the timeout, which no recorded call can be checked against, and
// the checks, which are asked.
func declared(def eventlog.ToolDef) string {
	words := []string{string(def.Effect)}
	if def.Concurrent {
		words = append(words, strings.TrimSuffix("concurrent by "+def.Resource, " by "))
	}
	if def.Ends != "" {
		words = append(words, "ends the task as "+string(def.Ends))
	}
	if def.Builtin != "" {
		words = append(words, "built-in "+string(def.Builtin))
	}
	return strings.TrimPrefix(strings.Join(words, ", "), ", ")
}
