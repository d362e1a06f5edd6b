//go:build unix

package main_test

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

type chatMessage struct {
	Role    string  `json:"role"`
	Content *string `json:"content"`
	Calls   []struct {
		ID       string `json:"id"`
		Type     string `json:"type"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls,omitempty"`
}

// conversationKey goes by what the user and the agent said, and by the calls.
func conversationKey(messages []chatMessage) string {
	var key strings.Builder
	for _, m := range messages {
		if m.Content != nil && (m.Role == "user" || m.Role == "assistant") {
			key.WriteString(*m.Content)
		}
		for _, call := range m.Calls {
			key.WriteString(call.Function.Name + call.Function.Arguments)
		}
	}
	return key.String()
}

// airline is a scripted server that answers from tau-bench's file. Its model named altered cancels another reservation.
type airline struct {
	url, file, tools string
	// cancels are the steps that it alters, as task/trial/turn.
	cancels []string
	asked   atomic.Int32
}

func serveAirline(u *user) *airline {
	a := &airline{file: shared(u.T, "corpus", "openai-chat", "tau-bench", "gpt-4o-airline.json")}
	var runs []struct {
		Task  int           `json:"task_id"`
		Trial int           `json:"trial"`
		Traj  []chatMessage `json:"traj"`
	}
	check(json.Unmarshal(must(os.ReadFile(a.file)), &runs))
	replies, tools := map[string]chatMessage{}, map[string]bool{}
	for _, run := range runs {
		turn := 0
		for i, m := range run.Traj {
			if m.Role == "assistant" {
				turn, replies[conversationKey(run.Traj[:i])] = turn+1, m
			}
			for _, call := range m.Calls {
				if tools[`{"type":"function","function":{"name":"`+call.Function.Name+`"}}`] = true; call.Function.Name == "cancel_reservation" {
					a.cancels = append(a.cancels, fmt.Sprint(run.Task, "/", run.Trial, "/", turn))
				}
			}
		}
	}
	u.write("tools.json", "["+strings.Join(slices.Collect(maps.Keys(tools)), ",")+"]")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.asked.Add(1)
		var request struct {
			Model    string        `json:"model"`
			Messages []chatMessage `json:"messages"`
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil { // as when the command gives the request up
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply, found := replies[conversationKey(request.Messages)]
		if !found {
			http.Error(w, "that is no recorded context", http.StatusBadRequest)
			return
		}
		reply.Calls = slices.Clone(reply.Calls)
		for i, call := range reply.Calls {
			if request.Model == "altered" && call.Function.Name == "cancel_reservation" {
				reply.Calls[i].Function.Arguments = `{"reservation_id": "WRONG1"}`
			}
		}
		w.Header().Set("Content-Type", "application/json")
		must(fmt.Fprintf(w, `{"choices":[{"index":0,"finish_reason":"stop","message":%s}]}`, must(json.Marshal(reply))))
	}))
	u.Cleanup(server.Close)
	a.url, a.tools = server.URL, u.path("tools.json")
	return a
}

type modelReport struct {
	Verdict string `json:"verdict"`
	Summary struct {
		Steps        int `json:"steps"`
		Differing    int `json:"steps_differing"`
		Inconclusive int `json:"inconclusive"`
		Unchanged    int `json:"unchanged"`
	} `json:"summary"`
	Sessions []struct {
		Labels   map[string]string `json:"labels"`
		Findings []struct {
			Turn int    `json:"turn"`
			Tool string `json:"tool"`
			Kind string `json:"kind"`
		} `json:"findings"`
	} `json:"sessions"`
}

func TestExactlyTheAlteredStepsAreReported(t *testing.T) {
	u := newUser(t)
	a := serveAirline(u)
	replay := []string{"replay", a.file, "--model", "openai-chat:altered", "--base-url", a.url}
	u.run(2, replay...).complains("tool schemas are missing", "cancel_reservation", "--tools")
	replay = append(replay, "--tools", a.tools)
	u.run(0, append(replay, "--dry-run")...).says("2,454 calls")
	if a.asked.Load() > 0 {
		t.Error("the model was called")
	}
	report := decode[modelReport](u.run(0, append(replay, "--json")...))
	var got []string
	for _, s := range report.Sessions {
		for _, f := range s.Findings {
			got = append(got, strings.TrimSuffix(fmt.Sprint(s.Labels["task"], "/", s.Labels["trial"], "/", f.Turn, f.Tool, f.Kind), "cancel_reservationother_arguments"))
		}
	}
	if sum := report.Summary; !slices.Equal(got, a.cancels) || sum.Steps != 2454 || sum.Differing != len(got) || sum.Inconclusive > 0 {
		t.Errorf("%+v\n got %v\nwant %v", sum, got, a.cancels)
	}

	replay = append(replay, "--label", "outcome=passed") // a difference on one that had failed is no regression
	u.run(1, append(replay, "--check", "--baseline", "openai-chat:same")...).says("Drift in writes, beyond noise", "at reservation_id")
	u.run(0, append(replay, "--check", "--ignore", "cancel_*:reservation_id")...).says("None of", "Noise was not measured")
}

