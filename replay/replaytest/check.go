package replaytest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// PointProgress stands, in [Ask], for the check of a [runtime.ProgressTool].
const PointProgress eventlog.Point = "progress"

// askedByDefault says of every point whether today's code is asked there. Code that exists to look at the world is not,
// since the world has moved on.
var askedByDefault = map[eventlog.Point]bool{
	eventlog.PointBeforeModel: true, eventlog.PointBeforeCommit: true, eventlog.PointValidate: true,
	eventlog.PointBeforeTool: true, eventlog.PointAfterTool: true, eventlog.PointTaskEnd: true,
	eventlog.PointGoal: false, eventlog.PointResume: false, eventlog.PointReconcile: false, eventlog.PointRecall: false, PointProgress: false,
}

// Option configures [Check].
type Option func(*settings)

type settings struct {
	asks    map[eventlog.Point]bool
	secrets []string
}

// Ask has today's code asked at points where the recorded answers would stand: the checks of the goal,
// of the world, of a call in doubt and of progress, and memory.
func Ask(points ...eventlog.Point) Option { return asking(points, true) }

// Trust lets the recorded answers stand at points where today's code would be asked, such as validators that read a
// database.
func Trust(points ...eventlog.Point) Option { return asking(points, false) }

func asking(points []eventlog.Point, asks bool) Option {
	return func(s *settings) {
		for _, point := range points {
			s.asks[point] = asks
		}
	}
}

// WithSecrets masks texts in today's agent and in its answers, as [runtime.WithSecrets] does.
func WithSecrets(secrets ...string) Option {
	return func(s *settings) { s.secrets = append(s.secrets, secrets...) }
}

// Check replays an agent's kept sessions against it as it is today. path is an export, a log, or a folder of them.
//
// Today's policy, hooks and validators are asked. The recorded replies and results stand in for the world, so no model
// is called and no tool runs, and the agent's Model may be nil. The test fails if a session would go another way, if that
// cannot be told, as under another prompt or schema, or if there is no session.
//
// With AGENTLOG_ACCEPT=all in the environment, or a list of session ids, the differences are written to a file beside
// the sessions. From then on just those differences pass, and one that no longer occurs fails.
func Check(tb testing.TB, agent runtime.Agent, path string, options ...Option) {
	tb.Helper()
	today, err := newCurrentAgent(agent, options)
	if err != nil {
		tb.Errorf("replaytest: %v", err)
		return
	}
	found, err := today.replayAll(tb, path)
	if err == nil {
		err = reportDifferences(tb, found, acceptedPath(path, agent.Name), os.Getenv(acceptVariable))
	}
	if err != nil {
		tb.Errorf("replaytest: %v", err)
	}
}

// currentAgent is the agent under test, as it is today.
type currentAgent struct {
	settings
	runtimeext.Checker
	// ancestors are the agents above a child, its parent's first.
	ancestors []runtimeext.Checker
}

// hasScriptedModel reports whether the model is only there for the test, and so says nothing of the real one.
func (a *currentAgent) hasScriptedModel() bool {
	return a.Started().Model == runtimetest.Script().Name()
}

// agentOf returns the agent that a recorded session would have today: this one, or one of its descendants. The error is
// an [otherAgent] if the session is neither's.
func (a *currentAgent) agentOf(s *fold.State) (*currentAgent, error) {
	names := []string{s.Started().Agent}
	for _, b := range s.Bounds() {
		names = slices.Insert(names, 0, b.Agent)
	}
	if names[0] != a.Started().Agent && names[len(names)-1] == a.Started().Agent { // a child's agent may be tested by itself
		return a, nil
	} else if names[0] != a.Started().Agent {
		return nil, otherAgent(s.Started().Agent)
	}
	for _, name := range names[1:] {
		child, err := a.Child(name)
		if err != nil {
			return nil, err
		}
		a = &currentAgent{a.settings, child, slices.Insert(slices.Clone(a.ancestors), 0, a.Checker)}
	}
	return a, nil
}

func newCurrentAgent(agent runtime.Agent, options []Option) (a *currentAgent, err error) {
	a = &currentAgent{settings: settings{asks: maps.Clone(askedByDefault)}}
	for _, option := range options {
		option(&a.settings)
	}
	for point := range a.asks {
		if _, known := askedByDefault[point]; !known {
			return nil, fmt.Errorf("there is no point %q, only %q", point, slices.Sorted(maps.Keys(askedByDefault)))
		}
	}
	if agent.Model == nil {
		agent.Model = runtimetest.Script()
	}
	a.Checker, err = runtimeext.NewChecker(agent, a.secrets)
	return a, err
}

// replayAll goes one session at a time, so that a test's hooks need no lock.
func (a *currentAgent) replayAll(tb testing.TB, path string) (found []sessionResult, err error) {
	tb.Helper()
	set, err := source.Find(tb.Context(), path)
	if err != nil {
		return nil, err
	}
	set.Exclude(acceptedPath(path, a.Started().Agent))
	var broken []error
	others := map[string]int{}
	notes, err := source.Each(tb.Context(), set, func(r *source.Recording) error {
		session, err := a.replay(tb.Context(), r)
		if other, is := errors.AsType[otherAgent](err); is {
			others[string(other)]++
		} else if err != nil {
			broken = append(broken, fmt.Errorf("%s: %w", r.Source, err))
		} else {
			found = append(found, session)
		}
		return context.Cause(tb.Context())
	})
	checkChildrenAreKept(found)
	for _, note := range notes.Broken {
		broken = append(broken, note)
	}
	for _, note := range notes.Skipped {
		if filepath.Ext(note.File) == ".jsonl" { // such as the empty file that a failed export leaves
			broken = append(broken, note)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		tb.Logf("replaytest: passed over %s of the agent %q", sessions(others[name]), name)
	}
	if err = errors.Join(append(broken, err)...); err == nil && len(found) == 0 {
		err = fmt.Errorf("%s has no session of the agent %q, so nothing was checked", path, a.Started().Agent)
	}
	return found, err
}

// checkChildrenAreKept makes a session inconclusive if one of its children is not among the sessions.
func checkChildrenAreKept(found []sessionResult) {
	kept := map[string]bool{}
	for _, session := range found {
		kept[session.id] = true
	}
	for i := range found {
		if slices.ContainsFunc(found[i].children, func(child string) bool { return !kept[child] }) {
			found[i].addInconclusive(difference{At: "its children", Why: "some are not among the sessions; export --session takes them in"})
		}
	}
}

// otherAgent is the error for a session of an agent that is not under test. It is that agent's name.
type otherAgent string

func (name otherAgent) Error() string { return "it belongs to the agent " + string(name) }

func sessions(n int) string {
	if n == 1 {
		return "1 session"
	}
	return fmt.Sprint(n, " sessions")
}
