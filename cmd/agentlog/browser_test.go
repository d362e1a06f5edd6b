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

// startChromium starts a browser, which the test's end closes.
func startChromium(t testing.TB) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium(t)), chromedp.WindowSize(1280, 900),
		chromedp.WSURLReadTimeout(2*time.Minute), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, endAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(endAllocator)
	ctx, endBrowser := chromedp.NewContext(ctx)
	t.Cleanup(endBrowser)
	check(chromedp.Do(ctx))
	return ctx
}

// newBrowser is a tab in a browser of its own.
func newBrowser(t testing.TB, origin string) *browser { return newTab(startChromium(t), t, origin) }

// newTab fails the test for an error in a page's script, and for a request to anywhere but origin.
func newTab(chromium context.Context, t testing.TB, origin string) *browser {
	faults := &faults{origin: origin}
	ctx, endTab := chromedp.NewContext(chromium, chromedp.WithListener(faults.note))
	ctx, endTime := context.WithTimeout(ctx, 5*time.Minute)
	t.Cleanup(func() {
		endTab()
		endTime()
		if found := faults.String(); found != "" {
			t.Error(found)
		}
	})
	return &browser{t, ctx}
}

// visitor is a user with a browser.
type visitor struct {
	*user
	chromium context.Context
}

// open signs in with the link that serve prints.
func (v visitor) open(s *site, path string) *browser {
	b := newTab(v.chromium, v.T, s.URL)
	b.do(chromedp.EmulateViewport(1280, 800))
	b.do(chromedp.Navigate(s.URL + path + "#token=" + s.Token))
	b.sees("#sign-out", "")
	return b
}

// TestInABrowser has its scenes share one Chromium. Each has a server of its own, and so its own storage in the browser.
func TestInABrowser(t *testing.T) {
	t.Parallel()
	chromium := startChromium(t)
	for _, scene := range []struct {
		name  string
		play  func(visitor)
		short bool
	}{
		{"a corpus session is read and backtested", corpusSessionIsReadAndBacktested, false},
		{"a live call is approved and markup stays text", liveCallIsApprovedAndMarkupStaysText, true},
		{"a backtest stands beside its own policy", backtestStandsBesideItsOwnPolicy, false},
		{"every finding is listed and marked", everyFindingIsListedAndMarked, false},
		{"ticks last and a diff shows what differs", ticksLastAndADiffShowsWhatDiffers, false},
		{"the list has spend and folds subagents", listHasSpendAndFoldsSubagents, false},
		{"a search leads to its turn", searchLeadsToItsTurn, false},
		{"first matches show before the search ends", firstMatchesShowBeforeTheSearchEnds, false},
		{"a phone shows whole reports", phoneShowsWholeReports, false},
		{"the slower of two people is told", slowerOfTwoPeopleIsTold, true},
		{"text that cannot be masked is refused and kept", textThatCannotBeMaskedIsRefusedAndKept, false},
		{"what is typed lasts until signing out", typedTextLastsUntilSigningOut, false},
		{"an approval that would be wasted is not", approvalIsNotWasted, false},
		{"a budget is raised and a conflict is settled", budgetIsRaisedAndAConflictIsSettled, false},
		{"live text is followed to the buttons", liveTextIsFollowedToTheButtons, false},
		{"a guarded call is answered where its client takes that", guardedCallIsAnswered, false},
		{"a question is answered and calls are completed", questionIsAnsweredAndCallsAreCompleted, false},
	} {
		if scene.short || !testing.Short() {
			t.Run(scene.name, func(t *testing.T) { scene.play(visitor{newUser(t), chromium}) })
		}
	}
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

// back waits until the earlier page is shown.
func (b *browser) back() {
	b.Helper()
	b.replacesPage(func() { evaluate[chromedp.Void](b, "history.back()") })
}

// follow clicks something that leads to another page, and waits for that.
func (b *browser) follow(selector string) {
	b.Helper()
	b.replacesPage(func() { b.click(selector) })
}

func (b *browser) replacesPage(act func()) {
	b.Helper()
	evaluate[bool](b, `document.querySelector("#page").old = true`)
	act()
	b.waitsFor(`!document.querySelector("#page").old`)
}

func (b *browser) reload() {
	b.Helper()
	b.do(chromedp.Reload())
	b.sees("#sign-out", "")
}

// waitsFor waits until an expression is true. The limit only ends a test that has hung.
func (b *browser) waitsFor(expression string) {
	b.Helper()
	for limit := time.Now().Add(2 * time.Minute); !b.holds(expression); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(limit) {
			b.Fatalf("it never held that %s; the page has\n%.3000s", expression, evaluate[string](b, "document.body.innerText"))
		}
	}
}

