package web_test

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/web"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type rig struct {
	*testing.T
	log  eventlog.Log
	site http.Handler
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	log := must(eventlog.Open(filepath.Join(t.TempDir(), "log.db")))
	t.Cleanup(func() { must(0, log.Close()) })
	anyone := func(*http.Request) (control.Grant, error) { return control.Grant{Access: control.Steer}, nil }
	return &rig{t, log, must(web.New(web.Config{Log: log, API: must(control.New(control.Config{Log: log, Authorize: anyone}))}))}
}

// run has a scripted agent work on a message in session s.
func (r *rig) run(agent runtime.Agent, rules string) {
	agent.Name, agent.Policy = "clerk", policy.MustParse(rules)
	rt := must(runtime.Open(r.Context(), r.log, agent))
	defer rt.Close()
	must(rt.Send(r.Context(), "s", "Go."))
}

var markup = regexp.MustCompile(`(?s)<head>.*</head>|<[^>]*>`)

// shows expects texts on a page in this order, and none of those that begin with !. It returns the page's source.
func (r *rig) shows(path string, texts ...string) string {
	r.Helper()
	response := httptest.NewRecorder()
	r.site.ServeHTTP(response, httptest.NewRequestWithContext(r.Context(), http.MethodGet, "http://localhost"+path, nil))
	all := strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(response.Body.String(), " "))), " ")
	rest := all
	for _, text := range texts {
		var found bool
		if absent, negated := strings.CutPrefix(text, "!"); negated {
			found = !strings.Contains(all, absent)
		} else {
			_, rest, found = strings.Cut(rest, text)
		}
		if !found || response.Code != http.StatusOK {
			r.Fatalf("%s: %d, and not as %q has it:\n%.4000s", path, response.Code, text, all)
		}
	}
	return response.Body.String()
}

func tool(name, result string, err error) runtime.Tool {
	return runtime.Func(name, "", func(context.Context, runtime.Call, struct{}) (string, error) { return result, err })
}

func TestCandidatesAreToldFromWhatWasCommitted(t *testing.T) {
	r := newRig(t)
	replies := []runtime.Reply{
		script.Together(script.Say("I promise."), script.Call("pay", "{}")),
		script.Together(script.Say("I will try."), script.Call("ask", `{"task":"Find it."}`), script.Call("wipe", "{}"), script.Call("mail", "{}")),
	}
	r.run(runtime.Agent{
		Model: script.ModelFunc(func(context.Context, runtime.Request) (next runtime.Reply, _ error) {
			next, replies = replies[0], replies[1:]
			return next, nil
		}),
		Tools: []runtime.Tool{
			tool("pay", "paid", nil), tool("wipe", "", nil), tool("mail", "", runtime.ErrInDoubt),
			runtime.Child("ask", "", &runtime.Agent{Name: "finder", Model: script.Script(script.Say("Found."))}),
		},
		Hooks: runtime.Hooks{BeforeCommit: func(_ context.Context, _ runtime.Request, reply runtime.Reply) error {
			if strings.Contains(reply.Content.Text(), "promise") {
				return errors.New("make no promise")
			}
			return nil
		}},
	}, "default: allow\nrules: [{name: keep, tool: wipe, then: deny}]")
	r.shows("/sessions/s", "1 call waiting", "Sessions 2", "Children", "Find it.", "Turn 1",
		"rejected I promise. pay not run", "make no promise", "committed I will try.", "ask finder-", "ok", "Found.", "wipe not run", "deny rules.keep", "mail in doubt",
		"mail may or may not have taken effect", "It happened", "!paid")
	r.shows("/sessions/s/turns/1", "matches the digest", "make no promise", "!I promise.")
	r.shows("/waiting", "Waiting 1", "mail may or may not")
}

