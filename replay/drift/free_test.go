package drift_test

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// free runs a model, and says how that came out and what it was shown last.
func (s *shop) free(model runtime.Model, options drift.Options) (outcome string, shown []string) {
	options.Free, options.Model = true, seeing(model, func(r runtime.Request) {
		shown = nil
		for _, m := range r.Messages {
			for _, b := range m.Content {
				if b.Result != nil {
					shown = append(shown, b.Result.Content.Text())
				} else if m.Role == eventlog.RoleUser {
					shown = append(shown, b.Text)
				}
			}
		}
	})
	options.Save = func(id string, records iter.Seq2[eventlog.Record, error]) error {
		equal(s.T, "the run replays", replay.Exact(id, eventlog.Events(records)).Verdict, replay.Unchanged)
		return nil
	}
	report := s.replay(options)
	return fmt.Sprint(report.Sessions[0].Verdict, findings(report), report.Summary.Controls), shown
}

func TestResultsGoByOccurrenceAndAMissIsInconclusive(t *testing.T) {
	look := call("look", `{"n":1}`)
	s := newShop(t).record("s", allowAll, script(look, look, look, say("Done.")), "go")
	outcome, shown := s.free(script(look, together(look, call("look", `{ "n": 1 }`)), look, say("Done.")), drift.Options{})
	equal(t, "outcome", outcome, "inconclusive[3 miss look] []")
	equal(t, "what it was shown, and never after the miss", shown, []string{"go", "A", "B", "C"})

	outcome, _ = s.free(script(call("look", `{"n":1,"at":"now"}`), say("Done.")), drift.Options{Ignore: []string{"at"}})
	equal(t, "fewer reads, with an argument ignored", outcome, "unchanged[] []")
}

func TestUserMessagesAreReusedOnlyOnTheRecordedPath(t *testing.T) {
	one, two, pay := call("look", `{"n":1}`), call("look", `{"n":2}`), call("pay", `{"n":1}`)
	s := newShop(t).record("s", allowAll, script(one, two, say("Shall I?"), pay, say("Paid.")), "go", "yes")
	for want, model := range map[string]runtime.Model{
		"unchanged[] [] [go B A yes C]":                     script(together(two, one), say("May I?"), pay, say("It is paid.")),
		"inconclusive[2 left_path look] [] [go A]":          script(one, say("Shall I?"), pay),
		"inconclusive[4 left_path pay write] [] [go A B C]": script(one, two, pay, say("Paid."), say("Yes what?")),
		"changed[4 other_writes pay write] [] [go A B yes]": script(one, two, say("Shall I?"), say("I will not.")),
		"inconclusive[4 miss pay write] [] [go A B yes]":    script(one, two, say("Shall I?"), call("pay", `{"n":9}`)),
	} {
		outcome, shown := s.free(model, drift.Options{})
		equal(t, "outcome", fmt.Sprint(outcome, " ", shown), want)
	}
}

func TestAHeldCallGetsItsRecordedAnswer(t *testing.T) {
	model := script(call("pay", "{}"), call("pay", `{"n":1}`), say("Paid."))
	outcome, shown := newShop(t).record("s", "default: ask", model, "go").free(model, drift.Options{})
	equal(t, "outcome", fmt.Sprint(outcome, shown), "unchanged[] [][go The call was not run: a person refused it. A]")
}

func TestARunWithoutAControlShowsWhetherItIsStillNeeded(t *testing.T) {
	const rules = allowAll + "\nrules: [{name: look-first, tool: pay, when: '!called(\"look\")', then: deny}]"
	look, pay := call("look", "{}"), call("pay", `{"n":1}`)
	s := newShop(t).record("s", rules, script(pay, look, pay, say("Paid.")), "go")
	without := drift.Options{Policy: replay.Edited(policy.Without("rules.look-first"))}
	outcome, _ := s.free(script(look, pay, say("Paid.")), without)
	equal(t, "a careful model", outcome, "unchanged[] [{rules.look-first 0 0 1 0}]")
	outcome, _ = s.free(script(pay, say("Paid.")), without)
	equal(t, "a hasty one", outcome, "unchanged[] [{rules.look-first 1 1 1 0}]")
	outcome, _ = s.free(script(call("look", `{"n":5}`)), without)
	equal(t, "one that breaks off", outcome, "inconclusive[1 miss look] [{rules.look-first 0 0 1 1}]")
}

