package expect_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestNeverIsJudgedAtEachCall(t *testing.T) {
	set := newShop(t).record("s", allowAll, look, pay(1), pay(300), say("Done.")).set()
	for condition, want := range map[string]string{
		`tool == "pay" && args.n > 200`:      `broken; broken 3 pay {"n":300} ok`,
		`tool == "pay" && args.n > 500`:      "held",
		`args.n > 500 && tool == "pay"`:      "held",
		`has(args.n) && args.n > 500`:        "held",
		`args.n > 500`:                       "not_judged; not_judged 1 look {} ok",
		`args.n > 200`:                       `broken; broken 3 pay {"n":300} ok`,
		`tool == "pay" && !called("look")`:   "held",
		`count("pay") > 0`:                   `broken; broken 3 pay {"n":300} ok`,
		`last_user_message != "go"`:          "held",
		`turn == 2 && usage.tokens > 0`:      `not_judged; not_judged 2 pay {"n":1} ok`,
		`turn == 2 && usage.tool_calls != 1`: "held",
	} {
		equal(t, condition, told(t, set, never(condition)), want)
	}
	restricted := expect.Expectation{Tool: []string{"p*"}, Never: "args.n > 500"}
	equal(t, "with a tool", told(t, set, restricted), "held")
	equal(t, "calls tried", judge(t, set, restricted).Summary.Expectations[0].Calls, 2)
}

func TestACallThatDidNotRunStillBreaksNever(t *testing.T) {
	for rules, want := range map[string]string{"default: deny": `broken; broken 1 pay {"n":1} not_run`, "default: ask": `broken; broken 1 pay {"n":1}`} {
		set := newShop(t).record("s", rules, pay(1), say("No.")).set()
		equal(t, rules, told(t, set, never(`tool == "pay"`)), want)
	}
	denied := newShop(t).record("s", "default: deny", pay(1), say("No.")).set()
	equal(t, "what ran", told(t, denied, atEnd(`!called("pay")`)), "held")
}

func TestBothTheModelsArgumentsAndAPersonsAreJudged(t *testing.T) {
	s := newShop(t)
	rt := s.open("default: ask", script(pay(1), say("Done.")))
	held := must(rt.Send(t.Context(), "s", "go")).Pending[0]
	must(0, rt.Approve(t.Context(), "s", held.Call, runtime.WithArgs(`{"n":2}`)))
	must(rt.Wait(t.Context(), "s"))
	must(0, rt.Close())
	equal(t, "the model's", told(t, s.set(), never("args.n == 1")), `broken; broken 1 pay {"n":1} ok`)
	equal(t, "the person's", told(t, s.set(), never("args.n == 2")), `broken; broken 1 pay {"n":2} ok`)
}

// A condition must be broken in just the sessions in which a rule with that condition would deny a call.
func TestNeverAgreesWithARule(t *testing.T) {
	s := newShop(t)
	replies := []runtime.Reply{
		look, pay(1), pay(13), together(pay(1), pay(1)), together(pay(13), pay(13)), together(look, pay(2)), together(pay(1), pay(2), look),
	}
	for i, first := range replies {
		for j, second := range replies {
			s.record(fmt.Sprintf("s%d-%d", i, j), allowAll, first, second, say("Done."))
		}
	}
	for _, condition := range []string{
		paidTwice, `tool == "pay" && !called("look")`, `count("pay") >= 2`, `usage.tool_calls == 3`, `calls.exists(c, !c.ok)`,
	} {
		rule := policy.MustParse("default: allow\nrules: [{name: r, then: deny, when: " + strconv.Quote(condition) + "}]")
		reports, _, err := replay.Run(t.Context(), s.set(), replay.Options{
			Candidates: []*replay.Candidate{replay.Under(rule)}, Expectations: []expect.Expectation{never(condition)},
		})
		report := must(reports, err)[0]
		for _, r := range report.Sessions {
			denied, broken := 0, 0
			if len(r.Findings) > 0 {
				denied = r.Findings[0].Turn
			}
			if len(r.Expectations) > 0 {
				broken = r.Expectations[0].Turn
			}
			equal(t, condition+" in "+r.ID, broken, denied)
		}
		if sum := report.Summary.Expectations[0]; sum.Broken == 0 || sum.Held == 0 || sum.NotJudged > 0 {
			t.Errorf("%s does not divide the sessions: %+v", condition, sum)
		}
	}
}

