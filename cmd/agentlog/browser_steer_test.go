//go:build unix

package main_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// driving serves an agent with a scripted model, and starts its session s.
func (u visitor) driving(rules string, replies ...runtime.Reply) *site {
	_, server := u.serve(modelserver.Replies(replies...))
	u.write("rules.yaml", rules)
	s := u.site("--model", "anthropic:scripted", "--base-url", server.URL, "--policy", "rules.yaml")
	s.api(http.StatusCreated, "POST /sessions", `{"id": "s", "text": "Do it."}`)
	return s
}

// service runs an agent in this process, and serves its log from another.
func (u visitor) service(agent runtime.Agent) (*runtime.Runtime, *site) {
	log := must(eventlog.Open(u.path("shop.db")))
	u.Cleanup(func() { check(log.Close()) })
	rt := must(runtime.Open(u.Context(), log, agent))
	u.Cleanup(func() { check(rt.Close()) })
	return rt, u.site("--log", "shop.db")
}

func slowerOfTwoPeopleIsTold(u visitor) {
	s := u.driving("default: ask", executes("echo one >> marks"), executes("echo two >> marks"), say("Done."))
	b := u.open(s, "/sessions/s")
	b.sees(".question", "echo one")
	b.fill("[name=why]", "Not on a Friday.")
	u.run(0, "approve", "s", "--by", "kim")
	b.sees(".question", "echo two")
	b.sees(".gone", "Your text was not sent")
	b.sees(".gone", "kim approved this call at")
	b.sees(".gone", "and it has run.")
	b.lacks(".gone", "waits for approval")
	b.lacks(".gone form button", "")
	b.hasTyped(".gone [name=why]", "Not on a Friday.")
	b.click("[data-discards]")
	b.lacks(".gone", "")

	b.follow(`nav a[href="/waiting"]`)
	b.fill("[name=why]", "Mine.")
	call := s.comesTo("s", "waiting").Pending[0].Call
	// The page gets no updates until it has sent its denial.
	evaluate[bool](b, `{
		const real = fetch;
		window.fetch = (url, options) => options.method ? (window.fetch = real)(url, options) : Promise.reject(new Error("held back"));
		true
	}`)
	b.sees("body.offline", "")
	u.run(0, "deny", "s", "--by", "kim", "--why", "Theirs.")
	s.comesTo("s", "completed")
	b.answer(".question .danger")
	b.sees("#toast", `("Theirs."), and it was not run. Your denial was not recorded`)
	b.sees(".gone", `("Theirs."), and it was not run.`)
	b.lacks(".gone form button", "")
	b.hasTyped(".gone [name=why]", "Mine.")
	for _, args := range [][]string{{"deny", "s"}, {"approve", "s"}, {"deny", "s", call, "--by", "lee"}} {
		u.run(2, args...).complains("kim denied this call at", "Theirs.", "was not run", "was not recorded")
	}
}

func textThatCannotBeMaskedIsRefusedAndKept(u visitor) {
	pay := func(context.Context, runtime.Call, struct{}) (string, error) { return "paid", nil }
	rt, s := u.service(runtime.Agent{
		Name: "shop", Policy: policy.MustParse("default: ask"), Tools: []runtime.Tool{runtime.Func("pay", "", pay)},
		Model: runtimetest.Script(runtimetest.Call("pay", "{}"), say("Paid.")), Secrets: []string{"hunter2-secret"},
	})
	must(rt.Send(u.Context(), "s", "Pay."))
	if text, _ := s.fetch(http.StatusBadRequest, "POST /api/sessions/s/messages", `{"text": "Hello."}`); !strings.Contains(text, `"secrets_unknown"`) {
		u.Errorf("the API has answered %s", text)
	}
	s.page(http.StatusOK, "GET /waiting", "").says("only its own service can mask")
	u.site("--log", "shop.db", "--allow-unmasked").page(http.StatusOK, "GET /sessions/s", "").says("waits for approval").omits("own service")

	b := u.open(s, "/sessions/s")
	b.sees("#no-messages", "only its own service can mask")
	b.sees(".question", "deny it with no reason")
	b.fill("#send textarea", "Hello.")
	b.click("#send button")
	b.sees("#toast", "Your text is kept")
	b.hasTyped("#send textarea", "Hello.")
	b.fill("[name=why]", "Too much.")
	b.answer(".question .danger")
	b.sees("#toast", "Your text is kept")
	b.hasTyped("[name=why]", "Too much.")
	b.answer(".question .primary")
	b.sees("#turn-1 .result", "paid")
}

