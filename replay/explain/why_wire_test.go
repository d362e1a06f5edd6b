package explain_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/explain"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/anthropic"
	"github.com/agentlog/agentlog/runtime/model/openai"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// wire is an API with settings to record under. Why gets the bare model, so the settings can come only from the session.
type wire struct {
	name     string
	recorded func(url string) runtime.Model
	bare     func(url string) runtime.Model
	// sent is in every request that has the recorded settings.
	sent string
}

func claude(options ...anthropic.Option) func(string) runtime.Model {
	return func(url string) runtime.Model {
		return anthropic.New("scripted", append(options, anthropic.BaseURL(url))...)
	}
}

func chat(name string, options ...openai.Option) func(string) runtime.Model {
	return func(url string) runtime.Model { return openai.Chat(name, append(options, openai.BaseURL(url))...) }
}

func responses(options ...openai.Option) func(string) runtime.Model {
	return func(url string) runtime.Model {
		return openai.Responses("scripted", append(options, openai.BaseURL(url))...)
	}
}

var wires = []wire{
	{"Messages, thinking", claude(anthropic.ThinkingBudget(2048)), claude(), `"budget_tokens":2048`},
	{"Messages, forced", claude(anthropic.ToolChoice("other3")), claude(), `"tool_choice":{"type":"tool","name":"other3"}`},
	{"Chat", chat("scripted", openai.Temperature(0.25)), chat("scripted"), `"temperature":0.25`},
	{"Chat, forced", chat("scripted", openai.ToolChoice("other3")), chat("scripted"), `"tool_choice":{`},
	{"Chat, DeepSeek", chat("scripted-deepseek"), chat("scripted-deepseek"), ""},
	{"Chat, Gemini", chat("gemini-3-scripted"), chat("gemini-3-scripted"), ""},
	{"Responses", responses(openai.Temperature(0.25)), responses(), `"temperature":0.25`},
	{"Responses, forced", responses(openai.ToolChoice("other3")), responses(), `"tool_choice":{`},
}

// recordOver records a shop through an adapter and the strict server, which then answers with whatever then returns.
func recordOver(t *testing.T, w wire, s *shop, then func(body string) runtime.Reply) *modelserver.Server {
	var mu sync.Mutex
	var recording func(turn int) runtime.Reply
	server := modelserver.Start(t, func(r modelserver.Request) modelserver.Answer {
		mu.Lock()
		defer mu.Unlock()
		if recording != nil {
			return modelserver.Answer{Reply: recording(r.Turn)}
		}
		return modelserver.Answer{Reply: then(r.Body)}
	})
	s.through = func(reply func(int) runtime.Reply) runtime.Model {
		mu.Lock()
		defer mu.Unlock()
		recording = reply
		return w.recorded(server.URL)
	}
	s.record(t)
	mu.Lock()
	defer mu.Unlock()
	recording = nil
	return server
}

// The seeds choose the causes and the noise, and so which parts each request leaves out. Turn 11 follows a user's message,
// and turn 14 the results of two calls.
func TestWhySendsOnlyValidRequestsWithTheRecordedSettings(t *testing.T) {
	for _, w := range wires {
		for _, turns := range []int{10, 13} {
			t.Run(fmt.Sprint(w.name, " after ", turns), func(t *testing.T) {
				s := &shop{turns: turns, source: 4}
				var cause func(string) bool
				var random *rand.Rand
				server := recordOver(t, w, s, func(body string) runtime.Reply {
					if cause(body) != (random.Float64() < 0.05) {
						return badCall
					}
					return script.Say("No.")
				})
				recorded := len(server.Requests())
				for seed := range uint64(3) {
					random = rand.New(rand.NewPCG(seed, uint64(turns)))
					cause = hasAll(s.pick(random, "any"), s.pick(random, "any"), "A-77")
					if r := s.why(t, explain.WhyOptions{Model: w.bare(server.URL)}); r.Verdict != explain.Found || r.Spent.Unanswered > 0 {
						t.Errorf("seed %d: got %+v and %+v", seed, r, r.Spent)
					}
				}
				// A call is forced only after the user has spoken, and that must not depend on what is left out.
				wanted := turns == 10 || !strings.Contains(w.name, "forced")
				for _, r := range server.Requests()[recorded:] {
					if r.Rejected != "" || strings.Contains(r.Body, w.sent) != wanted || strings.Contains(r.Body, "Let me think") {
						t.Fatalf("request %d (%s):\n%s", r.N, r.Rejected, r.Body)
					}
				}
			})
		}
	}
}

// flaw says what is wrong with a request for a model that has no adapter to mend it.
func flaw(r runtime.Request) string {
	last, open := eventlog.RoleAssistant, map[string]bool{}
	for i, m := range r.Messages {
		switch {
		case len(m.Content) == 0:
			return fmt.Sprint("message ", i, " is empty")
		case (m.Role == eventlog.RoleAssistant) == (last == eventlog.RoleAssistant):
			return fmt.Sprint("the roles do not alternate at message ", i)
		}
		for _, b := range m.Content {
			switch {
			case b.Reasoning != nil || b.Opaque != nil:
				return "it has reasoning"
			case b.Call != nil:
				open[b.Call.ID] = true
			case b.Result != nil && !open[b.Result.Call]:
				return "a result has no call"
			case b.Result != nil:
				delete(open, b.Result.Call)
			}
		}
		if last = m.Role; last != eventlog.RoleAssistant && len(open) > 0 {
			return "a call has no result"
		}
	}
	if last == eventlog.RoleAssistant {
		return "it ends with the model's message"
	}
	return ""
}

func TestWhyKeepsTheShapeOfAConversationForAnyModel(t *testing.T) {
	for _, turns := range []int{10, 11, 12, 13} {
		s := (&shop{turns: turns, source: 4}).record(t)
		for seed := range uint64(50) {
			random := rand.New(rand.NewPCG(seed, uint64(turns)))
			model := swayed(hasAll(s.pick(random, "any"), s.pick(random, "any"), s.pick(random, "any"), "A-77"), 0.15, seed)
			var wrong string
			s.why(t, explain.WhyOptions{Model: script.ModelFunc(func(ctx context.Context, r runtime.Request) (runtime.Reply, error) {
				wrong = cmp.Or(wrong, flaw(r))
				return model(ctx, r)
			})})
			if wrong != "" {
				t.Fatalf("after %d turns, seed %d: %s", turns, seed, wrong)
			}
		}
	}
}
