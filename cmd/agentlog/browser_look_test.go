//go:build unix

package main_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/chromedp/chromedp"
)

// chatOf is a chat in which the model runs a shell command for each pair of a command and its result.
func chatOf(request string, pairs ...string) string {
	text := fmt.Sprintf(`{"role":"user","content":%s}`+"\n", quoted(request))
	for i := 0; i < len(pairs); i += 2 {
		args := fmt.Sprintf(`{"command":%s}`, quoted(pairs[i]))
		text += fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":"c%d","function":{"name":"bash","arguments":%s}}]}`+"\n"+
			`{"role":"tool","tool_call_id":"c%[1]d","content":%[3]s}`+"\n", i, quoted(args), quoted(pairs[i+1]))
	}
	return text + `{"role":"assistant","content":"Done."}` + "\n"
}

func repeated(n int, command, result string) (pairs []string) {
	for i := range n {
		pairs = append(pairs, fmt.Sprint(command, " ", i), result)
	}
	return pairs
}

const runButton = "#backtest > .primary"

func backtestStandsBesideItsOwnPolicy(u visitor) {
	const (
		first = "\ndefault: allow\nrules:\n  - name: no-refunds\n    tool: refund\n    then: deny\n"
		typo  = first + "  - tol: other\n"
		draft = first + "# half a thought"
	)
	u.run(0, "import", fixture("sessions"))
	s := u.site()
	b := u.open(s, "/backtests")
	b.fill("[name=policy]", first)
	b.replacesPage(func() { // A double click runs it once.
		evaluate[chromedp.Void](b, `for (const _ of [1, 2]) document.querySelector("`+runButton+`").click()`)
	})
	b.sees("#findings", "rules.no-refunds")
	b.lacks("#problem", "")

	b.fill("[name=policy]", typo)
	b.sees("#outdated", "no-refunds")
	b.follow(runButton)
	for range 2 {
		b.sees("#problem", "line 7")
		b.sees(".gutter .bad", "7")
		b.hasTyped("[name=policy]", typo)
		b.reload()
	}
	b.back()
	b.sees("#findings", "rules.no-refunds")
	b.hasTyped("[name=policy]", first)
	b.lacks("#outdated", "")

	b.fill("[name=sweep]", "budget.turns")
	b.follow(runButton)
	b.sees("#problem", "the sweep field: want a key")
	b.fill("[name=sweep]", "budget.turns=2,500")
	b.follow(runButton)
	b.fill("[name=policy]", draft)
	b.follow(".tabs a:last-child")
	b.reload()
	b.sees("#findings h2", "budget.turns=500")
	b.hasTyped("[name=policy]", draft)
	b.sees("#outdated", "budget.turns=2,500")
	b.lacks("#outdated", "half a thought")
	b.click("#backtest [type=reset]")
	b.hasTyped("[name=policy]", first)

	for range 16 { // These make the server forget the backtest.
		s.page(http.StatusUnprocessableEntity, "POST /backtests", "set=nonsense").says("the set field").omits("--set")
	}
	b.reload()
	b.sees("#problem", "no longer kept")
	b.hasTyped("[name=policy]", first)
}

func everyFindingIsListedAndMarked(u visitor) {
	u.write("chats/long.jsonl", chatOf("Tidy up", repeated(210, "rm file", "ok")...))
	s := u.site("chats")
	b := u.open(s, "/backtests")
	b.fill("[name=policy]", "default: allow\nrules: [{name: keep, tool: bash, then: deny}]")
	b.follow(runButton)
	b.sees("#findings", "Findings 1–200 of 210")
	b.lacks(".report", "agentlog label")
	b.follow("#findings [rel=next]")
	b.sees(".findings li:last-child", "turn 210")
	b.follow(".findings a")
	b.sees("#backtested", "210 findings in this session. Some are in earlier turns.")
	b.waitsFor(`document.querySelectorAll(".call").length === 10 && !document.querySelector(".call:not(:has(.finding))")`)
	s.page(http.StatusOK, "GET "+evaluate[string](b, "location.pathname")+"?backtest=old", "").says("none of its findings is marked")

	b.back()
	b.fill("[name=policy]", "default: allow")
	b.fill("[name=sweep]", "budget.tokens=10,1000") // The transcript has no usage.
	b.follow(runButton)
	b.sees("#chart", "could not be judged")
	b.sees(".report", "1000 not judged")
	b.lacks(".report", "0%")
	b.waitsFor(`document.querySelectorAll("#chart .unjudged rect").length === 2 && !document.querySelector("#chart circle")`)

	b.fill("[name=policy]", " ")
	b.fill("[name=sweep]", " ")
	b.follow(runButton)
	b.sees(".report", "type one into the form")
	b.lacks("main", "--")
}

