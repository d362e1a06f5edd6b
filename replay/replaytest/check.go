// Package replaytest tests an agent with go test: against the sessions that it has kept, and against crashes.
// docs/embedding.md has the manual.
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

// askedUnlessTold has every point. Those that exist to look at the world are not asked, since the world has moved on.
var askedUnlessTold = map[eventlog.Point]bool{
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

// Trust lets the recorded answers stand at points where today's code would be asked, such as validators that read a database.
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
	today, err := newToday(agent, options)
	if err != nil {
		tb.Errorf("replaytest: %v", err)
		return
	}
	found, err := today.replayAll(tb, path)
	if err == nil {
		err = judge(tb, found, acceptedPath(path, agent.Name), os.Getenv(acceptVariable))
	}
	if err != nil {
		tb.Errorf("replaytest: %v", err)
	}
}

// today is the agent under test.
type today struct {
	settings
	runtimeext.Checker
	// above are the agents of a child's ancestors, its parent's first.
	above []runtimeext.Checker
}

// standIn reports whether the model is only there for the test, and so says nothing of the real one.
func (t *today) standIn() bool { return t.Started().Model == runtimetest.Script().Name() }

// below is the agent that a child of this one's would have today.
func (t *today) below(s *fold.State) (*today, error) {
	line := []string{s.Started().Agent}
	for _, b := range s.Bounds() {
		line = slices.Insert(line, 0, b.Agent)
	}
	if line[0] != t.Started().Agent && line[len(line)-1] == t.Started().Agent { // a child's agent may be tested by itself
		return t, nil
	} else if line[0] != t.Started().Agent {
		return nil, otherAgent(s.Started().Agent)
	}
	for _, name := range line[1:] {
		child, err := t.Child(name)
		if err != nil {
			return nil, err
		}
		t = &today{t.settings, child, slices.Insert(slices.Clone(t.above), 0, t.Checker)}
	}
	return t, nil
}

func newToday(agent runtime.Agent, options []Option) (t *today, err error) {
	t = &today{settings: settings{asks: maps.Clone(askedUnlessTold)}}
	for _, option := range options {
		option(&t.settings)
	}
	for point := range t.asks {
		if _, known := askedUnlessTold[point]; !known {
			return nil, fmt.Errorf("there is no point %q, only %q", point, slices.Sorted(maps.Keys(askedUnlessTold)))
		}
	}
	if agent.Model == nil {
		agent.Model = runtimetest.Script()
	}
	t.Checker, err = runtimeext.NewChecker(agent, t.secrets)
	return t, err
}

// replayAll goes one session at a time, so that a test's hooks need no lock.
func (t *today) replayAll(tb testing.TB, path string) (found []replayed, err error) {
	tb.Helper()
	set, err := source.Find(tb.Context(), path)
	if err != nil {
		return nil, err
	}
	set.Exclude(acceptedPath(path, t.Started().Agent))
	var broken []error
	others := map[string]int{}
	notes, err := source.Each(tb.Context(), set, func(r *source.Recording) error {
		session, err := t.replay(tb.Context(), r)
		if other, is := errors.AsType[otherAgent](err); is {
			others[string(other)]++
		} else if err != nil {
			broken = append(broken, fmt.Errorf("%s: %w", r.Source, err))
		} else {
			found = append(found, session)
		}
		return context.Cause(tb.Context())
	})
	doubtMissingChildren(found)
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
		err = fmt.Errorf("%s has no session of the agent %q, so nothing was checked", path, t.Started().Agent)
	}
	return found, err
}

func doubtMissingChildren(found []replayed) {
	kept := map[string]bool{}
	for _, session := range found {
		kept[session.id] = true
	}
	for i := range found {
		if slices.ContainsFunc(found[i].children, func(child string) bool { return !kept[child] }) {
			found[i].doubt(difference{At: "its children", Why: "some are not among the sessions; export --session takes them in"})
		}
	}
}

type otherAgent string

func (name otherAgent) Error() string { return "it belongs to the agent " + string(name) }

func sessions(n int) string {
	if n == 1 {
		return "1 session"
	}
	return fmt.Sprint(n, " sessions")
}
