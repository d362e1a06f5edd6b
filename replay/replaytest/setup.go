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

// setupReplay gives a recording's events today's policy, effects and checks.
type setupReplay struct {
	*currentAgent
	result   *sessionResult
	recorded *fold.State

	policies  policyHistory
	ancestral []*policyHistory // one for each ancestor
	setup     eventlog.Setup   // as recorded
	compared  bool             // that setup has been compared with today's
	changes   map[string]int   // how often each tool has changed
}

// withCurrentSetup returns a recording's events with today's policy, effects and checks. What the model was shown stays
// as it was recorded, since the replies answer that. Where today's agent would show it something else, the result is
// inconclusive. Whatever the last deploy replaced also stays as it was recorded, and is not compared.
func (a *currentAgent) withCurrentSetup(ctx context.Context, recording iter.Seq2[eventlog.Event, error], result *sessionResult) (events []eventlog.Event, err error) {
	r := setupReplay{
		currentAgent: a, result: result, recorded: fold.New(result.id),
		ancestral: make([]*policyHistory, len(a.ancestors)), changes: map[string]int{},
	}
	for e, err := range recording {
		if err == nil {
			err = r.recorded.Apply(e)
		}
		if err == nil && hasAgentAtWork(e) {
			var changed bool
			changed, err = a.followLabels(ctx, r.recorded)
			r.compared = r.compared && !changed
		}
		if err != nil {
			return nil, err
		}
		e.Body = r.current(e)
		events = append(events, e)
	}
	if a.release.deployed > 0 && !r.compared { // The agent that finished the session may have had nothing to decide.
		a.compareSetup(&r.setup, r.recorded.RulesVersion() >= rulesWithSettings, result)
	}
	return events, nil
}

// current returns the body that an event would have today.
func (r *setupReplay) current(e eventlog.Event) eventlog.Body {
	switch b := e.Body.(type) {
	case *eventlog.Started:
		start := *b
		if r.setup = b.Setup; e.Seq == r.release.policyFrom {
			r.policies = newPolicyHistory(b.Policy, r.Started().Policy, r.result)
			start.Policy = r.policies.today
		}
		start.Setup = r.currentDeclarations(e.Seq)
		return &start
	case *eventlog.AgentChanged:
		for _, def := range r.setup.Tools {
			if !slices.Contains(b.Tools, def) {
				r.changes[def.Name]++
			}
		}
		r.setup, r.compared = b.Setup, false
		return &eventlog.AgentChanged{Setup: r.currentDeclarations(e.Seq)}
	case *eventlog.Amended:
		return r.currentAmendment(b, e.Seq)
	case *eventlog.Bounded:
		return r.currentBounds(b, e.Seq)
	case eventlog.Decision:
		if !r.compared && hasAgentAtWork(e) && e.Seq > r.release.deployed {
			r.compareSetup(&r.setup, r.recorded.RulesVersion() >= rulesWithSettings, r.result)
			r.policies.checkIs(r.Started().Policy, e.Seq, r.result)
			r.compared = true
		}
	}
	return e.Body
}

func (r *setupReplay) currentAmendment(recorded *eventlog.Amended, seq uint64) *eventlog.Amended {
	switch {
	case seq < r.release.policyFrom:
		return recorded
	case seq == r.release.policyFrom:
		r.policies = newPolicyHistory(recorded.Agent, r.Started().Policy, r.result)
	case recorded.Agent != "":
		r.policies.follow(recorded.Agent, r.Started().Policy)
	}
	if r.policies.today == r.recorded.AgentPolicy() { // The runtime has made the amendments to this very policy.
		return recorded
	}
	amended := *recorded
	amended.Policy = r.policies.with(r.recorded.Amendments(), seq, r.result)
	return &amended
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
// A child does not record why an ancestor's policy changed. If it changed to today's, that is taken for a deploy.
func (r *setupReplay) currentBounds(recorded *eventlog.Bounded, seq uint64) *eventlog.Bounded {
	bounds := slices.Clone(recorded.Bounds)
	for i := range min(len(bounds), len(r.ancestral)) {
		today, last := r.ancestors[i].Started().Policy, r.release.bounds[i]
		if seq < last.from && equalButForSecrets(last.policy, today) {
			continue
		}
		if r.ancestral[i] == nil {
			r.ancestral[i] = new(newPolicyHistory(bounds[i].Policy, today, r.result))
		}
		bounds[i].Policy = r.ancestral[i].bound(bounds[i].Policy, seq, r.result)
	}
	return &eventlog.Bounded{Bounds: bounds}
}

// currentDeclarations returns the recorded setup with today's effects, and with today's checks added to its own. A
// setup that a deploy replaced keeps its own checks, and the effects that the deploy changed.
func (r *setupReplay) currentDeclarations(seq uint64) eventlog.Setup {
	setup, replaced := r.setup, seq < r.release.setupFrom
	if setup.Tools = slices.Clone(setup.Tools); !replaced {
		setup.Checks = slices.Concat(setup.Checks, r.Started().Checks)
	}
	for i := range setup.Tools {
		def := &setup.Tools[i]
		now, has := toolIn(&r.Started().Setup, def.Name)
		if !has {
			continue
		}
		if deployed, _ := toolIn(&r.release.setup, def.Name); !replaced || deployed.Effect == def.Effect {
			def.Effect = now.Effect
		}
		def.Validates, def.Reconciles = def.Validates || now.Validates, def.Reconciles || now.Reconciles
		def.Timeout += eventlog.Duration(r.changes[def.Name]) // a tool that changed must still differ, for its calls were judged again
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
