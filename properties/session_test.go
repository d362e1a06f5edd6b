package properties

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

func anyRun(t *rapid.T) (r *run, rules string) {
	rules = anyPolicy.Draw(t, "policy")
	return anyWorld.Draw(t, "world").play(t, rules, refusesSecondCalls), rules
}

// checkFolds holds what the live driver showed (its requests, and its summary in the index) to a
// full fold, and that to a fold that goes through a snapshot after the given event.
func checkFolds(t rapid.TB, log eventlog.Log, requests map[int]runtime.Request, snapshotAfter int) {
	events := readEvents(log)
	whole, resumed := projector.New(session), projector.New(session)
	for i, e := range events {
		check(errors.Join(whole.Apply(e), resumed.Apply(e)))
		if i == snapshotAfter%len(events) {
			resumed = (*projector.State)(must(fold.Restore(must(folded(resumed).Snapshot()))))
		}
	}
	if a, b := must(folded(whole).Snapshot()), must(folded(resumed).Snapshot()); !bytes.Equal(a, b) {
		t.Fatalf("snapshot plus tail differs from the full fold:\n%s\n%s", b, a)
	}
	if diff := cmp.Diff(whole.Request(), resumed.Request(), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("the next request after a snapshot:\n%s", diff)
	}
	live := must(projector.Summarize(ctx, unreadable{log}, eventlog.Stream{Session: session, Head: whole.Head()}))
	if diff := cmp.Diff(whole.Summary(), live, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("the live summary:\n%s", diff)
	}
	for turn, seen := range requests {
		rebuilt := must(projector.RequestAt(session, yielding(events), turn))
		if diff := diffOf(seen, rebuilt); diff != "" {
			t.Fatalf("the request of turn %d:\n%s", turn, diff)
		}
	}
}

func yielding(events []eventlog.Event) iter.Seq2[eventlog.Event, error] {
	return func(yield func(eventlog.Event, error) bool) {
		for _, e := range events {
			if !yield(e, nil) {
				return
			}
		}
	}
}

// unreadable has only its index to answer from.
type unreadable struct{ eventlog.Log }

func (unreadable) Read(context.Context, string, uint64) iter.Seq2[eventlog.Record, error] {
	panic("the index is not current")
}

func TestLiveStateIsTheFullFoldIsSnapshotPlusTail(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, _ := anyRun(t)
		checkFolds(t, r.log, r.requests, rapid.IntRange(0, 300).Draw(t, "snapshot after"))
	})
}

func TestEveryCallGetsOneOutcomeInCallOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, _ := anyRun(t)
		var calls, results []string
		for _, m := range must(projector.Fold(session, r.events())).Request().Messages {
			if m.Role != eventlog.RoleTool && !slices.Equal(calls, results) {
				t.Fatalf("a %s message follows calls %v with results %v", m.Role, calls, results)
			}
			for _, b := range m.Content {
				if b.Call != nil {
					calls = append(calls, b.Call.ID)
				} else if b.Result != nil {
					results = append(results, b.Result.Call)
				}
			}
		}
		if !slices.Equal(calls, results) {
			t.Fatalf("calls %v have results %v", calls, results)
		}
	})
}

func TestEveryRunReplaysExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, _ := anyRun(t)
		if result := replay.Exact(session, r.events()); result.Verdict != replay.Unchanged {
			t.Fatalf("%+v", result)
		}
	})
}

func TestABacktestUnderItsOwnPolicyFindsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, rules := anyRun(t)
		result := replay.Backtest(session, r.events(), replay.Under(policy.MustParse(rules)))
		judgedACall := slices.ContainsFunc(passages(r), func(p passage) bool { return strings.Contains(p.gate, "call") })
		if len(result.Findings) > 0 || judgedACall && result.Verdict != replay.Unchanged {
			t.Fatalf("%+v", result)
		}
	})
}

// passage is a gate, with the verdicts that a run got there.
type passage struct {
	gate     string
	verdicts []string
	again    []string // the verdicts just before a call's start
	told     string   // what the controls had the model told there
}

// stands is the verdict that decided a call in the end.
func (p passage) stands() string {
	decisive := slices.DeleteFunc(slices.Concat(p.verdicts, p.again), func(verdict string) bool { return strings.Contains(verdict, " ") })
	return decisive[len(decisive)-1]
}

// differences lists the gates at which two runs differ, in the order in which that shows: a reply's calls are all judged once
// before any is judged again.
//
// Two controls may block one call in different words, or at different judgements, and a review may be shown less. The verdict is then
// the same and there is no finding, but a model may have read something else. reworded says that this came first, so no finding need be exact.
func differences(was, now []passage) (gates, evenedOut []string, reworded bool) {
	var later []string
	for i := 0; i < min(len(was), len(now)) && was[i].gate == now[i].gate; i++ {
		if !strings.Contains(was[i].gate, "call") {
			gates, later = append(gates, later...), nil
		}
		same := slices.Equal(was[i].verdicts, now[i].verdicts)
		evened := !same && len(was[i].again)+len(now[i].again) > 0 && was[i].stands() == now[i].stands()
		switch {
		case evened: // its first gate does differ, and a backtest that lacks a sibling's result may say so
			evenedOut = append(evenedOut, was[i].gate)
		case !same:
			gates = append(gates, was[i].gate)
		case !slices.Equal(was[i].again, now[i].again):
			later = append(later, was[i].gate)
			continue
		}
		reworded = reworded || len(gates) == 0 && (evened || was[i].told != now[i].told)
	}
	return slices.Compact(append(gates, later...)), evenedOut, reworded
}

