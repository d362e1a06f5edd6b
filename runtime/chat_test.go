package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// writer is a scripted model that chooses its own deltas.
type writer func(ctx context.Context, request runtime.Request, write func(string)) (runtime.Reply, error)

func (writer) Name() string { return "scripted" }

func (w writer) Reply(ctx context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	emit(runtime.Delta{Text: "Hm.", Reasoning: true})
	return w(ctx, request, func(text string) { emit(runtime.Delta{Text: text}) })
}

func until(ctx context.Context, open <-chan struct{}) {
	select {
	case <-open:
	case <-ctx.Done():
	}
}

// chatted returns a line for each update but the pieces of text, which must add up to the reply that follows them. see,
// if set, is called with every update.
func chatted(t *testing.T, updates iter.Seq2[runtime.ChatUpdate, error], see func(runtime.ChatUpdate)) (lines []string, result runtime.Result) {
	t.Helper()
	pieces := ""
	for u, err := range updates {
		switch u.Kind {
		case runtime.ChatText:
			pieces += u.Text
		case runtime.ChatReply, runtime.ChatDiscard:
			equal(t, "the pieces", pieces, u.Reply)
			lines, pieces = append(lines, fmt.Sprint(u.Kind, " ", u.Reply)), ""
		case runtime.ChatResult:
			lines, result = append(lines, fmt.Sprint(u.Kind, " ", u.Result.Status)), u.Result
		case "":
			lines = append(lines, "error "+err.Error())
		default:
			lines = append(lines, strings.TrimSpace(fmt.Sprint(u.Kind, " ", u.Call.Tool, " ", u.Call.Outcome)))
		}
		if see != nil {
			see(u)
		}
	}
	equal(t, "the text that was never settled", pieces, "")
	return lines, result
}

func (r *rig) chat(rt *runtime.Runtime, options ...runtime.SendOption) []string {
	r.Helper()
	lines, _ := chatted(r.T, rt.Chat(r.Context(), "s", "go", options...), nil)
	return lines
}

func TestChatYieldsOnlyItsOwnAnswerAndARepeatYieldsItAgain(t *testing.T) {
	r := newRig(t, "default: deny", say("Earlier."), together(say("Looking."), call("look", "{}"), call("pay", "{}")), say("Done."), say("Later."))
	rt := r.open()
	r.send(rt)
	want := []string{"reply Looking.", "call_finished pay not_run", "call_started look", "call_finished look ok", "reply Done.", "result completed"}
	lines, result := chatted(t, rt.Chat(t.Context(), "s", "go", runtime.Once("k")), nil)
	equal(t, "the answer", lines, want)
	equal(t, "the next answer", r.chat(rt), []string{"reply Later.", "result completed"})
	lines, again := chatted(t, rt.Chat(t.Context(), "s", "go", runtime.Once("k")), nil)
	equal(t, "the repeat", lines, want)
	equal(t, "its result", again, result)
	equal(t, "that of Send", must(rt.Send(t.Context(), "s", "go", runtime.Once("k"))), result)
}

func TestChatYieldsTextAsItIsWrittenAndTakesBackAFailedReply(t *testing.T) {
	r, seen := newRig(t, "{default: allow, retry: {attempts: 2, backoff: 1ms}}"), make(chan struct{})
	var attempts atomic.Int64
	r.agent.Model = writer(func(ctx context.Context, _ runtime.Request, write func(string)) (runtime.Reply, error) {
		attempt := attempts.Add(1)
		write(fmt.Sprint("Try ", attempt))
		if until(ctx, seen); attempt == 1 {
			return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultTransient, Err: errors.New("cut off")}
		}
		return say("Try 2, whose end was not streamed."), nil
	})
	lines, _ := chatted(t, r.open().Chat(t.Context(), "s", "go"), func(u runtime.ChatUpdate) {
		if strings.HasPrefix(u.Text, "Try") {
			seen <- struct{}{}
		}
	})
	equal(t, "the answer", lines, []string{"discard Try 1", "reply Try 2, whose end was not streamed.", "result completed"})
}

func TestChatStartsAgainIfTheDeltasWereNotTheReply(t *testing.T) {
	r, seen := newRig(t, "default: allow"), make(chan struct{})
	r.agent.Model = writer(func(ctx context.Context, _ runtime.Request, write func(string)) (runtime.Reply, error) {
		write("One.Two.")
		until(ctx, seen)
		return together(say("One."), say("Two.")), nil
	})
	lines, result := chatted(t, r.open().Chat(t.Context(), "s", "go"), func(u runtime.ChatUpdate) {
		if u.Text == "One.Two." {
			close(seen)
		}
	})
	equal(t, "the answer", lines, []string{"discard One.Two.", "reply " + result.Text, "result completed"})
}

