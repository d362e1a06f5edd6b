package replaytest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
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
// With a [runtime.Resolver], each part of a session is replayed against the agent that its labels would give it today.
// A session that spanned a deploy is held to the agent that finished it.
//
// Today's policy, hooks and validators are asked. The recorded replies and results stand in for the world, so no model
// is called and no tool runs, and the agent's Model may be nil. The test fails if a session would go another way, if that
// cannot be told, as under another prompt or schema, or if there is no session.
//
// With AGENTLOG_ACCEPT=all in the environment, or a list of session ids, the differences are written to a file beside
// the sessions. From then on just those differences pass, and one that no longer occurs fails.
func Check(tb testing.TB, agents runtime.Agents, path string, options ...Option) {
	tb.Helper()
	today, err := newCurrentAgents(agents, options)
	if err != nil {
		tb.Errorf("replaytest: %v", err)
		return
	}
	found, err := today.replayAll(tb, path)
	if err == nil {
		err = reportDifferences(tb, found, acceptedPath(path, today.names[0]), os.Getenv(acceptVariable))
	}
	if err != nil {
		tb.Errorf("replaytest: %v", err)
	}
}

func (a *currentAgents) replayAll(tb testing.TB, path string) (found []sessionResult, err error) {
	tb.Helper()
	err = a.eachSession(tb, path, acceptedPath(path, a.names[0]), func(_ *source.Set, r *source.Recording) error {
		session, err := a.replay(tb.Context(), r)
		if err == nil {
			found = append(found, session)
		}
		return err
	})
	checkChildrenAreKept(found)
	excuseEarlierChildren(found)
	if spanning := slices.DeleteFunc(slices.Clone(found), func(r sessionResult) bool { return !r.spansDeploy }); len(spanning) > 0 {
		tb.Logf("replaytest: %s spanned a deploy, before which the prompt, the tools and the hooks are not checked", sessions(len(spanning)))
	}
	return found, err
}

// eachSession goes one session at a time, so that a test's hooks need no lock. It passes over the test's own file, and
// the sessions for which use returns an [otherAgent]. It is an error if that leaves none.
func (a *currentAgents) eachSession(tb testing.TB, path, own string, use func(*source.Set, *source.Recording) error) error {
	tb.Helper()
	set, err := source.Find(tb.Context(), path)
	if err != nil {
		return err
	}
	set.Exclude(own)
	var broken []error
	others, used := map[string]int{}, 0
	notes, err := source.Each(tb.Context(), set, func(r *source.Recording) error {
		err := use(set, r)
		if other, is := errors.AsType[otherAgent](err); is {
			others[string(other)]++
		} else if err != nil {
			broken = append(broken, fmt.Errorf("%s: %w", r.Source, err))
		} else {
			used++
		}
		return context.Cause(tb.Context())
	})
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
	if err = errors.Join(append(broken, err)...); err == nil && used == 0 {
		err = fmt.Errorf("%s has no session of the agent %q, so nothing was checked", path, strings.Join(a.names, ", "))
	}
	return err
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
