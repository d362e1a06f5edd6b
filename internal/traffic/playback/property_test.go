package playback_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/internal/traffic/playback"
	"github.com/agentlog/agentlog/replay/source"
)

// agent is one conversation of a program. What it does comes from its plan, which is the same in every run. Its folder,
// ids, times and timings come from the run.
type agent struct {
	plan, run *rand.Rand
	api       traffic.API
	// name is in every result, so conversations differ after their first turn, even if they open alike.
	name, goal, folder, receipt string
	// history has the messages of each turn that has not been edited away.
	history       [][]string
	turn, turns   int
	failuresAhead int
}

func newAgents(seed uint64, run *rand.Rand) (agents []*agent) {
	for i := range uint64(5) {
		plan := rand.New(rand.NewPCG(seed, i))
		agents = append(agents, &agent{
			plan: plan, run: run, api: []traffic.API{traffic.Messages, traffic.Chat, traffic.Responses}[plan.IntN(3)],
			name: fmt.Sprint("shop", i), goal: fmt.Sprintf("Refund the orders of 2026-01-0%d, up to $50.", 1+plan.IntN(2)),
			folder: fmt.Sprintf("/tmp/tmp%08x", run.Uint32()), turns: 2 + plan.IntN(5),
		})
	}
	return agents
}

func (a *agent) request(now time.Time) traffic.Request {
	prompt := quote("Today is " + now.Format(time.DateOnly) + ". Work in " + a.folder + ".")
	messages := `{"role":"user","content":` + quote(a.goal) + `}`
	for _, message := range slices.Concat(a.history...) {
		messages += "," + message
	}
	body := map[traffic.API]string{
		traffic.Messages:  `{"model":"m","system":` + prompt + `,"messages":[` + messages + `]}`,
		traffic.Responses: `{"model":"m","instructions":` + prompt + `,"input":[` + messages + `]}`,
		traffic.Chat:      `{"model":"m","messages":[{"role":"system","content":` + prompt + `},` + messages + `]}`,
	}[a.api]
	return traffic.Request{API: a.api, Body: []byte(body), At: eventlog.At(now)}
}

// arguments are what the model must pass next. They depend on all that it was shown, so a wrong recording has others.
func (a *agent) arguments() string {
	seen := a.goal
	if a.turn > 0 {
		seen = fmt.Sprint(a.name, " ", a.turn, " ", a.receipt)
	}
	return `{"path":"` + a.folder + `/out.txt","seen":"` + seen + `"}`
}

// calls returns two calls, as the API has them in a reply and in the next request.
func (a *agent) calls(id string) string {
	form := map[traffic.API]string{
		traffic.Messages:  `{"type":"tool_use","id":"%s","name":"refund","input":` + a.arguments() + `}`,
		traffic.Responses: `{"type":"function_call","call_id":"%s","name":"refund","arguments":` + quote(a.arguments()) + `}`,
		traffic.Chat:      `{"type":"function","id":"%s","function":{"name":"refund","arguments":` + quote(a.arguments()) + `}}`,
	}[a.api]
	return fmt.Sprintf(form+","+form, id+"a", id+"b")
}

func (a *agent) reply(id string) string {
	return fmt.Sprintf(map[traffic.API]string{
		traffic.Messages:  `{"id":%q,"type":"message","role":"assistant","stop_reason":"tool_use","content":[%s]}`,
		traffic.Responses: `{"id":%q,"object":"response","status":"completed","output":[%s]}`,
		traffic.Chat:      `{"id":%q,"choices":[{"finish_reason":"tool_calls","message":{"role":"assistant","tool_calls":[%s]}}]}`,
	}[a.api], id, a.calls(id))
}

// advance answers the calls of a reply, in any order, and sometimes edits the history.
func (a *agent) advance(id string) {
	calls := a.calls(id)
	a.receipt = fmt.Sprintf("%08x-0000-4000-8000-%012x", a.run.Uint32(), a.run.Uint32())
	form := map[traffic.API]string{
		traffic.Messages:  `{"type":"tool_result","tool_use_id":%q,"content":%q}`,
		traffic.Responses: `{"type":"function_call_output","call_id":%q,"output":%q}`,
		traffic.Chat:      `{"role":"tool","tool_call_id":%q,"content":%q}`,
	}[a.api]
	results := []string{
		fmt.Sprintf(form, id+"a", fmt.Sprintf("%s step %d: paid $%d, receipt %s", a.name, a.turn, 1+a.plan.IntN(49), a.receipt)),
		fmt.Sprintf(form, id+"b", fmt.Sprintf("wrote %s/out.txt, took %dms", a.folder, a.run.IntN(20))),
	}
	if a.run.IntN(2) == 0 {
		slices.Reverse(results)
	}
	turn := map[traffic.API][]string{
		traffic.Messages:  {`{"role":"assistant","content":[` + calls + `]}`, `{"role":"user","content":[` + strings.Join(results, ",") + `]}`},
		traffic.Responses: append([]string{calls}, results...),
		traffic.Chat:      append([]string{`{"role":"assistant","tool_calls":[` + calls + `]}`}, results...),
	}[a.api]
	if a.plan.IntN(4) == 0 {
		a.history = a.history[min(1, len(a.history)):]
	}
	a.history, a.failuresAhead = append(a.history, turn), max(a.plan.IntN(5)-2, 0)
	a.turn++
}

