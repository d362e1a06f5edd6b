package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/openai"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

var asksUser = call("ask_user", `{"question":"Shall I pay?","choices":["yes","no"]}`)

func (r *rig) tell(rt *runtime.Runtime, text string) runtime.Result {
	return must(rt.Send(r.Context(), "s", text, runtime.Once(text)))
}

func TestTheNextMessageAnswersAQuestionBesideATypedResult(t *testing.T) {
	r := ordering(t, "default: deny", asksUser, asksUser, call("submit_result", `{"n":1}`))
	r.add(runtime.QuestionTool(), runtime.ResultTool[anyArgs](""))
	rt := r.open()
	q := r.tell(rt, "go").Pending[0]
	equal(t, "the question", fmt.Sprint(q.Reason, " ", q.Message, q.Choices, q.Until.IsZero()), "question Shall I pay?[yes no] true")
	equal(t, "after a repeat of the first message", r.tell(rt, "go").Pending[0].Call, q.Call)
	rt = r.restart(rt)
	second := r.tell(rt, "yes").Pending[0].Call
	equal(t, "after a repeat of the answer", r.tell(rt, "yes").Pending[0].Call, second)
	expectError(t, r.complete(rt.Operator, q.Call, "no"), runtime.ErrLate)
	expectError(t, r.complete(rt.Operator, second, " "), eventlog.ErrInvalid)
	check(r.complete(rt.Operator, second, "surely"))
	equal(t, "the value", r.wait(rt).Value, `{"n":1}`)
	equal(t, "the result of the answer", r.tell(rt, "yes").Value, `{"n":1}`)
	r.expectResults("ok: yes", "ok: surely", "ok: Received.")
	equal(t, "the messages", r.history(), []string{"user: go"})
}

func TestRulesAndApproversTakeAnAnswerForTheUsersWords(t *testing.T) {
	const rules = `{default: ask, rules: [{name: agreed, tool: pay, when: 'last_user_message == "yes"', then: allow}]}`
	for _, byMessage := range []bool{true, false} {
		r := ordering(t, rules, together(asksUser, call("pay", `{}`)), call("pay", `{}`), say("over"))
		r.add(runtime.QuestionTool())
		rt := r.open()
		if q := r.send(rt).Pending[0]; byMessage {
			r.tell(rt, "yes")
		} else {
			check(r.complete(rt.Operator, q.Call, "yes"))
		}
		held := r.wait(rt).Pending[0] // the model made this call before it had the answer
		equal(t, "unheard", held.Unheard[0].Text, "yes")
		expectError(t, rt.Approve(t.Context(), "s", held.Call, runtime.Seen(0)), runtime.ErrNewMessage)
		check(rt.Deny(t.Context(), "s", held.Call))
		r.wait(rt)
		r.expectResults("ok: yes", "refused", "ok: done")
	}
}

func TestAQuestionMustBeFitToShow(t *testing.T) {
	r := ordering(t, "default: ask", together(call("ask_user", `{"question":" "}`), call("ask_user", `{"question":"a","choices":[""]}`)), say("over"))
	r.add(runtime.QuestionTool())
	r.send(r.open())
	r.expectResults("error: the question is empty", "error: a question may have 20 choices")
}

func TestAQuestionLapsesAtItsTimeout(t *testing.T) {
	inFakeTime(t, "default: ask", func(r *rig) {
		r.agent.Model = runtimetest.Script(asksUser, say("Never mind."), say("Hello again."))
		r.add(runtime.QuestionTool(runtime.Timeout(time.Hour)))
		rt := r.open()
		r.send(rt)
		time.Sleep(time.Hour + time.Second)
		synctest.Wait()
		r.expectResults("error: The user did not answer in time.")
		equal(r.T, "a later message", r.tell(rt, "yes").Text, "Hello again.")
	})
}

func TestAMessageToTheRootAnswersADescendantsQuestion(t *testing.T) {
	r, helper := family(t, "default: allow\nchildren: {depth: 2}", call("aide", `{"task":"Ask"}`), say("helped"))
	var answers []string
	aide := &runtime.Agent{Name: "aide", Tools: []runtime.Tool{runtime.QuestionTool()}}
	aide.Model = runtimetest.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		if result := request.Messages[len(request.Messages)-1].Content[0].Result; result != nil {
			answers = append(answers, result.Content.Text())
		}
		return []runtime.Reply{asksUser, asksUser, say("asked")}[request.Turn-1], nil
	})
	helper.Tools = append(helper.Tools, runtime.Child("aide", "", aide))
	r.agent.TalksWhileWaiting = true
	rt := r.open()
	equal(t, "pending", reasonsOf(r.send(rt)), []projector.WaitReason{projector.WaitQuestion})
	equal(t, "pending", reasonsOf(must(rt.Send(t.Context(), "s", "yes"))), []projector.WaitReason{projector.WaitQuestion})
	equal(t, "the answer", must(rt.Send(t.Context(), "s", "yes")).Text, "over")
	equal(t, "what the aide was told", answers, []string{"yes", "yes"})
	equal(t, "interim replies", len(recorded[*eventlog.AuxCallBegan](r)), 0)
	expectExactReplay(t, r.log)
}