// passages reads a run's gates straight from its events, with none of the backtest's code.
func passages(r *run) (all []passage) {
	turns, open, limit := 0, false, 0
	pass := func(gate string, verdict string, decides bool) {
		if !open {
			all = append(all, passage{gate: gate})
		}
		last := &all[len(all)-1]
		last.verdicts, open = append(last.verdicts, verdict), !decides
	}
	events := readEvents(r.log)
	for i, e := range events {
		switch b := e.Body.(type) {
		case *eventlog.Ended:
			if strings.HasSuffix(events[i-1].Body.Kind(), "_began") { // the request was not sent
				pass(fmt.Sprint(turns+1, " "), "stop", true)
			}
		case *eventlog.ReplyCommitted:
			turns++
		case *eventlog.ModelAsked:
			limit = b.Limit.Tokens
			pass(fmt.Sprint(turns+1, " "), "asked", true)
		case *eventlog.ModelReplied:
			verdict := "replied"
			if b.Finish == eventlog.FinishLength && limit > 0 && b.Usage.Output >= int64(limit-limit/10) {
				verdict = fmt.Sprint("cut off at ", limit)
			}
			pass(fmt.Sprint(turns+1, " "), verdict, true)
		case *eventlog.TurnBegan:
			pass(fmt.Sprint(turns+1, " "), "allow", true)
		case *eventlog.AuxCallBegan:
			pass(fmt.Sprint(turns+1, " "), fmt.Sprint(b.Purpose, b.Covers), true)
			all[len(all)-1].told += fmt.Sprint(b.Task, b.Tokens)
		case *eventlog.Compacted:
			pass(fmt.Sprint(turns+1, " "), fmt.Sprint(b.Method, b.Dropped), true)
			all[len(all)-1].told += b.Note
		case *eventlog.Ruled:
			gate, verdict := fmt.Sprint(turns, " ", b.Call), string(b.Verdict)
			if b.Call == "" {
				gate = fmt.Sprint(turns+1, " ")
			}
			if b.Advises() {
				verdict += " " + b.Control
			}
			var at int
			if b.Again {
				at = slices.IndexFunc(all, func(p passage) bool { return p.gate == gate })
				all[at].again = append(all[at].again, verdict)
			} else {
				pass(gate, verdict, !b.Advises())
				at = len(all) - 1
			}
			if b.Verdict == eventlog.VerdictRemind || !b.Advises() && !b.Verdict.Admits() && b.Verdict != eventlog.VerdictStop {
				all[at].told += b.Message
			}
		}
	}
	return all
}

// withSameTools gives a policy a context section if it has none. That section adds a tool to each request, and a
// backtest prices and measures the requests that were recorded.
func withSameTools(rules string) string {
	if (*controls.Policy)(policy.MustParse(rules)).Clips() {
		return rules
	}
	return rules + "\ncontext: {clip: 1000000}"
}

func TestExactFindingsAreWhereARealRunDiffers(t *testing.T) {
	differing := 0
	rapid.Check(t, func(t *rapid.T) {
		w, own, candidate := anyWorld.Draw(t, "world"), anyPolicy.Draw(t, "own"), anyPolicy.Draw(t, "candidate")
		if strings.Contains(candidate, "tokens: ") || strings.Contains(candidate, "cost_usd: ") || strings.Contains(candidate, "context: ") {
			own, candidate = withSameTools(own), withSameTools(candidate)
		}
		recorded := w.play(t, own, refusesSecondCalls)
		rerun := w.play(t, candidate, func(call string) bool { return recorded.refused[call] }) // an added approval is granted

		was, now := passages(recorded), passages(rerun)
		differs, evenedOut, reworded := differences(was, now)
		findings := replay.Backtest(session, recorded.events(), replay.Under(policy.MustParse(candidate))).Findings
		var exact []string
		for _, f := range findings {
			if gate := fmt.Sprint(f.Turn, " ", f.Call); f.Evidence == replay.EvidenceExact && !slices.Contains(slices.Concat(exact, evenedOut), gate) {
				exact = append(exact, gate)
			}
		}
		if len(exact) > len(differs) || !slices.Equal(exact, differs[:len(exact)]) || !reworded && len(exact) == 0 && len(differs)+len(findings) > 0 {
			t.Fatalf("the exact findings are at %q, and the real run differs at %q\n%+v\n%v\n%v", exact, differs, findings, was, now)
		}
		differing += min(len(exact), 1)
	})
	if differing == 0 {
		t.Error("no pair of policies differed, so nothing was tested")
	}
}