func typedTextLastsUntilSigningOut(u visitor) {
	const edited = `{"command": "echo right > marks"}`
	s := u.driving("default: ask", executes("echo wrong > marks"), say("Done."))
	b := u.open(s, "/sessions/s")
	b.click(".question summary")
	for text, complaint := range map[string]string{"null": "not a valid JSON object", "{": "not valid JSON, so nothing was sent"} {
		b.fill("[name=args]", text)
		b.answer(".question details button")
		b.sees("#toast", complaint)
	}
	b.fill("[name=args]", edited)
	b.fill("[name=why]", "It had the wrong word.")
	b.fill("#send textarea", "A private thought")
	b.follow(`nav a[href="/diff"]`)
	b.back()
	b.reload()
	b.hasTyped("[name=args]", edited)
	b.hasTyped("#send textarea", "A private thought")
	b.sees(".question .primary:disabled", "Approve")
	b.answer(".question details button")
	b.sees("#turn-1", "It had the wrong word.")
	b.sees("#heading", "completed")
	if marks := u.read("marks"); marks != "right\n" {
		u.Errorf("the command has left %q", marks)
	}
	s.page(http.StatusOK, "GET /?q=echo+right", "").says("shell arguments")
	u.run(0, "search", "echo right").says("arguments of shell")
	u.run(0, "search", "wrong word").says("reason of shell")

	b.follow("#sign-out")
	b.fill("[name=token]", s.Token)
	b.follow("#sign-in button")
	b.follow(".goal > a")
	b.hasTyped("#send textarea", "")
}

func approvalIsNotWasted(u visitor) {
	u.stands(4, "waiting shell approval", u.scripted(executes("echo ran > marks"), say("Done."))...)
	u.run(0, "kill")
	b := u.open(u.site(), "/waiting")
	b.sees(".question", "Nothing drives this session")
	b.sees(".question code", "agentlog resume s")
	b.sees(".question", "The kill switch is on")
	b.answer(".question .primary")
	b.sees("#toast", "the call still waits")
	u.run(2, "approve", "s").complains("kill switch is on")
	b.click("#killed button")
	b.lacks(".question", "kill switch")
	b.answer(".question .primary")
	b.sees("main", "Nothing waits.")
	u.stands(0, "completed final_answer", "resume", "s")
	if marks := u.read("marks"); marks != "ran\n" {
		u.Errorf("the command has left %q", marks)
	}
}

func budgetIsRaisedAndAConflictIsSettled(u visitor) {
	const mine = "default: allow\nbudget: {turns: 3}"
	s := u.driving("default: allow\nbudget: {turns: 1}", executes("echo 1"), executes("echo 2"), executes("echo 3"), say("Done."))
	b := u.open(s, "/sessions/s")
	b.sees("#heading", "stopped: budget_turns")
	b.lacks("#resume", "")
	b.click("#actions summary.primary")
	b.fill("#raise [name=value]", "1")
	b.click("#raise button")
	b.sees("#toast", "would stop again at once, so nothing was changed")
	b.hasTyped("#raise [name=value]", "1")
	b.fill("#raise [name=value]", "2")
	b.click("#raise button")
	b.sees("#turn-2", "echo 2")
	b.sees("#detail", "2")

	b.click("#amend summary")
	b.fill("#amend textarea", mine)
	u.run(0, "amend", "s", "--set", "budget.tool_calls=77")
	b.reload() // The edit still knows which policy it began from.
	b.click("#amend .primary")
	b.sees(".conflict", "tool_calls: 77")
	b.waitsFor(uncovered("#amend .primary") + "&&" + uncovered(".conflict p"))
	b.hasTyped("#amend textarea", mine)
	b.click("#amend .primary")
	b.sees("#detail", "The policy has been amended since")
	b.hasTyped("#amend textarea", "default: allow\nbudget:\n  turns: 3\n")
	b.click("#resume .primary")
	b.sees("#turn-3", "echo 3")

	s.comesTo("s", "stopped")
	u.run(0, "amend", "s", "--set", "budget.turns=9")
	b.sees("#resume", "")
	u.run(0, "kill")
	b.lacks("#resume", "") // It would only stop again.
}

