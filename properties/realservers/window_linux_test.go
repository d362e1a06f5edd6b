package realservers

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

const (
	smallWindow = 512
	goal        = "Remember that the password is walnut."
)

// shipped is an agent under the shipped policy, which takes an unknown model's window to be 200,000 tokens.
func shipped(model runtime.Model) runtime.Agent {
	return runtime.Agent{Model: model, Policy: policy.MustParse(policy.Shipped())}
}

// digits is a text of so many of the model's tokens, which the runtime takes for about a third as many.
func digits(tokens int) string { return strings.Repeat("7391", tokens/4) }

// answered is a turn's request, and how many tokens of it the server says that it read.
type answered struct {
	request runtime.Request
	input   int64
}

// turns returns the requests whose replies entered the history.
func (s *session) turns() (turns []answered) {
	var latest *eventlog.ModelReplied
	events := eventlog.Events(s.log.Read(context.Background(), "s", 0))
	for event, err := range events {
		check(err)
		switch body := event.Body.(type) {
		case *eventlog.ModelReplied:
			latest = body
		case *eventlog.ReplyCommitted:
			turns = append(turns, answered{must(projector.RequestAt("s", events, len(turns)+1)), latest.Usage.Input})
		}
	}
	return turns
}

// wantAllRead requires that each turn's request had the goal, and as many tokens as a server with room for it counts.
func (s *session) wantAllRead(roomy runtime.Model) {
	s.t.Helper()
	for i, turn := range s.turns() {
		if !strings.Contains(turn.request.Messages[0].Content.Text(), goal) {
			s.t.Errorf("turn %d lacks the goal: %+v", i+1, turn.request.Messages)
		}
		if whole := ask(s.t, roomy, turn.request).Usage.Input; turn.input != whole {
			s.t.Errorf("turn %d was answered from %d of its %d tokens", i+1, turn.input, whole)
		}
	}
}

// wantAnswer requires that the model had the last word, even if its limit on output cut that short.
func wantAnswer(t *testing.T, result runtime.Result) {
	t.Helper()
	if result.StopReason != eventlog.StopFinalAnswer && result.StopReason != eventlog.StopTruncated {
		t.Fatalf("got %+v, want an answer", result)
	}
}

func TestTheServersWindowIsRecordedAndKeptWithASummary(t *testing.T) {
	eachServer(t, config{window: smallWindow, oneWord: true}, func(t *testing.T, s *server) {
		eachAPI(t, func(t *testing.T, a api) {
			run := newSession(t, shipped(s.model(a, 32)))
			for _, message := range []string{goal, filler(120), filler(121), filler(122)} {
				wantAnswer(t, run.send(message))
			}
			if failed := recorded[*eventlog.ModelFailed](t, run.log); len(failed) > 0 {
				t.Errorf("a request failed, although the window was known: %+v", failed[0])
			}
			replies, compactions := recorded[*eventlog.ModelReplied](t, run.log), recorded[*eventlog.Compacted](t, run.log)
			if replies[0].Window != smallWindow || len(compactions) == 0 {
				t.Fatalf("got the window %d and %d compactions", replies[0].Window, len(compactions))
			}
			summary := compactions[len(compactions)-1].Summary.Text()
			isSummary := func(r *eventlog.ModelReplied) bool {
				return strings.Contains(summary, strings.TrimSpace(r.Content.Text()))
			}
			if summary == "" || len(replies) != 4+len(compactions) || !slices.ContainsFunc(replies[1:], isSummary) {
				t.Fatalf("the model did not write the summary of %+v", compactions[len(compactions)-1])
			}
			last := run.turns()[3].request.Messages
			for _, want := range []string{goal, summary} {
				if !slices.ContainsFunc(last, func(m eventlog.Message) bool { return strings.Contains(m.Content.Text(), want) }) {
					t.Errorf("the last request lacks %q", want)
				}
			}
		})
	})
}

// The estimate lets the last request through. llama.cpp refuses it, and Ollama answers it without the goal.
func TestAnOverflowLeadsToACompaction(t *testing.T) {
	eachServer(t, config{window: smallWindow}, func(t *testing.T, s *server) {
		roomy := s
		if s.program == ollamaProgram {
			roomy = startOllama(t, config{window: 2 * smallWindow})
		}
		eachAPI(t, func(t *testing.T, a api) {
			agent := shipped(s.model(a, 8))
			agent.Policy = policy.MustParse("default: ask\ncontext: {strategy: drop}")
			run := newSession(t, agent)
			for _, message := range []string{goal, filler(230), digits(300)} {
				wantAnswer(t, run.send(message))
			}
			failed := recorded[*eventlog.ModelFailed](t, run.log)
			if len(failed) == 0 || failed[0].Fault != eventlog.FaultTooLong || failed[0].Window != smallWindow {
				t.Errorf("want an overflow that tells the window, got %+v", failed)
			}
			run.wantAllRead(roomy.model(a, 1))
		})
	})
}

func TestAGoalThatCannotFitStopsTheRunAndNamesTheSetting(t *testing.T) {
	eachServer(t, config{window: 256}, func(t *testing.T, s *server) {
		setting := map[string]string{llamaProgram: "-c for llama.cpp", ollamaProgram: "OLLAMA_CONTEXT_LENGTH"}[s.program]
		eachAPI(t, func(t *testing.T, a api) {
			p := newProject(t)
			p.write("agent.yaml", "max_tokens: 8\ntools: []")
			stdout, stderr := p.run([]int{1}, "run", "--agent", "agent.yaml", "--model", fmt.Sprint(a, ":", modelName), "--base-url", s.url, goal+filler(300))
			if said := strings.Join(strings.Fields(stdout+stderr), " "); !strings.Contains(said, setting) || !strings.Contains(said, "256") {
				t.Errorf("it names no window or setting:\n%s%s", stdout, stderr)
			}
			p.run([]int{0}, "replay", "--check")
		})
	})
}

func TestAReplyThatRunsIntoTheEndOfTheWindowIsAnOverflow(t *testing.T) {
	eachServer(t, config{window: 256}, func(t *testing.T, s *server) {
		eachAPI(t, func(t *testing.T, a api) {
			const roomLeft = 3
			rest := ask(t, s.model(a, 1), asking("red\n"+counting)).Usage.Input
			run := newSession(t, runtime.Agent{Model: s.model(a, 16), Policy: policy.MustParse("default: ask")})
			if result := run.send("red" + filler(256-roomLeft-int(rest)) + "\n" + counting); result.StopReason != eventlog.StopContextTooLong {
				t.Errorf("got %+v", result)
			}
			if failed := recorded[*eventlog.ModelFailed](t, run.log); len(failed) != 1 || failed[0].Usage == nil || failed[0].Usage.Input != 256-roomLeft {
				t.Errorf("want one request that fits, got %+v", failed)
			}
		})
	})
}

func TestAModelWhoseTemplateHasNoToolsIsRefused(t *testing.T) {
	eachServer(t, config{window: smallWindow, ownTemplate: true}, func(t *testing.T, s *server) {
		eachAPI(t, func(t *testing.T, a api) {
			agent := shipped(s.model(a, 8))
			wantAnswer(t, newSession(t, agent).send(painting.task))
			agent.Tools = []runtime.Tool{paintTool(painting.result)}
			if result := newSession(t, agent).send(painting.task); result.StopReason != eventlog.StopModelError || !strings.Contains(result.Detail, "not support tools") {
				t.Errorf("got %+v", result)
			}
		})
	})
}