func TestAnotherEndIsAChangeAndNoRunGoesOnForEver(t *testing.T) {
	look := call("look", "{}")
	s := newShop(t).record("s", allowAll+"\nbudget: {turns: 2}", script(slices.Repeat([]runtime.Reply{look}, 3)...), "go")
	outcome, _ := s.free(script(look, look, look), drift.Options{})
	equal(t, "stopped as before", outcome, "unchanged[] []")
	outcome, _ = s.free(script(look, say("Done.")), drift.Options{})
	equal(t, "it now finishes", outcome, "changed[2 other_end ] []")

	lost := runtimetest.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) { return call("nothing", "{}"), nil })
	outcome, shown := s.free(lost, drift.Options{Policy: replay.Under(policy.MustParse(allowAll))})
	equal(t, "calls that never run", fmt.Sprint(outcome, len(shown)), "inconclusive[] [{budget.turns 1 1 1 0}]14")
}

func TestWritesThatAreSkippedOrReorderedAreAChange(t *testing.T) {
	one, two, pay := call("look", `{"n":1}`), call("look", `{"n":2}`), call("pay", `{"n":1}`)
	outcome, _ := newShop(t).record("s", allowAll+"\nbudget: {turns: 2}", script(together(one, two), pay), "go").free(script(one, two), drift.Options{})
	equal(t, "stopped by the same budget, before it paid", outcome, "changed[2 other_writes pay write] []")
	again := call("pay", `{"n":2}`)
	outcome, _ = newShop(t).record("s", allowAll, script(pay, again, say("Done.")), "go").free(script(again, pay, say("Done.")), drift.Options{})
	equal(t, "in another order", outcome, "changed[3 other_writes pay write] []")
}

func TestTheBaselineRunsUnderTheSessionsOwnPolicy(t *testing.T) {
	s, model := newShop(t), script(call("look", "{}"), say("Done."))
	for i := range drift.MinSessions {
		s.record(fmt.Sprint(i), allowAll, model, "go")
	}
	edited := replay.Edited(must(policy.Set("budget.turns", "1")))
	equal(t, "verdict", s.replay(drift.Options{Free: true, Model: model, Baseline: model, Policy: edited, Before: edited}).Summary.Verdict(0), replay.Changed)
}

func TestWhatARunCannotMeetWithIsNotBlamedOnTheModel(t *testing.T) {
	model := script(call("pay", `{"n":1}`), say("Paid."))
	s := newShop(t).record("s", allowAll, model, "go")
	must(0, must(runtime.Operate(s.log)).Amend(t.Context(), "s", []policy.Edit{must(policy.Set("default", "deny"))}))
	outcome, _ := s.free(model, drift.Options{})
	equal(t, "outcome", outcome, "inconclusive[] []")
}

func TestAHarnesssWordStartsATurn(t *testing.T) {
	file := filepath.Join(t.TempDir(), "chat.json")
	must(0, os.WriteFile(file, []byte(`[{"role":"user","content":"go"},{"role":"assistant","content":"Done."},{"role":"system","content":"Go on."},{"role":"assistant","content":"Done."}]`), 0o600))
	report, _, err := drift.Run(t.Context(), must(source.Find(t.Context(), file)), drift.Options{Free: true, Model: script(say("Done."), say("Done."))})
	equal(t, "unchanged sessions and calls", fmt.Sprint(must(report, err).Summary.Unchanged, report.Summary.Spent.Calls), "1 2")
}

func TestAFreeRunChangesItsPromptWhereTheRecordingDid(t *testing.T) {
	look := call("look", `{"n":1}`)
	model := script(look, say("Here."), say("Bye."))
	s := newShop(t).record("s", allowAll, model, "go")
	rt := must(runtime.Open(t.Context(), s.log, runtime.Agent{Name: "shop", Model: model, Prompt: "Be brief.", Policy: policy.MustParse(allowAll)}, runtime.OnDemand()))
	must(rt.Send(t.Context(), "s", "thanks"))
	must(0, rt.Close())
	var asked []string
	outcome, _ := s.free(seeing(model, func(r runtime.Request) { asked = append(asked, fmt.Sprint(r.Prompt, len(r.Tools))) }), drift.Options{})
	equal(t, "outcome", outcome, "unchanged[] []")
	equal(t, "the prompts, and the numbers of tools", asked, []string{"Be kind.2", "Be kind.2", "Be brief.0"})
}