// typist is a scripted model. In its first turn it writes each line that it is sent, and then makes a call.
type typist struct{ lines chan string }

func (typist) Name() string { return "scripted" }

func (m typist) Reply(ctx context.Context, r runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	var text strings.Builder
	for r.Turn == 1 {
		select {
		case <-ctx.Done():
			return runtime.Reply{}, ctx.Err()
		case line, more := <-m.lines:
			if !more {
				return together(say(text.String()), runtimetest.Call("pay", "{}")), nil
			}
			text.WriteString(line)
			emit(runtime.Delta{Text: line})
		}
	}
	if r.Turn%2 == 0 {
		return say("Paid."), nil
	}
	return runtimetest.Call("pay", "{}"), nil
}

func inView(selector string) string {
	return fmt.Sprintf(`(({bottom}) => bottom > 0 && bottom <= innerHeight)(document.querySelector(%s).getBoundingClientRect())`, quoted(selector))
}

// uncovered is the expression that the middle of an element can be seen without scrolling.
func uncovered(selector string) string {
	return fmt.Sprintf(`((e, {x, y, width, height} = e.getBoundingClientRect()) => e.contains(document.elementFromPoint(x + width / 2, y + height / 2)))(document.querySelector(%s))`,
		quoted(selector))
}

func liveTextIsFollowedToTheButtons(u visitor) {
	model := typist{make(chan string)}
	pay := func(context.Context, runtime.Call, struct{}) (string, error) { return "paid", nil }
	rt, s := u.service(runtime.Agent{Name: "shop", Model: model, Policy: policy.MustParse("default: ask"), Tools: []runtime.Tool{runtime.Func("pay", "", pay)}})
	check(rt.Post(u.Context(), "s", "Pay."))
	b := u.open(s, "/sessions/s")
	until(u.T, "live text to reach the page", func() bool {
		model.lines <- "."
		return b.holds(having("#draft", "."))
	})
	for i := range 3 {
		model.lines <- strings.Repeat("A line that is one of very many.\n", 40) + fmt.Sprint("Part ", i)
		b.sees("#draft", fmt.Sprint("Part ", i))
		b.waitsFor(inView("#draft") + "&&" + inView("#pause"))
	}
	close(model.lines)
	b.sees(".question", "pay waits for approval")
	b.waitsFor(inView(".question .answers") + "&&" + inView("#turn-1"))
	b.sees("#turn-1 .committed", "Part 2")
	b.waitsFor(`(({scrollHeight, clientHeight}) => scrollHeight <= clientHeight + 1)(document.querySelector("#turn-1 .committed .text"))`)

	b.answer("[name=for_session]")
	b.sees("#grants", "every pay call that default holds")
	b.sees("#heading", "completed")
	b.click("#grants button")
	b.lacks("#grants", "")
	if again := must(rt.Send(u.Context(), "s", "Again.")); len(again.Pending) != 1 {
		u.Errorf("after the approval was revoked, the session is %s", again.Status)
	}

	b.click("#labels summary")
	b.fill("#add-label [name=key]", "team")
	b.fill("#add-label [name=value]", "007")
	b.do(chromedp.KeyEvent("\r"))
	b.sees("#heading", "team=007")
	b.lacks("#add-label", "")
	b.click("#labels summary")
	b.click("#remove-label button")
	b.lacks("#heading", "team=")
}