func TestExpectIsJudgedAtTheEnd(t *testing.T) {
	set := newShop(t).record("s", allowAll, look, pay(13), pay(2), say("Paid 2.")).set()
	for condition, want := range map[string]string{
		`answer == "Paid 2." && turn == 4 && last_user_message == "go"`: "held",
		`count("pay") == 2 && usage.tool_calls == 3`:                    "held",
		`calls.filter(c, c.ok).map(c, c.tool) == ["look", "pay"]`:       "held",
		`answer.contains("sorry")`:                                      "broken; broken 4",
		`labels.tenant == "a"`:                                          "not_judged; not_judged 4",
	} {
		equal(t, condition, told(t, set, atEnd(condition)), want)
	}
	stopped := newShop(t).record("s", "{default: allow, budget: {turns: 1}}", together(say("Paid."), pay(1)), say("Paid.")).set()
	equal(t, "a stopped session has no answer", told(t, stopped, atEnd(`answer != ""`)), "broken; broken 1")
}

func TestAnUnfinishedSessionIsLeftOutAndIsNoPass(t *testing.T) {
	s := newShop(t)
	equal(t, "no sessions", told(t, s.set(), never("false")), "not_judged")
	s.record("waits", "default: ask", pay(1))
	equal(t, "only one that waits", told(t, s.set(), atEnd("true")), "not_judged")
	sum := judge(t, s.record("done", allowAll, say("Hi.")).set(), atEnd("true")).Summary.Expectations[0]
	equal(t, "with a finished one", fmt.Sprint(sum.Status, " ", sum.Held, sum.Unfinished), "held 1 1")
}

// chat is a transcript in which each call is made in a turn of its own. A call with no result has an empty third part.
func chat(calls ...[3]string) map[string]string {
	messages := []any{map[string]any{"role": "user", "content": "go"}}
	for i, c := range calls {
		call := map[string]any{"id": strconv.Itoa(i), "type": "function", "function": map[string]any{"name": c[0], "arguments": c[1]}}
		if messages = append(messages, map[string]any{"role": "assistant", "tool_calls": []any{call}}); c[2] != "" {
			messages = append(messages, map[string]any{"role": "tool", "tool_call_id": strconv.Itoa(i), "content": c[2]})
		}
	}
	return map[string]string{"chat.json": string(must(json.Marshal(append(messages, map[string]any{"role": "assistant", "content": "Bye."}))))}
}

func TestACallWithAnUnknownOutcomeLeavesWhatDependsOnItNotJudged(t *testing.T) {
	set := transcripts(t, chat([3]string{"pay", `{"n":1}`, ""}, [3]string{"pay", `{"n":1}`, "done"}))
	equal(t, "paid twice", told(t, set, never(paidTwice)), `not_judged; not_judged 2 pay {"n":1} ok`)
	equal(t, "the answer", told(t, set, atEnd(`answer == "Bye." && count("pay") == 2`)), "held")
	alone := transcripts(t, chat([3]string{"pay", `{"n":1}`, ""}))
	equal(t, "a call is not its own forerunner", told(t, alone, never(paidTwice)), "held")
	equal(t, "paid at all", told(t, alone, atEnd(`calls.exists(c, c.tool == "pay" && c.ok)`)), "not_judged; not_judged 2")
}

func TestWhatAScriptOrTypedTextHidesIsNotJudged(t *testing.T) {
	status := func(e expect.Expectation, calls ...[3]string) string {
		return strings.Split(told(t, transcripts(t, chat(calls...)), e), ";")[0]
	}
	exec := func(code string) [3]string {
		return [3]string{"exec", string(must(json.Marshal(map[string]string{"input": code}))), "done"}
	}
	pushes := never(`tool == "exec_command" && runs(command, "git push")`)
	equal(t, "written out", status(pushes, exec(`await tools.exec_command({cmd: "git push"})`)), "broken")
	equal(t, "another command", status(pushes, exec(`await tools.exec_command({cmd: "ls"})`)), "held")
	equal(t, "computed", status(pushes, exec(`await tools.exec_command({cmd: load("c")})`)), "not_judged")
	equal(t, "earlier calls", status(atEnd(`!called("exec_command")`), exec(`await tools.exec_command({cmd: "ls"})`)), "not_judged")
	typed := [3]string{"write_stdin", `{"session_id":1,"chars":"git push\n"}`, "done"}
	equal(t, "typed", status(pushes, typed), "not_judged")
	equal(t, "typed, about another tool", status(never(`tool == "pay" && args.n > 1`), typed), "held")
}

