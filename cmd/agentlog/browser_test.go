//go:build unix

package main_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	cdpruntime "github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// browser is a tab of a real, headless Chromium.
type browser struct {
	testing.TB
	ctx context.Context
}

// newBrowser fails the test for an error in a page's script, and for a request to anywhere but origin.
func newBrowser(t testing.TB, origin string) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium(t)), chromedp.WindowSize(1280, 900),
		chromedp.WSURLReadTimeout(2*time.Minute), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	faults := &faults{origin: origin}
	ctx, endBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, endTab := chromedp.NewContext(ctx, chromedp.WithListener(faults.note))
	ctx, endTime := context.WithTimeout(ctx, 5*time.Minute)
	t.Cleanup(func() {
		endTime()
		endTab()
		endBrowser()
		if found := faults.String(); found != "" {
			t.Error(found)
		}
	})
	return &browser{t, ctx}
}

type faults struct {
	output
	origin string
}

func (f *faults) note(event any) {
	switch e := event.(type) {
	case *cdpruntime.EventExceptionThrown:
		must(fmt.Fprintln(f, e.ExceptionDetails.Text, e.ExceptionDetails.Exception.Description))
	case *network.EventRequestWillBeSent:
		if url := e.Request.URL; !strings.HasPrefix(url, f.origin+"/") && !strings.HasPrefix(url, "data:") {
			must(fmt.Fprintln(f, "a request to", url))
		}
	}
}

func chromium(t testing.TB) string {
	path := os.Getenv("AGENTLOG_TEST_CHROMIUM")
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		found, _ := exec.LookPath(name)
		path = cmp.Or(path, found)
	}
	if path == "" {
		t.Skip("there is no Chromium on PATH, and AGENTLOG_TEST_CHROMIUM names none")
	}
	return path
}

func (b *browser) do(action chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, action); err != nil {
		b.Fatal(err)
	}
}

func evaluate[T any](b *browser, expression string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		b.Fatal(err)
	}
	return value
}

func quoted(text string) []byte { return must(json.Marshal(text)) }

func (b *browser) holds(expression string) bool { return evaluate[bool](b, "Boolean("+expression+")") }

func (b *browser) back() { evaluate[chromedp.Void](b, "history.back()") }

// sees waits until something that a selector finds has a text, with any run of spaces taken for one.
func (b *browser) sees(selector, text string) {
	b.Helper()
	found := fmt.Sprintf(`[...document.querySelectorAll(%s)].some((e) => e.innerText.replace(/\s+/g, " ").includes(%s))`, quoted(selector), quoted(text))
	for limit := time.Now().Add(time.Minute); !b.holds(found); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			b.Fatalf("no %s has %q; the page has\n%.3000s", selector, text, evaluate[string](b, "document.body.innerText"))
		}
	}
}

