package journal_test

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/replay/upkeep"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func (r *rig) events(session string) iter.Seq2[eventlog.Event, error] {
	return eventlog.Events(r.log.Read(r.t.Context(), session, 0))
}

// edited records a conversation with a failure and an edit, and returns the history of each turn.
func (r *rig) edited() (histories [][]string) {
	c := &chat{api: traffic.Messages, session: "s", steps: []step{user("Tidy the notes of Ann.Lee7, please.")}}
	r.begin(c)(overloaded)
	for i, s := range []step{calls("ls"), calls("rm Ann.Lee7"), says("Done.")} {
		if i == 2 {
			c = c.with(user("Summary: tidying for Ann.Lee7."), calls("never seen"), c.steps[2])
		}
		histories = append(histories, c.said())
		r.ask(c, s)
	}
	return histories
}

func TestAModelReplaySendsWhatTheProgramSent(t *testing.T) {
	r := newRig(t, journal.Config{})
	want, got := r.edited(), make(chan []string, 100)
	model := runtimetest.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		got <- append([]string{request.Prompt, request.Tools[0].Name}, textsOf(t, request.Messages)...)
		return runtimetest.Say("Done."), nil
	})
	_, _, err := drift.Run(t.Context(), source.FromLog(r.log, "log"), drift.Options{Model: model})
	equal(t, "the error of the replay", err, nil)
	close(got)
	asked := map[string]bool{}
	for request := range got {
		asked[strings.Join(request, "|")] = true
	}
	for _, history := range want {
		equal(t, fmt.Sprint("whether the model was sent ", history), asked["You help.|run|"+strings.Join(history, "|")], true)
	}
	equal(t, "the different requests", len(asked), len(want))
}

func TestABacktestJudgesARecording(t *testing.T) {
	r := newRig(t, journal.Config{})
	r.edited()
	under := func(text string) replay.Result {
		return replay.Backtest("rec-s", r.events("rec-s"), replay.Under(policy.MustParse("default: allow\n"+text)))
	}
	const noRemoving = `rules: [{name: no-rm, tool: run, when: 'args.cmd.startsWith("rm")', then: deny}]`
	equal(t, "the verdict with room", under("budget: {turns: 3, cost_usd: 1, time: 1m}").Verdict, replay.Unchanged)
	found := under(noRemoving).Findings
	equal(t, "the findings", []any{len(found), found[0].Turn, found[0].Control}, []any{1, 2, "rules.no-rm"})

	r.ask(&chat{api: traffic.Messages, session: "s", steps: []step{says("Done."), user("More.")}}, says("<tool_call>rm</tool_call>"))
	equal(t, "the gaps with a call in text", len(under(noRemoving).Gaps), 1)
}

func TestARefusalIsWhatABacktestOfItsPolicyFinds(t *testing.T) {
	const rules = "budget: {turns: 1}"
	r, c := newRig(t, journal.Config{Policy: policyOf(rules)}), &chat{api: traffic.Chat, session: "s", steps: []step{user("Tidy.")}}
	r.refuses(r.ask(c, calls("ls")), eventlog.StopTurns)
	result := replay.Backtest("rec-s", r.events("rec-s"), replay.Under((*policy.Policy)(policyOf(rules))))
	equal(t, "the verdict", result.Verdict, replay.Unchanged)
}

func TestAMaskedExportCanStillBeRebuilt(t *testing.T) {
	r := newRig(t, journal.Config{})
	r.edited()
	masked, log := must(replay.Mask("rec-s", r.events("rec-s"), "Ann.Lee7")), logtest.Memory()
	equal(t, "the error of the append", log.Append(t.Context(), masked.Session, eventlog.Head{}, masked.Records), nil)
	got := must(journal.Exchanges(eventlog.Events(log.Read(t.Context(), masked.Session, 0))))
	for i, was := range r.finish(3)[0].exchanges {
		equal(t, "the request", string(got[i].Request.Body), strings.ReplaceAll(string(was.Request.Body), "Ann.Lee7", "Xxx.Xxx9"))
		equal(t, "whether a signature is left", bytes.Contains(got[i].Response.Body, []byte("signed")), false)
	}
}