func ticksLastAndADiffShowsWhatDiffers(u visitor) {
	long := strings.Repeat("é long line ", 100)
	u.write("chats/a.jsonl", chatOf("Ship the apples", "make "+long+"staging", "ok", "make test", long+"\x1b[32mPASS\x1b[0m"))
	u.write("chats/b.jsonl", chatOf("Ship the pears", "make "+long+"production", "ok", "make test", long+"\x1b[31mFAIL\x1b[0m"))
	for i := range 50 {
		u.write(fmt.Sprintf("chats/more-%d.jsonl", i), chat(fmt.Sprint("Chore ", i), "ls"))
	}
	b := u.open(u.site("chats"), "/")
	b.click("#list input")
	b.waitsFor(`(({top, bottom}) => top > 0 && bottom < innerHeight)(document.querySelector("#ticked").getBoundingClientRect())`)
	b.follow("#list [rel=next]")
	b.sees("#ticked", "Tick one more")
	b.back()
	b.waitsFor(`document.querySelector("#list input").checked`)
	for _, fruit := range []string{"apples", "pears"} { // The third tick takes the place of the first.
		b.fill("[name=q]", fruit)
		b.follow("#filter button")
		b.click("#list input")
	}
	b.follow("#ticked .primary")
	for _, differs := range []string{"staging", "production", "PASS", "FAIL"} {
		b.sees(".pair mark", differs)
	}
	b.follow(".pair.head a")
	b.sees(".result", "line PASS")
	b.lacks("main", `\x1b`)

	u.run(0, "diff", "chats/a.jsonl", "chats/b.jsonl").says("line staging", "line production", "result: ", "PASS", "FAIL")
}

func listHasSpendAndFoldsSubagents(u visitor) {
	u.writeClaudeTree()
	reply := `{"type":"assistant","sessionId":"spender","uuid":"%[1]s","timestamp":"2026-03-%[2]sT12:00:00Z","message":{"id":"%[1]s",` +
		`"role":"assistant","model":"%[3]s","content":"Hm.","usage":{"input_tokens":100000,"output_tokens":0}}}` + "\n"
	u.write("p/spender.jsonl", fmt.Sprintf(reply, "a", "01", "claude-sonnet-4-6")+fmt.Sprintf(reply, "b", "03", "claude-sonnet-4-6")+
		fmt.Sprintf(reply, "c", "03", "claude-haiku-4-5"))
	u.run(0, "stats", "p", "--by", "model").says("claude-sonnet-4-6", "$0.6000", "claude-haiku-4-5", "$0.1000")
	b := u.open(u.site("p"), "/")
	b.sees("#chart", "Cost by day and model claude-sonnet-4-6 $0.6000 claude-haiku-4-5 $0.1000")
	b.waitsFor(`document.querySelector("#chart").textContent.includes("2026-03-03: claude-sonnet-4-6 $0.3000, claude-haiku-4-5 $0.1000")`)
	b.sees("#chart", "of unknown cost")

	b.sees(".tiles", "Sessions 7")
	b.sees("#row-top summary", "4 subagents")
	b.lacks("#list", "agent-inner")
	b.click("#row-top summary")
	b.sees("#row-top", "agent-inner")

	b.fill("[name=q]", "plan it")
	b.follow("#filter button")
	b.sees(".tiles", "Sessions 5")
	b.sees("#row-top summary", "4 subagents")
}