// click is by the mouse, so what is hidden or covered cannot be clicked.
func (b *browser) click(selector string) {
	b.Helper()
	b.sees(selector, "")
	at := evaluate[[2]float64](b, fmt.Sprintf(`(() => {
		const e = document.querySelector(%s);
		e.scrollIntoView({block: "center"});
		const box = e.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})()`, quoted(selector)))
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// fill types into a field, in place of what it has.
func (b *browser) fill(selector, text string) {
	b.Helper()
	b.click(selector)
	evaluate[bool](b, fmt.Sprintf(`document.activeElement.select(); document.execCommand("insertText", false, %s)`, quoted(text)))
}

// answer clicks a button of a waiting call once the page takes clicks there.
func (b *browser) answer(selector string) {
	b.Helper()
	time.Sleep(600 * time.Millisecond)
	b.click(selector)
}

func TestInABrowserACorpusSessionIsReadAndBacktested(t *testing.T) {
	chromium(t)
	u := newUser(t)
	s := u.site(shared(t, "corpus", "claude-code", "ai-sessions"), shared(t, "corpus", "atif"))
	b := newBrowser(t, s.URL)
	b.do(chromedp.Navigate(s.URL))
	b.fill("[name=token]", "wrong")
	b.click("#sign-in button")
	b.sees("#toast", "not this server's")
	b.fill("[name=token]", s.Token)
	b.click("#sign-in button")

	b.fill("[name=q]", "pomodoro")
	b.click("#filter button")
	b.sees(".tiles", "Sessions 1 ")
	b.click(".goal > a")
	b.sees("#turn-1 .message", "omodoro")
	b.sees("#chart", "tokens sent")
	b.click("#turn-2 header a")
	b.sees(".notice", "Rebuilt from a transcript")

	b.click(`nav a[href="/backtests"]`)
	b.fill("[name=policy]", "default: allow\nrules: [{name: no-writing, tool: Write, then: deny}]")
	b.click("#backtest > button")
	b.sees(".report", "would change")
	b.click(".findings a")
	b.sees(".turn.target .finding", "rules.no-writing rules deny on Write")
	if !b.holds(`Math.abs(document.querySelector(".target").getBoundingClientRect().top) < innerHeight`) {
		t.Error("the finding's turn is out of sight")
	}

	b.back()
	b.fill("[name=sweep]", "budget.turns=2,5,500")
	b.click("#backtest > button")
	b.sees("#chart", "Sessions changed, by budget.turns")
	b.click(".tabs a:last-child")
	b.sees("#findings h2", "budget.turns=500")

	b.click(`nav a[href="/"]`)
	b.click("tbody tr:nth-child(1) input")
	b.click("tbody tr:nth-child(2) input")
	b.click(".foot button")
	b.sees(".notice", "A (strict)")
}

func TestInABrowserALiveCallIsApprovedAndMarkupStaysText(t *testing.T) {
	chromium(t)
	const hostile = `<script>window.ran = 1</script><img src="/x" onerror="window.ran = 1"></textarea></pre><b id="made">`
	u := newUser(t)
	u.write("page.html", hostile)
	script := modelserver.Replies(together(say(hostile), executes("cat page.html # "+hostile)), executes("echo wrong > marks"), executes("rm marks"))
	_, server := u.serve(func(r modelserver.Request) modelserver.Answer {
		if r.Turn <= 3 {
			return script(r)
		}
		return modelserver.Answer{Reply: say("Still writing " + hostile), Stall: true}
	})
	s := u.site("--model", "anthropic:scripted", "--base-url", server.URL)
	b := newBrowser(t, s.URL)
	b.do(chromedp.Navigate(s.URL + "/#token=" + s.Token))
	b.fill("#start textarea", hostile)
	b.click("#start button")

	b.sees(".question", "cat page.html # "+hostile)
	b.fill("#send textarea", "Half a thought")
	b.answer(".question .primary")
	b.sees("#turn-1 .result", hostile)
	b.sees("#turn-1 .committed", hostile)
	b.sees(".question", "echo wrong")
	if !b.holds(`document.querySelector("#send textarea").value == "Half a thought" && !location.hash`) {
		t.Error("a refresh has lost what was typed, or the token is still in the address")
	}
	b.click(".question summary")
	b.fill("[name=args]", `{"command": "echo right > marks"}`)
	b.answer(".question .primary") // which would run it as it was
	b.answer(".question details button")
	b.sees("#turn-2 .call", "edited by a person")
	b.sees(".question", "rm marks")

	b.click(`nav a[href="/waiting"]`)
	b.sees("h1", "Waiting for a person")
	b.fill("[name=why]", "Keep it.")
	b.do(chromedp.KeyEvent("\r"))
	b.answer(".question .danger")
	b.sees("main", "Nothing waits.")
	if marks := u.read("marks"); marks != "right\n" {
		t.Errorf("the commands have left %q", marks)
	}

	b.back()
	b.sees("#turn-3", "Keep it.")
	b.click("#send button")
	b.sees("#turn-4", "Half a thought")
	b.sees("#writing", "being written")
	b.sees("#draft", "Still writing "+hostile[:40])
	if b.holds(`window.ran || document.querySelector("#made, main script, main img")`) {
		t.Error("a session's text has become markup")
	}
	s.api(http.StatusOK, "POST "+evaluate[string](b, "location.pathname")+"/cancel", "")
	b.sees("#heading", "stopped: cancelled")
	s.stop()
	u.replaysExactly()
}