func TestALongSessionIsPagedAndEachRequestRebuilt(t *testing.T) {
	r := newRig(t)
	r.run(runtime.Agent{
		Tools: []runtime.Tool{tool("read", strings.Repeat("word ", 700)+"the end", nil)},
		Model: script.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
			if request.Purpose != "" {
				return script.Say("So far, so good."), nil
			}
			return script.Together(script.Say(fmt.Sprintf("Step %d.", request.Turn)), script.Call("read", "{}")), nil
		}),
	}, "default: allow\nbudget: {turns: 300}\ncontext: {window: 50000, compact_at: 0.8, strategy: summarize}")
	page := r.shows("/sessions/s", "stopped: budget_turns", "Context tokens sent window", "compactions", "Estimated for 300 turns", "Turns 276–300 of 300", "Step 276.", "Step 300.", "budget.turns", "!Step 275.")
	if marks := strings.Count(page, `<line class="mark"`); marks < 5 {
		t.Errorf("%d compactions are marked", marks)
	}
	page = r.shows("/sessions/s?turn=50", "Turns 26–50 of 300", "for the runtime So far, so good.", "summarize", "show all", "!Step 51.", "!the end")
	r.shows(regexp.MustCompile(`/sessions/s/events/\d+`).FindString(page), "tool_returned", "the end")
	for _, turn := range []int{2, 150, 300} {
		r.shows(fmt.Sprint("/sessions/s/turns/", turn), "matches the digest", fmt.Sprintf("Step %d.", turn-1), fmt.Sprintf("!Step %d.", turn))
	}
}

func TestWhatIsWholeOfADamagedSessionIsShown(t *testing.T) {
	r := newRig(t)
	r.run(runtime.Agent{Model: script.Script(script.Say("Hello."))}, "default: allow")
	r.shows("/sessions/s", "Amend", "Hello.")
	must(eventlog.Append(t.Context(), r.log, "s", must(r.log.Head(t.Context(), "s")), eventlog.Event{Body: &eventlog.Started{}}))
	r.shows("/sessions/s", "out of place", "Hello.", "!Amend")
	r.shows("/", "Left out: 1 that could not be read", "session s is damaged")
}

func TestAnyIDLeadsToItsSession(t *testing.T) {
	r := newRig(t)
	const id = `a/b?c#d%e"<f>&g`
	must(eventlog.Append(t.Context(), r.log, id, eventlog.Head{}, eventlog.Event{Body: &eventlog.Started{Goal: "Odd."}}))
	link := regexp.MustCompile(`href="(/sessions/[^"]+)"`).FindStringSubmatch(r.shows("/", id))
	r.shows(html.UnescapeString(link[1]), "Odd.", id)
}

func TestBacktestsThatAreSentTogetherAllRun(t *testing.T) {
	r := newRig(t)
	r.run(runtime.Agent{Model: script.Script(script.Call("pay", "{}"), script.Say("Paid.")), Tools: []runtime.Tool{tool("pay", "", nil)}}, "default: allow")
	var (
		sent      sync.WaitGroup
		responses [8]httptest.ResponseRecorder
	)
	for i := range responses {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://localhost/backtests", strings.NewReader("policy=default:+deny"))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		sent.Go(func() { r.site.ServeHTTP(&responses[i], request) })
	}
	sent.Wait()
	for i := range responses {
		r.shows(responses[i].Header().Get("Location"), "1 of 1 session would change")
	}
}

func TestASweepGivesNoShareThatIsNotKnown(t *testing.T) {
	r := newRig(t)
	r.imports("priced", "", time.Date(2026, 3, 1, 12, 0, 0, 0, time.Local))
	r.run(runtime.Agent{Model: script.Script(script.Call("pay", "{}"), script.Say("Paid.")), Tools: []runtime.Tool{tool("pay", "", nil)}}, "default: allow")
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://localhost/backtests", strings.NewReader("sweep=budget.cost_usd=100,200"))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response := httptest.NewRecorder()
	r.site.ServeHTTP(response, request)
	r.shows(response.Header().Get("Location"), "100 none found - - 1", "!(0%)")
}

func TestANewLimitIsTriedBeforeItIsSet(t *testing.T) {
	r := newRig(t)
	r.run(runtime.Agent{
		Model: script.Script(script.Call("pay", "{}"), script.Call("pay", "{}"), script.Call("pay", "{}")), Tools: []runtime.Tool{tool("pay", "", nil)},
	}, "default: allow\nbudget: {turns: 2, tool_calls: 2}\ncontext: {window: 50000, strategy: drop}")
	r.shows("/sessions/s/raise?key=budget.turns&value=1", "would stop again")
	r.shows("/sessions/s/raise?key=budget.turns&value=2", "would stop again")
	r.shows("/sessions/s/raise?key=budget.tool_calls&value=2", "would stop again")
	r.shows("/sessions/s/raise?key=context.window&value=40000", "Give more than 50000")
	r.shows("/sessions/s/raise?key=budget.tool_calls&value=9", "still cannot go on", "!would stop again")
}