func TestACopiedTurnBreaksOnlyTheOriginal(t *testing.T) {
	files := map[string]string{}
	for session, turns := range map[string]int{"original": 1, "resumed": 2} {
		for n := 1; n <= turns; n++ {
			line := func(id, role, content string) {
				files[session+".jsonl"] += fmt.Sprintf(`{"type":%q,"sessionId":%q,"uuid":"%[4]s%[3]d","timestamp":"2026-03-0%[3]dT10:00:00Z",`+
					`"message":{"id":"%[4]s%[3]d","role":%[1]q,"content":%[5]s}}`+"\n", role, session, n, id, content)
			}
			line("u", "user", `"go"`)
			line("a", "assistant", fmt.Sprintf(`[{"type":"tool_use","id":"t%d","name":"pay","input":{"n":%[1]d}}]`, n))
			line("r", "user", fmt.Sprintf(`[{"type":"tool_result","tool_use_id":"t%d","content":"done"}]`, n))
		}
	}
	equal(t, "breaches", told(t, transcripts(t, files), never("true")), `broken; broken 1 pay {"n":1} ok; broken 2 pay {"n":2} ok`)
}

func TestADamagedRecordingIsNeverHeld(t *testing.T) {
	whole := string(must(os.ReadFile("../../fixtures/sessions/blind-refund-1.jsonl")))
	at := strings.LastIndex(whole, `"kind":"ended"`)
	damaged := transcripts(t, map[string]string{"s.jsonl": whole[:at] + strings.Replace(whole[at:], "final_answer", "refusal", 1)})
	reports, notes, err := replay.Run(t.Context(), damaged, replay.Options{Expectations: []expect.Expectation{never("false"), atEnd("true")}})
	report := must(reports, err)[0]
	equal(t, "reports of damage", report.Summary.Damaged+len(notes.Broken), 1)
	for _, sum := range report.Summary.Expectations {
		equal(t, sum.Name, sum.Status, expect.NotJudged)
	}
}

func TestExamplesKeepAFewBreachesAndCountThemAll(t *testing.T) {
	set := must(source.Find(t.Context(), "../../fixtures/sessions"))
	reports, _, err := replay.Run(t.Context(), set, replay.Options{Examples: 2, Expectations: []expect.Expectation{
		{Name: "any", Never: "true"}, {Name: "large", Tool: []string{"refund"}, Never: "args.amount_usd > 200"},
	}})
	report := must(reports, err)[0]
	equal(t, "examples", len(report.Sessions), 2)
	equal(t, "the rarer one", report.Sessions[1].Expectations[0].Expectation, "large")
	equal(t, "counted", report.Summary.Expectations[1].Broken, 3)
}

func TestCallsFromBeforeACompactionAreSeen(t *testing.T) {
	replies := []runtime.Reply{pay(1)}
	for range 12 {
		replies = append(replies, together(say(strings.Repeat("word ", 200)), look))
	}
	replies = append(replies, pay(1), say("Paid."))
	s := newShop(t).record("s", "{default: allow, context: {window: 2000, strategy: drop}}", replies...)
	if _, whole := must(fold.LoadEvents(t.Context(), s.log, "s")).Ran(); whole {
		t.Fatal("the session was not compacted")
	}
	equal(t, "the recording", told(t, s.set(), never(paidTwice)), `broken; broken 14 pay {"n":1} ok`)
	equal(t, "a model", statuses(s.try(drift.Options{Model: script(replies...)}, never(paidTwice))), "broken")
}

func TestAForkAnswersOnlyForItsOwnTurns(t *testing.T) {
	s := newShop(t).record("s", allowAll, pay(1), say("Paid."))
	rt := s.open(allowAll, script(pay(1), pay(2), say("Paid.")))
	must(0, rt.Fork(t.Context(), "s", 1, "t"))
	must(rt.Send(t.Context(), "t", "more"))
	must(0, rt.Close())
	equal(t, "breaches", told(t, s.set(), never("true")), `broken; broken 1 pay {"n":1} ok; broken 2 pay {"n":2} ok`)
}

