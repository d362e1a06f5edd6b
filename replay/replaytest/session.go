package replaytest

import (
	"cmp"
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

// replayed is one session's differences.
type replayed struct {
	id          string
	hash        eventlog.Hash
	differences []difference
	children    []string
}

// name tells this very recording from any other.
func (r *replayed) name() string { return fmt.Sprintf("%s@%x", r.id, r.hash[:4]) }

// add numbers a difference that comes again, so that accepting one does not accept two.
func (r *replayed) add(verdict replay.Verdict, at, was, now string) {
	d := difference{Verdict: verdict, At: at, Was: was, Now: now}
	for n := 2; slices.Contains(r.differences, d); n++ {
		d.At = fmt.Sprintf("%s (%d)", at, n)
	}
	r.differences = append(r.differences, d)
}

// doubt adds a reason why the recording is no evidence, once.
func (r *replayed) doubt(d difference) {
	if d.Verdict = replay.Inconclusive; !slices.Contains(r.differences, d) {
		r.differences = append(r.differences, d)
	}
}

// replay follows the recording to its end whatever differs, so that an accepted change hides no later one.
func (t *today) replay(ctx context.Context, r *source.Recording) (replayed, error) {
	s, err := fold.Fold(r.ID, r.Events(ctx))
	if err = cmp.Or(err, s.Understood()); err != nil {
		return replayed{}, err
	}
	if s.Started().Origin != nil {
		return replayed{}, fmt.Errorf("session %s is inconclusive: it is a transcript, and has no decisions of this agent's to check", r.ID)
	}
	result := replayed{id: r.ID, hash: s.Head().Hash, children: s.Children()}
	t, err = t.below(s)
	if _, other := errors.AsType[otherAgent](err); other {
		return replayed{}, err
	} else if err != nil {
		result.doubt(difference{At: "its agent", Why: err.Error()})
		return result, nil //nolint:nilerr // it is a difference, which may be accepted
	}
	result.take("the runtime", replay.Exact(r.ID, r.Events(ctx)))
	events, err := t.recast(r.Events(ctx), &result)
	if err != nil {
		return replayed{}, err
	}
	backtest := replay.Backtest(r.ID, each(events), replay.Edited())
	// A session that met no rule has still had its prompt, its tools and its hooks checked.
	backtest.Gaps = slices.DeleteFunc(backtest.Gaps, func(gap string) bool { return strings.HasPrefix(gap, "there was nothing to evaluate") })
	result.take("the policy", backtest)
	err = t.askHooks(ctx, events, &result)
	return result, err
}

func (r *replayed) take(whose string, result replay.Result) {
	for _, f := range result.Findings {
		r.add(replay.Changed, place(f.Turn, f.Tool, f.Args, f.Control), f.Was, saying(f.Now, f.Message))
	}
	for _, gap := range result.Gaps {
		r.doubt(difference{At: whose, Why: gap})
	}
}

const argsRunes = 160

func place(turn int, tool, args, what string) string {
	if tool == "" {
		return fmt.Sprintf("turn %d, %s", turn, what)
	}
	return fmt.Sprintf("turn %d, %s %.*s, %s", turn, tool, argsRunes, args, what)
}

func saying(verdict, message string) string {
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