func searchLeadsToItsTurn(u visitor) {
	const hostile = `<b id="made">`
	u.write("chats/long.jsonl", chatOf("Tidy up", append(repeated(40, "ls", "a.go"), "Git Commit -m "+hostile, "ok")...))
	for i := range 26 {
		u.write(fmt.Sprintf("chats/more-%d.jsonl", i), chat(fmt.Sprint("Chore ", i), "ls"))
	}
	b := u.open(u.site("chats"), "/")
	b.fill("[name=q]", "git commit")
	b.follow("#filter button")
	b.sees("#matches", "Turn 41 bash arguments")
	b.sees("#matches", hostile)
	b.sees("#search-end", "Searched 27 sessions")
	b.lacks("main", "No session matches")
	b.lacks("#made", "")
	b.follow(".matches a")
	b.sees("#turn-41.target", "Git Commit")
	b.waitsFor(`String([...CSS.highlights.get("found")]) === "Git Commit"`)

	b.fill("#find input", "A.GO")
	b.do(chromedp.KeyEvent("\r"))
	b.sees("h2", "40 found")
	b.fill("[name=q]", "ls")
	b.follow(".filter button")
	b.follow(".filter a")
	b.follow("#search-end [rel=next]")
	b.sees("#search-end", "Searched 27 sessions")
	b.waitsFor(`document.querySelectorAll("#matches section").length === 2`)
}

func firstMatchesShowBeforeTheSearchEnds(u visitor) {
	u.write("chats/a.jsonl", chat("First", "git commit"))
	u.write("chats/b.jsonl", chat("Second", "git commit"))
	s := u.site("chats")
	page, header := s.fetch(http.StatusOK, "GET /?q=commit", "")
	parts, goOn := strings.SplitAfterN(page, "<!--more-->", 3), make(chan struct{})
	waiting, _ := s.fetch(http.StatusOK, "GET /diff", "")
	// This server sends what the real one has sent, but holds back all that follows the first session's matches.
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", header.Get("Content-Type"))
		if r.URL.Path == "/diff" {
			_, _ = io.WriteString(w, waiting)
			return
		}
		_, _ = io.WriteString(w, parts[0]+parts[1])
		_ = http.NewResponseController(w).Flush()
		select {
		case <-goOn:
			_, _ = io.WriteString(w, parts[2])
		case <-r.Context().Done():
		}
	}))
	u.Cleanup(slow.Close)
	b := u.open(&site{URL: slow.URL, Token: "any"}, "/diff")
	b.follow(`nav a[href="/"]`)
	b.waitsFor(`document.querySelectorAll("#matches section").length === 1`)
	close(goOn)
	b.sees("#search-end", "Searched 2 sessions")
	b.waitsFor(`document.querySelectorAll("#matches section").length === 2`)
}

// fitsTheScreen expects that nothing is cut off at the side, and that no two labels of a chart overlap.
func (b *browser) fitsTheScreen() {
	b.Helper()
	faults := evaluate[string](b, `(() => {
		const shown = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.getBoundingClientRect().width > 0);
		const cut = shown("td, .findings p, .plot text").filter((e) => e.getBoundingClientRect().right > document.documentElement.clientWidth);
		const labels = shown(".plot g text");
		const overlapping = labels.filter((e, i) => i > 0 && e.getBoundingClientRect().left < labels[i - 1].getBoundingClientRect().right);
		return [...cut, ...overlapping].map((e) => e.textContent).join("; ");
	})()`)
	if faults != "" || b.holds("document.documentElement.scrollWidth > document.documentElement.clientWidth") {
		b.Errorf("%s is too wide, or these are cut off or overlap: %s", evaluate[string](b, "location.href"), faults)
	}
}

func phoneShowsWholeReports(u visitor) {
	const sweep = "budget.tokens=100,200,400,800,1600,3200,6400,12800,25600,51200,102400,204800"
	sessions := fixture("sessions")
	b := u.open(u.site(sessions), "/backtests")
	b.do(chromedp.EmulateViewport(360, 740))
	b.fill("[name=policy]", u.readFixture("policies/careful.yaml"))
	b.follow(runButton)
	b.fitsTheScreen()
	b.fill("[name=sweep]", sweep)
	b.follow(runButton)
	b.fitsTheScreen()
	for _, page := range []string{`nav a[href="/"]`, ".goal > a"} {
		b.follow(page)
		b.fitsTheScreen()
	}

	u.run(0, "replay", sessions, "--sweep", sweep, "--html", "sweep.html")
	u.run(0, "compare", sessions, sessions, "--a-label", "trial=1", "--b-label", "trial=2", "--html", "compare.html")
	files := httptest.NewServer(http.FileServer(http.Dir(u.dir)))
	u.Cleanup(files.Close)
	b = newTab(u.chromium, u.T, files.URL)
	b.do(chromedp.EmulateViewport(360, 740))
	for _, file := range []string{"/sweep.html", "/compare.html"} {
		b.do(chromedp.Navigate(files.URL + file))
		b.sees(".report td", "")
		b.fitsTheScreen()
	}
}