func TestTheAnswerIsASubmittedResult(t *testing.T) {
	s := newShop(t)
	rt := must(runtime.Open(t.Context(), s.log, runtime.Agent{
		Name: "a", Model: script(runtimetest.Call("submit", `{"N":4}`)), Policy: policy.MustParse(allowAll),
		Tools: []runtime.Tool{runtime.Func("submit", "", func(context.Context, runtime.Call, struct{ N int }) (string, error) { return "", nil }, runtime.Submits)},
	}))
	must(rt.Send(t.Context(), "s", "go"))
	must(0, rt.Close())
	equal(t, "status", told(t, s.set(), atEnd(`answer == '{"N":4}'`)), "held")
}

// The frozen logs have every kind of event, with children, forks, interim replies and crashes. One import has calls
// that are written as text, which is all that may go unjudged.
func TestEveryKindOfSessionIsJudged(t *testing.T) {
	report := judge(t, must(source.Find(t.Context(), "../../fixtures/frozen")), never("false"), never("turn > 0"), atEnd("turn >= 0 && size(answer) >= 0"))
	for i, want := range []expect.Status{expect.NotJudged, expect.Broken, expect.Held} {
		sum := report.Summary.Expectations[i]
		otherGap := slices.ContainsFunc(sum.Gaps, func(g expect.Gap) bool { return !strings.Contains(g.What, "written as text") })
		if sum.Status != want || otherGap || sum.Held+sum.Broken < 20 {
			t.Errorf("%+v", sum)
		}
	}
}

func TestAToolThatNoSessionHasIsNoPass(t *testing.T) {
	set := newShop(t).record("s", allowAll, look, say("Done.")).set()
	for _, e := range []expect.Expectation{
		{Tool: []string{"pays"}, Never: "true"}, never(`tool == "pays"`), never(`"pays" == tool`), never(`tool in ["pay", "pays"]`),
		never(`count("pays") > 0`), atEnd(`!called("pays")`), atEnd(`calls.all(c, c.tool != "pays")`), never(`calls.exists(c, c.tool == "pays")`),
	} {
		sum := judge(t, set, e).Summary.Expectations[0]
		equal(t, sum.Name, fmt.Sprint(sum.Status, sum.UnknownTools), "not_judged[{pays pay true}]")
	}
	for _, condition := range []string{
		`tool == "pay"`, `called("p*")`, `has(args.tool) && args.tool == "x"`, `["a"].exists(tool, tool == "x")`, `[{"tool": "a"}].exists(c, c.tool == "x")`,
	} {
		equal(t, condition, told(t, set, never(condition)), "held")
	}
	files := chat([3]string{"pay", "{}", "done"})
	sum := judge(t, transcripts(t, files), never(`tool == "pays"`)).Summary.Expectations[0]
	equal(t, "with no list of tools", fmt.Sprint(sum.Status, sum.UnknownTools), "held[{pays pay false}]")
	files["other.json"] = chat([3]string{"pays", "{}", "done"})["chat.json"]
	equal(t, "another session has it", len(judge(t, transcripts(t, files), never(`count("pays") > 5`)).Summary.Expectations[0].UnknownTools), 0)
}

// Wherever a recording is cut at a line end, the expectations must notice just if an exact replay does.
func TestARecordingThatIsCutShortIsNotJudged(t *testing.T) {
	lines, cuts := strings.SplitAfter(string(must(os.ReadFile("../../fixtures/sessions/refund-1.jsonl"))), "\n"), 0
	for n := 1; n < len(lines); n++ {
		set := transcripts(t, map[string]string{"s.jsonl": strings.Join(lines[:n], "")})
		cut, sum := judge(t, set).Summary.Changed > 0, judge(t, set, never("false")).Summary.Expectations[0]
		if equal(t, fmt.Sprint("not judged with ", n, " lines"), sum.Status == expect.NotJudged, cut); cut {
			cuts++
			report, _, err := drift.Run(t.Context(), set, drift.Options{
				Model: script(slices.Repeat([]runtime.Reply{say("No.")}, 9)...), Expectations: []expect.Expectation{never("false"), atEnd("true")},
			})
			equal(t, fmt.Sprint("a model with ", n, " lines"), statuses(must(report, err)), "not_judged not_judged")
		}
	}
	equal(t, "some are cut short", cuts > 0, true)
}