// having is the expression that something visible which a selector finds has a text, with any run of spaces taken for one.
func having(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%s)].some((e) => e.checkVisibility() && (e.innerText ?? e.textContent).replace(/\s+/g, " ").includes(%s))`,
		quoted(selector), quoted(text))
}

func (b *browser) sees(selector, text string) {
	b.Helper()
	b.waitsFor(having(selector, text))
}

func (b *browser) lacks(selector, text string) {
	b.Helper()
	b.waitsFor("!" + having(selector, text))
}

// hasTyped waits until a field holds exactly a text.
func (b *browser) hasTyped(selector, text string) {
	b.Helper()
	b.waitsFor(fmt.Sprintf(`document.querySelector(%s)?.value === %s`, quoted(selector), quoted(text)))
}

// click is by the mouse, so what is hidden or covered cannot be clicked. A refresh may move the page under the pointer.
// Such a click is kept from the page, and made again.
func (b *browser) click(selector string) {
	b.Helper()
	b.sees(selector, "")
	for range 100 {
		at := evaluate[[2]float64](b, fmt.Sprintf(`(() => {
			const e = [...document.querySelectorAll(%s)].find((e) => e.checkVisibility());
			window.hit = e?.disabled;
			if (!e) return [0, 0];
			e.scrollIntoView({block: "center"});
			window.aim?.abort();
			window.aim = new AbortController();
			if (!e.disabled) addEventListener("click", (event) => {
				if (window.hit = e.contains(event.target)) return window.aim.abort();
				event.preventDefault();
				event.stopImmediatePropagation();
			}, {capture: true, signal: window.aim.signal});
			const box = e.getClientRects()[0];
			return [box.x + box.width / 2, box.y + box.height / 2];
		})()`, quoted(selector)))
		if b.do(chromedp.MouseClickXY(at[0], at[1])); b.holds("window.hit") {
			return
		}
		b.waitsFor(`!document.querySelector("[inert]")`)
	}
	b.Fatalf("%s cannot be clicked", selector)
}

// fill types into a field, in place of what it has.
func (b *browser) fill(selector, text string) {
	b.Helper()
	b.click(selector)
	evaluate[bool](b, fmt.Sprintf(`document.activeElement.select(); document.execCommand("insertText", false, %s)`, quoted(text)))
}

// answer clicks a button of a waiting call, and again if the page says that the calls had just moved.
func (b *browser) answer(selector string) {
	b.Helper()
	for range 100 {
		b.sees(selector, "")
		b.waitsFor(`!document.body.classList.contains("settling")`)
		if b.click(selector); !b.holds(having("#toast", "just moved")) {
			return
		}
	}
	b.Fatal("the calls never stopped moving")
}

func corpusSessionIsReadAndBacktested(u visitor) {
	t := u.T
	s := u.site(shared(t, "corpus", "claude-code", "ai-sessions"), shared(t, "corpus", "atif"))
	b := newTab(u.chromium, t, s.URL)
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
	b.sees(".turn.target .finding", "rules.no-writing would rule deny on Write")
	b.sees(".turn.target .finding", "The call would not have run")
	if !b.holds(`Math.abs(document.querySelector(".target").getBoundingClientRect().top) < innerHeight`) {
		t.Error("the finding's turn is out of sight")
	}

	b.back()
	b.fill("[name=sweep]", "budget.turns=2,5,500")
	b.click("#backtest > button")
	b.sees("#chart", "Sessions changed, by budget.turns")
	b.click(".tabs a:last-child")
	b.sees("#findings h2", "budget.turns=500")

	b.follow(`nav a[href="/"]`)
	b.click("tbody:nth-of-type(1) input")
	b.click("tbody:nth-of-type(2) input")
	b.click("#ticked .primary")
	b.sees(".notice", "A (strict)")
}

func liveCallIsApprovedAndMarkupStaysText(u visitor) {
	const hostile = `<script>window.ran = 1</script><img src="/x" onerror="window.ran = 1"></textarea></pre><b id="made">`
	t := u.T
	u.write("page.html", hostile)
	script := modelserver.Replies(together(say(hostile), executes("cat page.html # "+hostile)), executes("echo wrong > marks"), executes("rm marks"))
	_, server := u.serve(func(r modelserver.Request) modelserver.Answer {
		if r.Turn <= 3 {
			return script(r)
		}
		return modelserver.Answer{Reply: say("Still writing " + hostile), Stall: true}
	})
	s := u.site("--model", "anthropic:scripted", "--base-url", server.URL)
	b := u.open(s, "/")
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

	b.follow(`nav a[href="/waiting"]`)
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
