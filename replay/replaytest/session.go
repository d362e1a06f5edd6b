package replaytest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
)

// difference is one way in which today's agent is not the recorded one. It is also what is accepted.
type difference struct {
	Verdict replay.Verdict
	At      string
	Was     string
	Now     string
	// Why stands in their place if there is nothing to compare.
	Why string
}

// sessionResult is one session's differences.
type sessionResult struct {
	id          string
	hash        eventlog.Hash
	differences []difference
	// ofRuntime is how many of the differences, at the front, are with today's runtime and not with today's agent.
	ofRuntime int
	// earlierChildren are those of the children that had ended before the session's last deploy.
	children, earlierChildren []string
	spansDeploy               bool
}

// name tells this recording from any other, even one with the same id.
func (r *sessionResult) name() string { return fmt.Sprintf("%s@%x", r.id, r.hash[:4]) }

// addChanged adds a change. One that comes again is numbered, so that accepting one does not accept two.
func (r *sessionResult) addChanged(at, was, now string) {
	d := difference{Verdict: replay.Changed, At: at, Was: was, Now: now}
	for n := 2; slices.Contains(r.differences, d); n++ {
		d.At = fmt.Sprintf("%s (%d)", at, n)
	}
	r.differences = append(r.differences, d)
}

// addInconclusive adds a reason why the recording is no evidence, unless it is there already.
func (r *sessionResult) addInconclusive(d difference) {
	if d.Verdict = replay.Inconclusive; !slices.Contains(r.differences, d) {
		r.differences = append(r.differences, d)
	}
}

// read folds a recording of this runtime's, and finds the release that finished it.
func (all *currentAgents) read(ctx context.Context, r *source.Recording) (*fold.State, *release, error) {
	s, last, err := foldReleases(r.ID, r.Events(ctx), all.byLabels)
	if err == nil {
		err = s.CheckVersion()
	}
	return s, last, err
}

// replay follows a recording to its end whatever differs, so that an accepted change hides no later one.
func (all *currentAgents) replay(ctx context.Context, r *source.Recording) (sessionResult, error) {
	s, last, err := all.read(ctx, r)
	if err != nil {
		return sessionResult{}, err
	}
	if s.Mode().Observed() {
		return sessionResult{}, fmt.Errorf("session %s is inconclusive: it is a transcript, and has no decisions of this agent's to check", r.ID)
	}
	result := sessionResult{id: r.ID, hash: s.Head().Hash, children: s.Children()}
	result.earlierChildren, result.spansDeploy = last.earlierChildren, last.deployed > 0
	a, err := all.agentOf(ctx, s, last)
	if _, other := errors.AsType[otherAgent](err); other {
		return sessionResult{}, err
	} else if err != nil {
		result.addInconclusive(difference{At: "its agent", Why: err.Error()})
		return result, nil //nolint:nilerr // it is a difference, which may be accepted
	}
	result.addFindings("the runtime", replay.Exact(r.ID, r.Events(ctx)))
	result.ofRuntime = len(result.differences)
	events, err := new(*a).withCurrentSetup(ctx, r.Events(ctx), &result) // a copy, since it follows the labels to the end
	if _, lost := errors.AsType[unresolved](err); lost {
		result.addInconclusive(difference{At: "its agent", Why: err.Error()})
		return result, nil
	} else if err != nil {
		return sessionResult{}, err
	}
	a.compareEarlierGates(events, &result)
	backtest := replay.Backtest(r.ID, each(events), replay.Edited())
	// A session that met no rule has still had its prompt, its tools and its hooks checked.
	backtest.Gaps = slices.DeleteFunc(backtest.Gaps, func(gap string) bool { return strings.HasPrefix(gap, "there was nothing to evaluate") })
	result.addFindings("the policy", backtest)
	err = a.askHooks(ctx, events, &result)
	return result, err
}

func (r *sessionResult) addFindings(whose string, result replay.Result) {
	for _, f := range result.Findings {
		r.addChanged(place(f.Turn, f.Tool, f.Args, f.Control), f.Was, withMessage(f.Now, f.Message))
	}
	for _, gap := range result.Gaps {
		r.addInconclusive(difference{At: whose, Why: gap})
	}
}

const argsRunes = 160

func place(turn int, tool, args, what string) string {
	if tool == "" {
		return fmt.Sprintf("turn %d, %s", turn, what)
	}
	return fmt.Sprintf("turn %d, %s %.*s, %s", turn, tool, argsRunes, args, what)
}

func withMessage(verdict, message string) string {
	if message == "" {
		return verdict
	}
	return verdict + ": " + message
}

func each(events []eventlog.Event) iter.Seq2[eventlog.Event, error] {
	return func(yield func(eventlog.Event, error) bool) {
		for _, e := range events {
			if !yield(e, nil) {
				return
			}
		}
	}
}