func TestAFreeRunOnTheRecordedModelReachesEveryEnd(t *testing.T) {
	u := newUser(t)
	a := serveAirline(u)
	free := []string{"replay", a.file, "--free", "--base-url", a.url, "--tools", a.tools, "--label", "trial=0"}
	u.run(0, append(free, "--model", "openai-chat:same", "--check")...).
		says("21 of 21 sessions reached the same end", "29 sessions that had failed, where the calls are the same at 29 runs")
	u.run(3, append(free, "--model", "openai-chat:altered", "--save", "runs.jsonl")...).says("a call with no recorded result", "WRONG1")
	u.run(0, "replay", "runs.jsonl").says("50 sessions replayed exactly")
}

func TestAnInterruptedReplayDoesNotPayTwice(t *testing.T) {
	u := newUser(t)
	var stalls atomic.Bool
	stalls.Store(true)
	server := modelserver.Start(t, func(r modelserver.Request) modelserver.Answer {
		return modelserver.Answer{Reply: say("No."), Stall: r.N == 8 && stalls.Load()}
	})
	replay := []string{"replay", fixture("sessions"), "--label", "task=refund", "--model", "anthropic:scripted", "--base-url", server.URL, "--concurrency", "1", "--json"}
	first := u.command(replay...)
	check(first.Start())
	until(t, "the eighth request", func() bool { return len(server.Requests()) == 8 })
	check(first.Process.Kill())
	_ = first.Wait() // it was killed
	stalls.Store(false)
	steps := decode[modelReport](u.run(0, replay...)).Summary.Steps
	if asked := len(server.Requests()); asked != steps+1 {
		t.Errorf("%d steps took %d requests", steps, asked)
	}
	u.run(0, append(replay, "--max-calls", "2")...).complains("2 answers kept")
	u.run(0, replay...)
	if asked := len(server.Requests()); asked != 2*steps+1 {
		t.Errorf("a finished replay is asked anew, but two of %d steps took %d requests", steps, asked)
	}
}

func TestThresholdsAndReportsForABuildServer(t *testing.T) {
	u := newUser(t)
	backtest := []string{"replay", fixture("sessions"), "--policy", fixture("policies/careful.yaml")}
	failures := func(code int, flags ...string) int {
		u.run(code, slices.Concat(backtest, flags, []string{"--junit", "report.xml", "--markdown", "report.md"})...).says("First findings")
		var report struct {
			Failures []struct{} `xml:"testsuite>testcase>failure"`
		}
		check(xml.Unmarshal([]byte(u.read("report.xml")), &report))
		return len(report.Failures)
	}
	got := []int{failures(1, "--check"), failures(0, "--max-changed", "11"), failures(1, "--max-changed", "30%"), failures(0, "--max-changed-passed", "3"), failures(1, "--max-changed-passed", "2")}
	if markdown := u.read("report.md"); !slices.Equal(got, []int{12, 0, 12, 0, 12}) || !strings.Contains(markdown, "11 of 36 sessions changed") {
		t.Errorf("failures: %v\n%s", got, markdown)
	}
	u.run(0, "import", backtest[1])
	for complaint, flags := range map[string][]string{
		"a log or a transcript": {"--junit", "agentlog.db"}, "needs --model": {"--free"}, "5%": {"--max-changed", "some"},
		"need --free": {"--model", "openai:m", "--without", "drift.repeat"}, "above zero": {"--model", "openai:m", "--max-calls", "0"},
		"prices are missing": {"--model", "openai:m", "--max-cost", "1"}, "want a file": {"--model", "openai:m", "--prompt", "Be brief."},
		"JSON array of tools": {"--model", "openai:m", "--tools", "report.md"}, "not the path": {"--model", "openai:m", "--ignore", "$.a[0]"},
	} {
		if flags[0] == "--model" {
			flags = append(flags, "--base-url", modelserver.Start(t, modelserver.Replies()).URL)
		}
		u.run(2, slices.Concat(backtest, flags)...).complains(complaint)
	}
}

func TestAnswersOutliveAnotherReplayButNotAStepThatAlwaysFails(t *testing.T) {
	u := newUser(t)
	server := modelserver.Start(t, func(r modelserver.Request) modelserver.Answer {
		return modelserver.Answer{Reply: say("No."), Status: map[int]int{3: http.StatusBadRequest}[r.Turn]}
	})
	replay := func(task string, flags ...string) outcome {
		return u.run(0, append([]string{"replay", fixture("sessions"), "--label", "task=" + task, "--model", "anthropic:scripted", "--base-url", server.URL}, flags...)...)
	}
	replay("refund", "--max-calls", "2", "--concurrency", "1")
	replay("cancel")
	replay("refund").says("2 answers from before")
	if again := replay("refund").stdout; strings.Contains(again, "from before") {
		t.Errorf("a replay that had come to its end is reused:\n%s", again)
	}
}

func TestABaselineOnTheCandidatesServerGetsThatServersKey(t *testing.T) {
	u := newUser(t)
	server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer { return modelserver.Answer{Reply: say("No.")} })
	u.env = append(u.env, "GATEWAY=key-of-the-gateway", "OPENAI_API_KEY=key-of-the-provider")
	u.write("agent.yaml", "model: openai-chat:new\nkey_env: GATEWAY\nbase_url: "+server.URL)
	u.run(0, "replay", fixture("sessions/refund-1.jsonl"), "--agent", "agent.yaml", "--baseline", "openai:old", "--baseline-url", server.URL).says("the tool refund is gone")
	for _, request := range server.Requests() {
		if key := request.Header.Get("Authorization"); key != "Bearer key-of-the-gateway" {
			t.Errorf("%s got %s", request.Path, key)
		}
	}
}
