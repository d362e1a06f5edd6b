package explain_test

import (
	"context"
	"fmt"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/replay/explain"
	"github.com/agentlog/agentlog/runtime"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func (r *rig) find(text string) *explain.Trace {
	return must(explain.Find("s", r.events("s"), text, 0))
}

func spellTrace(trace *explain.Trace) string {
	var places []string
	for _, p := range trace.Places {
		place := fmt.Sprintf("%d %s %s %d-%d", p.Turn, p.Kind, p.State, p.FirstShown, p.LastShown)
		if p.Exit != nil {
			place += fmt.Sprintf(" %s %s %v", p.Exit.Action, p.Exit.Control, p.Exit.CarriedBy)
		}
		places = append(places, place)
	}
	return strings.Join(places, "; ")
}

func TestACompactionTakesATextOutAndMayCarryItOn(t *testing.T) {
	for strategy, want := range map[string]string{
		"drop":      "2 result removed 3-7 drop context []",
		"summarize": "2 result removed 3-7 summarize context [summary]; 8 summary present 8-11",
		"reset":     "2 result removed 3-7 reset context [summary]; 8 summary present 8-11",
	} {
		r := newRig(t, windowed(strategy), 10).send("Read.")
		equal(t, strategy, spellTrace(r.find("<page 2>")), want)
		lost := r.find("<page 3>")
		equal(t, strategy+", not carried", spellTrace(lost), "3 result removed 4-7 "+strategy+" context []")
		equal(t, "errands that saw it", fmt.Sprint(len(lost.AuxCalls) == 1, lost.Shown, *lost.InContext), fmt.Sprint(strategy != "drop", true, false))
		equal(t, "at an earlier turn", spellTrace(must(explain.Find("s", r.events("s"), "<page 3>", 5))), "3 result present 4-5")
		equal(t, "the goal", spellTrace(r.find("Read.")), "1 goal present 1-11")
		equal(t, "a tool", spellTrace(r.find("Reads a page")), "1 tools present 1-11")
		equal(t, "the answer", spellTrace(r.find("Finished.")), "11 reply present 0-0")
	}
	r := newRig(t, windowed("drop"), 11)
	r.replies = map[int]runtime.Reply{2: script.Call("pay", `{"n":77}`)}
	equal(t, "a write", spellTrace(r.send("Read.").find(`"n":77`)), "2 reply removed 3-8 drop context [note]; 9 note present 9-12")
}

func TestTheTraceAgreesWithEveryRequestThatWasSent(t *testing.T) {
	var has func(eventlog.Content, string) bool
	has = func(content eventlog.Content, text string) bool {
		return slices.ContainsFunc(content, func(b eventlog.Block) bool {
			return strings.Contains(b.Text, text) || b.Call != nil && strings.Contains(b.Call.Args, text) || b.Result != nil && has(b.Result.Content, text)
		})
	}
	const repeats = "\ndrift: {repeat: {count: 2, then: [remind, rollback, reset]}}"
	for _, strategy := range []string{"drop", "summarize", "reset", "summarize, clip: 200"} {
		r := newRig(t, windowed(strategy)+repeats, 30)
		again := script.Call("page", `{"n":13}`)
		r.replies = map[int]runtime.Reply{4: script.Call("pay", `{"n":77}`), 14: again, 15: again, 16: again, 17: again}
		r.send("Read.")
		for _, text := range []string{"<page 2>", "<middle 7>", "<page 13>", "<page 30>", `"n":77`, "Clipped", "same", "taken out", "lorem", "nowhere"} {
			trace := r.find(text)
			for _, request := range r.requests {
				sent := slices.ContainsFunc(request.Messages, func(m eventlog.Message) bool { return has(m.Content, text) })
				traced := slices.ContainsFunc(trace.Places, func(p explain.Place) bool {
					return p.Kind != explain.KindTools && p.FirstShown <= request.Turn && request.Turn <= p.LastShown
				})
				if request.Purpose == "" && sent != traced {
					t.Errorf("%s: %q in turn %d is %v, but the trace is %s", strategy, text, request.Turn, sent, spellTrace(trace))
				}
			}
		}
	}
}

func TestWhatNeverReachedTheModel(t *testing.T) {
	r := newRig(t, "default: allow\ncontext: {clip: 200}", 2)
	r.replies = map[int]runtime.Reply{3: script.Say("Rude.")}
	r.agent.Hooks.BeforeCommit = refuseRudeness
	r.agent.Hooks.AfterTool = func(_ context.Context, _ runtime.Call, result eventlog.ToolResult) (eventlog.Content, error) {
		if strings.HasPrefix(result.Content.Text(), "<page 2>") {
			return eventlog.Text("<page 2> is withheld"), nil
		}
		return result.Content, nil
	}
	r.send("Read.")
	for text, want := range map[string]string{
		"<page 1>":   "1 result present 2-3",
		"<middle 1>": "1 result unshown 0-0 clip context.clip []",
		"<middle 2>": "2 result unshown 0-0 replace hooks.after_tool []",
		"<page 2>":   "2 result unshown 0-0 replace hooks.after_tool [result]; 2 result present 3-3",
		"Rude.":      "3 reply unshown 0-0 reject hooks.before_commit []",
		"nowhere":    "",
	} {
		equal(t, text, spellTrace(r.find(text)), want)
	}
}

func TestAStrikeAndARollback(t *testing.T) {
	r := newRig(t, "default: allow", 2).send("Read.").send(`Say "é" <b>.`)
	r.with(func(rt *runtime.Runtime) {
		for _, text := range []string{"<page 1>", "Say"} {
			must(0, rt.Strike(t.Context(), "s", r.find(text).Places[0].Event, runtime.Because("poisoned")))
		}
	})
	r.replies = map[int]runtime.Reply{5: script.Call("pay", `{"n":1,"x":"\"\u00e9\" <b>"}`)}
	r.send("Go on.")
	equal(t, "a result", spellTrace(r.find("<page 1>")), "1 result removed 2-4 strike runtime.operator []")
	equal(t, "the reason", r.find("<page 1>").Places[0].Exit.Reason, "poisoned")
	equal(t, "a message, and the same in JSON", spellTrace(r.find(`"é" <b>`)), "4 user removed 4-4 strike runtime.operator []; 5 reply present 6-6")

	r = newRig(t, "default: allow\ndrift: {repeat: {count: 2, then: rollback}}", 3)
	r.replies = map[int]runtime.Reply{3: script.Call("page", `{"n":2}`)}
	equal(t, "a rollback", spellTrace(r.send("Read.").find("<page 2>")), "2 result removed 3-3 rollback drift.repeat []")
}

func TestAResultWaitsWhileAnotherCallIsHeld(t *testing.T) {
	r := newRig(t, "default: ask", 1)
	r.replies = map[int]runtime.Reply{1: script.Together(script.Call("page", `{"n":1}`), script.Call("pay", `{"n":1}`))}
	equal(t, "trace", spellTrace(r.send("Read.").find("<page 1>")), "1 result present 0-0")
}

// longSession is never compacted, and has the text in every message.
func longSession(turns int) []eventlog.Body {
	bodies, text := []eventlog.Body{&eventlog.Started{}}, eventlog.Text("the text")
	for n := 1; n <= turns; n++ {
		call := idgen.Call("s", n, 1)
		bodies = append(bodies, &eventlog.UserSpoke{Content: text}, &eventlog.TurnBegan{Turn: n}, &eventlog.ModelAsked{Request: n},
			&eventlog.ModelReplied{Request: n, Content: script.Call("look", `"the text"`).Content}, &eventlog.ReplyCommitted{Calls: []string{call}},
			&eventlog.CallClosed{Call: call, Outcome: eventlog.OutcomeNotRun, Message: "the text"}, &eventlog.TurnEnded{})
	}
	return bodies
}

func TestTheWorkIsLinearInTheTurns(t *testing.T) {
	allocated := func(turns int) float64 {
		var before, after goruntime.MemStats
		bodies := longSession(turns)
		goruntime.ReadMemStats(&before)
		trace, last := must(explain.Find("s", numbered(bodies), "the text", 0)), must(explain.TurnOf("s", numbered(bodies), 0))
		equal(t, "places and messages", fmt.Sprint(len(trace.Places), len(last.Main().Request().Messages)), fmt.Sprint(3*turns, 3*turns-2))
		goruntime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	if growth := allocated(5000) / allocated(500); growth > 20 {
		t.Errorf("ten times the turns take %.0f times the memory", growth)
	}
}

func BenchmarkFind(b *testing.B) {
	for _, turns := range []int{500, 5000} {
		b.Run(fmt.Sprint(turns), func(b *testing.B) {
			for bodies := longSession(turns); b.Loop(); {
				must(explain.Find("s", numbered(bodies), "the text", 0))
			}
		})
	}
}

func TestAStrikeThatIsYetToBeCarriedOut(t *testing.T) {
	bodies := append(longSession(1), &eventlog.UserSpoke{Content: eventlog.Text("poison")}, &eventlog.Struck{Event: 9})
	equal(t, "trace", spellTrace(must(explain.Find("s", numbered(bodies), "poison", 0))), "2 user struck 0-0")
}