// talking has the rig's agent talk while calls wait, with these replies or errors in order. It returns the requests.
func (r *rig) talking(interims ...any) *[]runtime.Request {
	script, requests := r.agent.Model, new([]runtime.Request)
	r.agent.TalksWhileWaiting = true
	r.agent.Model = runtimetest.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
		if request.Purpose != eventlog.PurposeInterim {
			return script.Reply(ctx, request, func(runtime.Delta) {})
		}
		next := interims[0]
		*requests, interims = append(*requests, request), interims[1:]
		if wait, waits := next.(func(context.Context) runtime.Reply); waits {
			return wait(ctx), ctx.Err()
		}
		reply, _ := next.(runtime.Reply)
		err, _ := next.(error)
		return reply, err
	})
	return requests
}

func TestAnAgentTalksWhileACallWaitsForApproval(t *testing.T) {
	r := ordering(t, "default: ask", together(call("look", `{}`), call("pay", `{}`)), say("Paid."))
	requests := r.talking(runtimetest.Using(100, 7, say("Not yet.")), say("Soon."))
	rt := r.open()
	equal(t, "the text", r.send(rt).Text, "")
	var streamed string
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for update, err := range rt.Subscribe(ctx, "s", r.state().Head().Seq-1) {
		check(err)
		if len(recorded[*eventlog.UserSpoke](r)) == 1 {
			check(rt.Post(t.Context(), "s", "Is it paid?", runtime.Once("Is it paid?")))
		}
		streamed += update.Delta.Text
		if _, done := update.Event.Body.(*eventlog.InterimReplied); done {
			break
		}
	}
	result := r.tell(rt, "Is it paid?")
	equal(t, "the reply", fmt.Sprint(streamed, result.Status, result.Text, result.Turns, result.Spend.Usage.Output), "Not yet.waitingNot yet.1 7")
	results := (*requests)[0].Messages[2].Content
	equal(t, "the results that it saw", results[0].Result.Content.Text()+" "+results[1].Result.Content.Text(),
		"done This call has not run. It is waiting for a person to approve it.")

	seen := runtime.Seen(projector.LastSeq(result.Pending[0].Unheard))
	rt = r.restart(rt)
	result = r.tell(rt, "Do not pay twice.")
	held := result.Pending[0]
	equal(t, "the second reply, and what the approver sees", fmt.Sprint(result.Text, len(held.Unheard)), "Soon.2")
	expectError(t, rt.Approve(t.Context(), "s", held.Call, seen), runtime.ErrNewMessage)
	check(rt.Approve(t.Context(), "s", held.Call, runtime.Seen(projector.LastSeq(held.Unheard))))
	equal(t, "the answer", r.wait(rt).Text, "Paid.")
	want := []string{"user: go", "user: Is it paid?", "assistant: Not yet.", "user: Do not pay twice.", "assistant: Soon.", "user: Your replies above", "assistant: Paid."}
	if got := r.history(); !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("the history is %q", got)
	}
	r.expectResults("ok: done", "ok: done")
	equal(t, "under a budget", r.backtest("default: ask\nbudget: {model_calls: 2}").Findings[0].Now, "no reply")
}

func TestAnInterimReplyIsRetriedAndChecked(t *testing.T) {
	r := ordering(t, "default: allow\nretry: {attempts: 2, backoff: 0s}", orders, say("over"))
	busy := &runtime.ModelError{Fault: eventlog.FaultTransient, Err: errors.New("busy")}
	requests := r.talking(busy, together(say("I will pay."), call("pay", `{}`)), say("rude"), say("Soon."))
	r.agent.Hooks.BeforeCommit = func(_ context.Context, _ runtime.Request, reply runtime.Reply) error {
		if reply.Content.Text() == "rude" {
			return errors.New("be polite")
		}
		return nil
	}
	rt := r.open()
	r.send(rt)
	result := r.tell(rt, "When?")
	equal(t, "the reply", result.Text, "Soon.")
	last := (*requests)[3].Messages
	equal(t, "the model is told", strings.HasSuffix(last[len(last)-1].Content.Text(), "be polite"), true)
	check(r.complete(rt.Operator, result.Pending[0].Call, "shipped"))
	r.wait(rt)
	r.expectRan("order")
	equal(t, "the history", r.history()[:3], []string{"user: go", "user: When?", "assistant: Soon."})
}