func TestChatHoldsBackWhatACheckMayReject(t *testing.T) {
	refuse := func(text string) error {
		if text == "Rude." {
			return errors.New("be kind")
		}
		return nil
	}
	atEnd := func(_ context.Context, task runtime.Task) error { return refuse(task.Text) }
	for name, guard := range map[string]func(*runtime.Agent){
		"BeforeCommit": func(a *runtime.Agent) {
			a.Hooks.BeforeCommit = func(_ context.Context, _ runtime.Request, reply runtime.Reply) error {
				return refuse(reply.Content.Text())
			}
		},
		"TaskEnd":   func(a *runtime.Agent) { a.Hooks.TaskEnd = atEnd },
		"CheckGoal": func(a *runtime.Agent) { a.CheckGoal = atEnd },
	} {
		for live, rejected := range map[runtime.Live][]string{runtime.LiveUnlessChecked: nil, runtime.LiveNever: nil, runtime.LiveAlways: {"discard Rude."}} {
			t.Run(fmt.Sprint(name, live), func(t *testing.T) {
				r := newRig(t, "default: allow")
				r.agent.Model = inOrder(together(say("Looking."), call("look", "{}")), say("Rude."), say("Kind."))
				guard(&r.agent)
				want := append([]string{"reply Looking.", "call_started look", "call_finished look ok"}, rejected...)
				equal(t, "the answer", r.chat(r.open(), runtime.LiveText(live)), append(want, "reply Kind.", "result completed"))
			})
		}
	}
}

func TestChatNeverYieldsAnAnswerThatACheckHalts(t *testing.T) {
	r := newRig(t, "default: allow", say("Harmful."))
	r.agent.Hooks.TaskEnd = func(context.Context, runtime.Task) error { return runtime.Halt("no") }
	equal(t, "the answer", r.chat(r.open()), []string{"result stopped"})
}

func TestChatYieldsAResultAsTheHookLeftIt(t *testing.T) {
	r := newRig(t, "default: allow", call("look", "{}"), say("Done."))
	r.agent.Hooks.AfterTool = func(context.Context, runtime.Call, eventlog.ToolResult) (eventlog.Content, error) {
		return eventlog.Text("redacted"), nil
	}
	var results []string
	chatted(t, r.open().Chat(t.Context(), "s", "go"), func(u runtime.ChatUpdate) {
		if u.Kind == runtime.ChatCallFinished {
			results = append(results, u.Call.Result.Text())
		}
	})
	equal(t, "the results", results, []string{"redacted"})
}

func TestChatInMidTurnLeavesOutTheTurnThatHadNotHeardIt(t *testing.T) {
	for name, first := range map[string]runtime.Reply{"an answer": say("Old."), "a call": together(say("Old."), call("look", "{}"))} {
		t.Run(name, func(t *testing.T) {
			r, asked := newRig(t, "default: allow"), make(chan struct{})
			r.agent.Model = writer(func(_ context.Context, request runtime.Request, write func(string)) (runtime.Reply, error) {
				if request.Turn > 1 {
					return say("New."), nil
				}
				write("Old.")
				close(asked)
				r.awaitState(func(s *projector.State) bool { return len(s.Unheard()) > 0 })
				return first, nil
			})
			rt := r.open()
			check(rt.Post(t.Context(), "s", "first"))
			<-asked
			equal(t, "the answer", r.chat(rt), []string{"reply New.", "result completed"})
		})
	}
}

func TestChatTellsWhatItsAnswerWaitsFor(t *testing.T) {
	r := newRig(t, "default: ask", together(say("Paying."), call("pay", "{}")), say("Paid."))
	rt := r.open()
	lines, result := chatted(t, rt.Chat(t.Context(), "s", "go", runtime.Once("k")), nil)
	equal(t, "the answer", lines, []string{"reply Paying.", "call_waiting pay", "result waiting"})
	equal(t, "its result", result, r.wait(rt))
	equal(t, "a message meanwhile", r.chat(rt), []string{"call_waiting pay", "result waiting"})
	check(rt.Approve(t.Context(), "s", result.Pending[0].Call))
	equal(t, "the repeat", r.chat(rt, runtime.Once("k")),
		[]string{"reply Paying.", "call_waiting pay", "call_started pay", "call_finished pay ok", "reply Paid.", "result completed"})
}

func TestChatGoesOnIfACallIsApprovedWhileItsCallerIsBusy(t *testing.T) {
	r := newRig(t, "default: ask", call("pay", "{}"), say("Paid."))
	rt := r.open()
	lines, _ := chatted(t, rt.Chat(t.Context(), "s", "go"), func(u runtime.ChatUpdate) {
		if u.Kind == runtime.ChatCallWaiting {
			r.wait(rt)
			check(rt.Approve(t.Context(), "s", u.Call.Pending[0].Call))
		}
	})
	equal(t, "the answer", lines, []string{"call_waiting pay", "call_started pay", "call_finished pay ok", "reply Paid.", "result completed"})
}

