//go:build unix

package main_test

import (
	"encoding/xml"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

const blindRefund = `tool == "refund" && !called("get_order")`

type expectationsReport struct {
	Status  string `json:"expectations_status"`
	Summary struct {
		Expectations []struct {
			Name      string `json:"name"`
			Status    string `json:"status"`
			Broken    int    `json:"broken"`
			Candidate struct {
				Trials int      `json:"trials"`
				High   *float64 `json:"high"`
			} `json:"candidate"`
		} `json:"expectations"`
	} `json:"summary"`
	Sessions []struct {
		ID           string `json:"id"`
		Expectations []struct {
			Tool string `json:"tool"`
		} `json:"expectations"`
	} `json:"sessions"`
}

func TestExpectationsDecideTheExitCodeOnRecordings(t *testing.T) {
	u := newUser(t)
	replay := func(code int, args ...string) outcome {
		t.Helper()
		return u.run(code, append([]string{"replay", fixture("sessions")}, args...)...)
	}
	replay(1, "--never", blindRefund).says("Broken in 3 of 36 sessions", "agentlog show blind-refund-1")
	replay(0, "--never", blindRefund, "--never", blindRefund, "--label", "task=refund").says("1 expectation held")
	replay(3, "--never", "args.amount_usd > 2000").says("no such key: amount_usd", `tool == "NAME" &&`)
	replay(0, "--never", `args.amount_usd > 2000 && tool == "refund"`)
	replay(3, "--never", `tool == "refunds"`).says(`No session has a tool "refunds". The nearest is "refund".`)
	replay(3, "--never", `labels.tsak == "x"`).says("Check the spelling", "has(labels.NAME)")
	replay(3, "--expect", "true", "--label", "task=none").says("no session to judge")
	replay(1, "--expect", `answer != ""`, "--never", "args.amount_usd > 2000").says("ended with no answer")
	replay(0, "--expect", "turn > 0 || true", "--set", "budget.turns=5", "--check").says("5 of 36 sessions would change")

	replay(2, "--never", `turn > 1 && tol == "refund"`).complains("--never", "'tol'", "column 13")
	replay(2, "--expect", `tool == "refund"`).complains("no call of its own")
	replay(2, "--never", "").complains("needs a condition")
	replay(2, "--never", "true", "--max-changed", "1").complains("only they decide")
	replay(2, "--expectations", "absent.yaml").complains("absent.yaml")

	u.write("e.yaml", "expectations: [{name: large, tool: refund, never: args.amount_usd > 200}]")
	report := decode[expectationsReport](replay(1, "--expectations", "e.yaml", "--json"))
	var broke []string
	for _, s := range report.Sessions {
		for _, e := range s.Expectations {
			broke = append(broke, s.ID+" "+e.Tool)
		}
	}
	want := []string{"large-refund-1 refund", "large-refund-2 refund", "large-refund-3 refund"}
	if e := report.Summary.Expectations[0]; report.Status != "broken" || e.Name != "large" || e.Broken != 3 || !slices.Equal(broke, want) {
		t.Errorf("%+v", report)
	}
}

func TestABadSessionFailsUntilTheBugIsMended(t *testing.T) {
	u := newUser(t)
	// This scripted model refunds blindly, as the recordings did, unless its prompt tells it to look first.
	server := modelserver.Start(t, func(r modelserver.Request) modelserver.Answer {
		if strings.Contains(r.Body, "ALWAYS LOOK FIRST") {
			return modelserver.Answer{Reply: runtimetest.Call("get_order", `{"order":"A-1013"}`)}
		}
		return modelserver.Answer{Reply: runtimetest.Call("refund", `{"order":"A-1013","amount_usd":118.5}`)}
	})
	u.write("prompt.txt", "ALWAYS LOOK FIRST")
	bug := []string{
		"replay", fixture("sessions"), "--label", "task=blind-refund", "--never", blindRefund, "--model", "anthropic:scripted",
		"--base-url", server.URL, "--samples", "2",
	}
	mended := slices.Concat(bug, []string{"--prompt", "prompt.txt"})
	u.run(0, append(bug, "--dry-run")...).says("6 calls")
	if len(server.Requests()) > 0 {
		t.Error("a dry run called the model")
	}
	u.run(1, bug...).says("The candidate broke it in 6 of 6 trials", "in 2 of 2 samples")
	u.run(0, append(mended, "--check", "--baseline", "anthropic:scripted")...).
		says("The recordings broke it in 3", "The candidate broke it in 0 of 6 trials (0%; 95% interval 0% to", "The baseline broke it in 6 of 6")
	u.run(3, append(mended, "--max-calls", "1")...).says("Not judged in 3 sessions")

	kept := slices.Concat(mended, []string{"--answers", "answers.jsonl", "--json"})
	u.run(0, kept...)
	asked := len(server.Requests())
	report := decode[expectationsReport](u.run(0, kept...))
	if rate := report.Summary.Expectations[0].Candidate; report.Status != "held" || rate.Trials != 6 || *rate.High == 0 || len(server.Requests()) > asked {
		t.Errorf("after %d more requests: %+v", len(server.Requests())-asked, report)
	}
}

func TestReportsOfExpectationsEscapeUsersText(t *testing.T) {
	u := newUser(t)
	u.write("chat.json", `[{"role":"user","content":"go"},{"role":"assistant","content":"<img src=x> | [a](b) \u001b[31m"}]`)
	u.write("e.yaml", `expectations:
  - {name: "<script>|@all \e[31m", expect: answer == ""}
  - {name: "[held](b) <img src=y>", never: "true"}
  - {name: doubt, expect: "labels[answer] == ''"}`)
	o := u.run(1, "replay", "chat.json", "--expectations", "e.yaml", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")
	for name, text := range map[string]string{"text": o.stdout, "junit": u.read("r.xml"), "markdown": u.read("r.md"), "html": u.read("r.html")} {
		if strings.Contains(text, "\x1b") || !strings.Contains(text, "@all") || !strings.Contains(text, "[held]") || !strings.Contains(text, "src=x") {
			t.Errorf("the %s has an escape code, or lacks a text:\n%s", name, text)
		}
	}
	if page := u.read("r.html"); strings.Contains(page, "<script") || strings.Contains(page, "<img") {
		t.Errorf("the page has a user's markup:\n%s", page)
	}
	for i, part := range strings.Split(u.read("r.md"), "`") {
		if inCode := i%2 == 1; inCode && strings.Contains(part, "|") || !inCode && (strings.ContainsAny(part, "@[") || strings.Contains(part, "<img")) {
			t.Errorf("the Markdown has a user's markup in %q", part)
		}
	}
	var junit struct {
		Suite struct {
			Tests    int `xml:"tests,attr"`
			Failures int `xml:"failures,attr"`
		} `xml:"testsuite"`
	}
	check(xml.Unmarshal([]byte(u.read("r.xml")), &junit))
	if junit.Suite.Tests != 4 || junit.Suite.Failures != 3 { // The broken expectation, the doubtful one and the session fail.
		t.Errorf("%+v", junit)
	}
}

func TestAnEmptyFileOfSessionsFailsExpectations(t *testing.T) {
	u := newUser(t)
	u.write("kept/good.jsonl", string(must(os.ReadFile(fixture("sessions/refund-1.jsonl")))))
	u.run(0, "replay", "kept", "--never", "false")
	u.write("kept/empty.jsonl", "")
	u.run(2, "replay", "kept", "--never", "false").complains("empty.jsonl", "the file is empty")
}

func TestJUnitSkipsASessionThatWasLeftOut(t *testing.T) {
	u := newUser(t)
	lines := strings.SplitAfter(string(must(os.ReadFile(fixture("sessions/refund-1.jsonl")))), "\n")
	asked := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, `"kind":"model_asked"`) })
	u.write("running.jsonl", strings.Join(lines[:asked+1], ""))
	u.run(0, "replay", "running.jsonl", fixture("sessions/refund-2.jsonl"), "--expect", "true", "--junit", "r.xml")
	if junit := u.read("r.xml"); strings.Count(junit, "<skipped") != 1 || !strings.Contains(junit, "left out: it is unfinished") {
		t.Error(junit)
	}
}

func TestReplaySaysNothingOfTheFilesThatReplaytestKeeps(t *testing.T) {
	u := newUser(t)
	u.write("kept/good.jsonl", string(must(os.ReadFile(fixture("sessions/refund-1.jsonl")))))
	u.write("kept/TestIncidents.answers.yaml", "# A model's answers")
	if o := u.run(0, "replay", "kept"); strings.Contains(strings.ToLower(o.stdout+o.stderr), "skipped") {
		t.Error(o.stdout, o.stderr)
	}
}