func TestAConversationGoesOnAfterItsSessionWasPruned(t *testing.T) {
	r, c := newRig(t, journal.Config{}), &chat{api: traffic.Chat, session: "s", steps: []step{user("Tidy.")}}
	r.log = logtest.Open(t)
	r.restart(journal.Config{})
	r.ask(c, calls("ls"))
	must(upkeep.Erase(t.Context(), r.log, upkeep.Selection{Sessions: []string{"rec-s"}}))
	clear(r.sent)
	r.ask(c, calls("cat"), says("Done."))
	r.restart(journal.Config{})
	r.ask(c.add(user("More.")), says("No."))
	r.finish(3)
}

func TestAReplyThatIsAlsoInATranscriptIsCountedOnce(t *testing.T) {
	const id = "msg_0123456789abcdef"
	r, c := newRig(t, journal.Config{}), claude()
	r.begin(c)(c.response(id, says("Done.")))
	lines := `{"type":"user","sessionId":"s1","uuid":"u1","timestamp":"2027-01-01T00:00:00Z","message":{"role":"user","content":"Tidy."}}
{"type":"assistant","sessionId":"s1","uuid":"u2","parentUuid":"u1","timestamp":"2027-01-01T00:00:01Z","message":{"id":"` + id +
		`","role":"assistant","content":[{"type":"text","text":"Done."}],"usage":{"input_tokens":100,"output_tokens":10}}}` + "\n"
	must(eventlog.Append(t.Context(), r.log, "s1", eventlog.Head{}, must(transcript.Parse([]byte(lines))).Sessions[0].Events...))
	var sessions []*tally.Session
	for _, id := range []string{"rec-s1", "s1"} {
		sessions = append(sessions, &tally.Session{Summary: must(projector.SummaryOf(id, r.events(id))), Rows: must(tally.Rows(r.events(id)))})
	}
	tally.Settle(slices.Clone(sessions))
	report := tally.Query{}.Run(sessions)
	equal(t, "the turns and the copies", []int{report.Turns, report.CopiedTurns}, []int{1, 1})
}

func TestASessionThatWasCutShortIsNeitherCompletedNorFailed(t *testing.T) {
	for name, cut := range map[string]func(*rig, *chat){
		"a crash with a call open": func(r *rig, _ *chat) { r.Interrupt("the program ended with exit code 137") },
		"a cancelled request":      func(r *rig, c *chat) { r.begin(c)(traffic.Response{Broken: traffic.ClientCancelled}) },
		"a closed recorder":        func(r *rig, c *chat) { r.begin(c)(traffic.Response{Broken: traffic.RecorderClosed}) },
		"a cancel with a call open": func(r *rig, _ *chat) {
			must(0, must(runtime.Operate(r.log)).Cancel(t.Context(), "rec-s1"))
		},
		"a cancel after the recorder was killed in a request": func(r *rig, c *chat) {
			r.begin(c)
			r.restart(journal.Config{})
			must(0, must(runtime.Operate(r.log)).Cancel(t.Context(), "rec-s1"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, journal.Config{})
			c := r.ask(&chat{api: traffic.Chat, session: "s1", steps: []step{user("Tidy.")}}, calls("ls"))
			cut(r, c)
			equal(t, "the end", r.finish(1)[0].StopReason(), eventlog.StopCancelled)
			r.restart(journal.Config{})
			r.ask(c, says("Done."))
			equal(t, "the end once the program has gone on", r.finish(2)[0].StopReason(), eventlog.StopFinalAnswer)
		})
	}
}

func TestAFreeRunFollowsAHandoff(t *testing.T) {
	tools := func(name string) object {
		return object{"tools": []any{object{"type": "function", "function": object{"name": name, "parameters": object{"type": "object"}}}}}
	}
	r := newRig(t, journal.Config{})
	c := r.ask(&chat{api: traffic.Chat, prompt: "You route.", steps: []step{user("Refund me.")}}, calls("transfer"))
	c.prompt, c.more = "You refund.", tools("refund")
	r.ask(c, says("Done."))
	r.finish(2)
	var asked []string
	model := runtimetest.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		if asked = append(asked, fmt.Sprint(request.Prompt, " ", len(request.Tools), request.Tools[0].Name)); request.Prompt == "You route." {
			return runtimetest.Call("run", `{"cmd":"transfer"}`), nil
		}
		return runtimetest.Say("Done."), nil
	})
	report, _, err := drift.Run(t.Context(), source.FromLog(r.log, "log"), drift.Options{Model: model, Free: true})
	equal(t, "the error of the replay", err, nil)
	equal(t, "the requests", asked, []string{"You route. 1run", "You refund. 1refund"})
	equal(t, "the verdict", fmt.Sprint(report.Sessions[0].Verdict), "unchanged")
}