func TestASlowChatGetsTheWholeText(t *testing.T) {
	const pieces = 10_000 // more than a subscriber's queue holds
	r, seen, written := newRig(t, "default: allow"), make(chan struct{}), make(chan struct{})
	var whole strings.Builder
	r.agent.Model = writer(func(ctx context.Context, _ runtime.Request, write func(string)) (runtime.Reply, error) {
		for i := range pieces {
			fmt.Fprint(&whole, i, " ")
			if write(fmt.Sprint(i, " ")); i == 0 {
				until(ctx, seen)
			} else if i == pieces-100 {
				close(written)
			}
		}
		return say(whole.String()), nil
	})
	lines, _ := chatted(t, r.open().Chat(t.Context(), "s", "go"), func(u runtime.ChatUpdate) {
		if u.Text == "0 " {
			close(seen)
			<-written
		}
	})
	equal(t, "the answer", lines, []string{"reply " + whole.String(), "result completed"})
}

func TestTheSessionGoesOnWhenAChatStopsEarly(t *testing.T) {
	r, stopped := newRig(t, "default: allow"), make(chan struct{})
	r.agent.Model = writer(func(ctx context.Context, _ runtime.Request, write func(string)) (runtime.Reply, error) {
		write("Hel")
		until(ctx, stopped)
		return say("Hello."), ctx.Err()
	})
	rt := r.open()
	for u, err := range rt.Chat(t.Context(), "s", "go", runtime.Once("k")) {
		equal(t, "the first piece", must(u, err).Text, "Hel")
		break
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	lines, _ := chatted(t, rt.Chat(ctx, "s", "go", runtime.Once("k")), func(runtime.ChatUpdate) { cancel() })
	equal(t, "a chat whose context ends", lines, []string{"discard Hel", "error context canceled"})
	close(stopped)
	equal(t, "the answer", r.wait(rt).Text, "Hello.")
}

func TestChatFailsAsSendDoes(t *testing.T) {
	r := newRig(t, "default: allow")
	r.agent.Model = writer(func(ctx context.Context, _ runtime.Request, write func(string)) (runtime.Reply, error) {
		write("Hel")
		<-ctx.Done()
		return runtime.Reply{}, ctx.Err()
	})
	rt := r.open()
	for _, bad := range []iter.Seq2[runtime.ChatUpdate, error]{
		rt.Chat(t.Context(), "s", ""), rt.Chat(t.Context(), "no id", "go"), rt.Chat(t.Context(), "s", "go", runtime.LiveText(7)),
	} {
		var failure error
		for _, failure = range bad { //nolint:revive // only the last error is wanted
		}
		expectError(t, failure, eventlog.ErrInvalid)
	}
	lines, _ := chatted(t, rt.Chat(t.Context(), "s", "go"), func(runtime.ChatUpdate) { check(rt.Close()) })
	equal(t, "a chat whose runtime closes", lines, []string{"discard Hel", "error " + runtime.ErrClosed.Error()})
}

func TestChatYieldsAnInterimReply(t *testing.T) {
	r, seen := newRig(t, "default: ask"), make(chan struct{})
	r.agent.TalksWhileWaiting = true
	r.agent.Model = writer(func(ctx context.Context, request runtime.Request, write func(string)) (runtime.Reply, error) {
		if request.Purpose == "" {
			return together(say("Paying."), call("pay", "{}")), nil
		}
		write("Still ")
		until(ctx, seen)
		return say("Still waiting."), nil
	})
	rt := r.open()
	r.send(rt)
	lines, result := chatted(t, rt.Chat(t.Context(), "s", "Well?"), func(u runtime.ChatUpdate) {
		if u.Text == "Still " {
			close(seen)
		}
	})
	equal(t, "the answer", lines, []string{"reply Still waiting.", "call_waiting pay", "result waiting"})
	equal(t, "its result", result, r.wait(rt))
}

func TestChatAsksAQuestionAndGoesOnFromItsAnswer(t *testing.T) {
	r := newRig(t, "default: allow", together(call("look", "{}"), call("ask_user", `{"question": "Which?"}`)), say("Done."))
	r.add(runtime.QuestionTool())
	rt := r.open()
	lines, result := chatted(t, rt.Chat(t.Context(), "s", "go"), nil)
	equal(t, "the end of the answer", lines[len(lines)-2:], []string{"call_waiting ask_user", "result waiting"})
	equal(t, "the question", result.Pending[0].Message, "Which?")
	equal(t, "the next answer", r.chat(rt), []string{"call_finished ask_user ok", "reply Done.", "result completed"})
}