func TestWhatPreventsAnInterimReplyLeavesTheCallWaiting(t *testing.T) {
	for why, setUp := range map[string]func(*rig){
		"Used 1 model call": func(r *rig) {
			r.talking()
			r.agent.Policy = policy.MustParse("default: allow\nbudget: {model_calls: 1}")
		},
		"The model failed: bad": func(r *rig) { r.talking(&runtime.ModelError{Fault: eventlog.FaultAuth, Err: errors.New("bad")}) },
		"It called a tool":      func(r *rig) { r.talking(orders, orders, orders, orders) },
		"not now": func(r *rig) {
			r.talking()
			r.agent.Hooks.BeforeModel = func(_ context.Context, request runtime.Request) error {
				return map[eventlog.Purpose]error{eventlog.PurposeInterim: errors.New("not now")}[request.Purpose]
			}
		},
	} {
		r := ordering(t, "default: allow", orders, say("over"))
		setUp(r)
		rt := r.open()
		r.send(rt)
		result := r.tell(rt, "When?")
		if result.Status != projector.StatusWaiting || result.Text != "" || !strings.HasPrefix(result.Detail, why) {
			t.Fatalf("%s: got %+v", why, result)
		}
		check(r.complete(rt.Operator, result.Pending[0].Call, "shipped"))
		r.wait(rt)
		r.expectResults("ok: shipped")
	}
}

func TestWhatComesDuringAnInterimReply(t *testing.T) {
	begin := func(t *testing.T) (r *rig, rt *runtime.Runtime, id string, letThrough func()) {
		r = ordering(t, "default: allow", orders, say("over"))
		do, started, letThrough := gatedTool()
		r.talking(func(ctx context.Context) runtime.Reply { _ = do(ctx, runtime.Call{}); return say("one") }, say("two"))
		rt = r.open()
		id = r.send(rt).Pending[0].Call
		check(rt.Post(t.Context(), "s", "a"))
		<-started
		return r, rt, id, letThrough
	}
	t.Run("a message", func(t *testing.T) {
		r, rt, id, letThrough := begin(t)
		check(rt.Post(t.Context(), "s", "b"))
		letThrough()
		equal(t, "the reply", r.wait(rt).Text, "two")
		check(r.complete(rt.Operator, id, "shipped"))
		r.wait(rt)
		equal(t, "the history", r.history()[1:5], []string{"user: a", "assistant: one", "user: b", "assistant: two"})
	})
	t.Run("the result", func(t *testing.T) {
		r, rt, id, letThrough := begin(t)
		check(r.complete(rt.Operator, id, "shipped"))
		letThrough()
		equal(t, "the answer", r.wait(rt).Text, "over")
	})
	t.Run("a cancel", func(t *testing.T) {
		r, rt, _, _ := begin(t)
		check(rt.Cancel(t.Context(), "s"))
		equal(t, "the reason", r.wait(rt).StopReason, eventlog.StopCancelled)
		equal(t, "the next answer", r.tell(rt, "b").Text, "over")
	})
	t.Run("a restart", func(t *testing.T) {
		r, rt, _, _ := begin(t)
		equal(t, "the reply", r.wait(r.restart(rt)).Text, "two")
		equal(t, "the replay", replay.Exact("s", eventlog.Events(r.log.Read(t.Context(), "s", 0))).Verdict, replay.Unchanged)
	})
}

func TestAnInterimReplyMayCallNoToolAndLeavesTheNextTurnUnforced(t *testing.T) {
	replies := []runtime.Reply{orders, say("Soon."), say("Shipped.")}
	server, _ := strictServer(t, func(modelserver.Request) (answer modelserver.Answer) {
		answer.Reply, replies = replies[0], replies[1:]
		return answer
	})
	r := ordering(t, "default: allow")
	r.agent.Model = openai.Chat("scripted", openai.APIKey("none"), openai.BaseURL(server.URL), openai.ToolChoice("required"))
	r.agent.TalksWhileWaiting, r.live = true, true
	rt := r.open()
	r.send(rt)
	check(r.complete(rt.Operator, r.tell(rt, "When?").Pending[0].Call, "shipped"))
	r.wait(rt)
	var choices []string
	for _, request := range server.Requests() {
		choices = append(choices, regexp.MustCompile(`"tool_choice":"\w+"`).FindString(request.Body))
	}
	equal(t, "the choices", choices, []string{`"tool_choice":"required"`, `"tool_choice":"none"`, ""})
}