// interleave runs a seed's program. ask returns the id of the reply, or nothing after a failure.
func interleave(seed, run uint64, now time.Time, ask func(*agent, traffic.Request) string) {
	random := rand.New(rand.NewPCG(seed, 100+run))
	for agents := newAgents(seed, random); len(agents) > 0; {
		a := agents[random.IntN(len(agents))]
		now = now.Add(time.Second)
		if id := ask(a, a.request(now)); id != "" {
			a.advance(id)
		} else {
			a.failuresAhead--
		}
		agents = slices.DeleteFunc(agents, func(a *agent) bool { return a.turn == a.turns })
	}
}

func recordRun(t *testing.T, log eventlog.Log, seed, run uint64) {
	j, replies := journal.New(log, journal.Config{}), 0
	interleave(seed, run, recordedAt.AddDate(0, 0, int(run)), func(a *agent, request traffic.Request) (id string) {
		response := traffic.Response{Status: 529, Body: []byte(`{"error":{"message":"Overloaded"}}`), At: request.At}
		if replies++; a.failuresAhead == 0 {
			id = fmt.Sprint("r", run, "n", replies)
			response.Status, response.Body = 200, []byte(a.reply(id))
		}
		if err := must(j.Begin(t.Context(), request)).Finish(t.Context(), response); err != nil {
			t.Fatal(err)
		}
		return id
	})
	if err := j.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func sameJSON(a, b []byte) bool {
	spelling := func(text []byte) string {
		var value any
		_ = json.Unmarshal(text, &value)
		return string(must(json.Marshal(value)))
	}
	return spelling(a) == spelling(b)
}

func TestAnotherInterleavingNeverMismatchesAndAChangedValueAlwaysMisses(t *testing.T) {
	seeds := uint64(20)
	if testing.Short() {
		seeds = 3
	}
	for seed := range seeds {
		log, p := logtest.Memory(), must(playback.New(playback.Config{}))
		recordRun(t, log, seed, 0)
		recordRun(t, log, seed, 1)
		if _, notes, err := p.Load(t.Context(), source.FromLog(log, "log")); err != nil || len(notes.Broken) > 0 {
			t.Fatal(seed, notes, err)
		}
		changes := [][2]string{{"orders of 2026-01", "orders of 2026-02"}, {"up to $50", "up to $500"}, {"paid $", "paid $10"}, {"/out.txt, took", "/old.txt, took"}}
		interleave(seed, 2, playedAt, func(a *agent, request traffic.Request) string {
			changed, change := request, changes[a.run.IntN(min(2+2*a.turn, len(changes)))]
			changed.Body = []byte(strings.Replace(string(request.Body), change[0], change[1], 1))
			if _, miss := p.Answer(changed); miss == nil {
				t.Fatalf("seed %d: %q was answered", seed, change[1])
			}
			response, miss := p.Answer(request)
			if miss != nil {
				t.Fatalf("seed %d: %s", seed, strings.Join(miss.Lines(), "\n"))
			}
			var reply struct{ ID string }
			_ = json.Unmarshal(response.Body, &reply)
			if failed := response.Status == 529; failed != (a.failuresAhead > 0) || !failed && !sameJSON(response.Body, []byte(a.reply(reply.ID))) {
				t.Fatalf("seed %d: %s\ngot %d %s\nwant %d failures and %s", seed, request.Body, response.Status, response.Body, a.failuresAhead, a.arguments())
			}
			return reply.ID
		})
		if report := p.Report(); len(report.Unplayed) > 0 || report.OtherSessions == 0 {
			t.Errorf("seed %d: the newest run alone should be used up: %+v, and %d other sessions", seed, report.Unplayed, report.OtherSessions)
		}
	}
}