func questionIsAnsweredAndCallsAreCompleted(u visitor) {
	ship := func(context.Context, runtime.Call, struct{}) (string, error) {
		return "", runtime.Suspend(time.Hour, "the carrier")
	}
	rt, s := u.service(runtime.Agent{
		Name: "shop", Policy: policy.MustParse("default: allow"), Tools: []runtime.Tool{runtime.Func("ship", "", ship), runtime.QuestionTool()},
		Model: runtimetest.Script(asksWhich, asksWhich, runtimetest.Call("ask_user", `{"question": "Where to?"}`),
			runtimetest.Call("ship", `{}`), runtimetest.Call("ship", `{}`), say("Over.")),
	})
	must(rt.Send(u.Context(), "s", "Ship it."))
	b := u.open(s, "/sessions/s")
	b.sees(".question", "Which file?")
	b.lacks(".question", "drive") // The service does.
	b.fill(".question textarea", "Neither")
	call := s.comesTo("s", "waiting").Pending[0].Call
	s.api(http.StatusOK, "POST /sessions/s/calls/"+call+"/complete", `{"result": "a.go"}`)
	b.sees(".gone", "completed this call at")
	b.sees(".gone .result", "a.go")
	b.lacks(".gone form button", "")
	b.hasTyped(".gone textarea", "Neither")
	b.click("[data-discards]")
	b.lacks(".gone", "")

	b.answer(".choices button:last-child")
	b.sees("#turn-2 .result", "b.go")

	b.sees(".question", "Where to?")
	b.fill(".question textarea", `"Oslo" <b>`)
	b.answer(".question .primary")
	b.sees("#turn-3 .result", `"Oslo" <b>`)

	b.sees(".question", "the carrier")
	b.fill(".question textarea", "null")
	b.answer(".question .primary")
	b.sees("#turn-4 .result", "null")

	b.sees("#turn-5", "waits")
	b.click(".question summary")
	b.fill("[name=error]", "No room.")
	b.answer(".question .danger")
	b.sees("#turn-5 .call", "error")
	b.sees("#turn-5 .result", "No room.")
	b.sees("#turn-6", "Over.")
}

// guardedCallIsAnswered plays the part of both clients, by giving their hooks what the clients would.
func guardedCallIsAnswered(u visitor) {
	u.write("ask.yaml", "default: ask")
	hook := func(client, call, command string) *process {
		p := &process{T: u.T, Cmd: u.command("guard", "hook", client, "--policy", u.path("ask.yaml"))}
		p.Stdout, p.Stderr = &p.stdout, &p.stderr
		p.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name": "PreToolUse", "session_id": %q, "cwd": %s, "tool_use_id": %q,
			"tool_name": "Bash", "tool_input": {"command": %q}}`, client, quoted(u.dir), call, command))
		check(p.Start())
		return p
	}
	hook("claude-code", "one", "make first").ends(0).says("ask")
	hook("claude-code", "two", "make second").ends(0).says("ask")
	waiting := hook("codex", "one", "make third")
	s := u.site()
	b := u.open(s, "/waiting")
	b.sees(".question", "asks about this call in its own prompt")
	b.sees(".question:has(.answers)", "make third")
	b.lacks(".question:has(.answers)", "own prompt")
	b.lacks(".question", "Change the arguments")
	b.lacks(".question", "drive")
	b.fill("[name=why]", "Not today.")
	b.answer(".question .danger")
	if _ = waiting.Wait(); !strings.Contains(waiting.stdout.String()+waiting.stderr.String(), "Not today.") {
		u.Errorf("the hook has said %q %q", waiting.stdout.String(), waiting.stderr.String())
	}
	b.lacks(".question", "make third")
	b.follow(".question header a")
	b.sees(".call", "make first")
	b.sees(".call", "make second")
	b.sees("#amend", "Amend")
	b.lacks("#actions", "Pause")
	s.page(http.StatusOK, "GET /?q=make+second", "").says("Bash arguments")
}
