package model_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// members returns members of a request as they were spelled, with a dash for one that is absent.
func members(t *testing.T, request modelserver.Request, names ...string) string {
	t.Helper()
	var body map[string]json.RawMessage
	if err := json.Unmarshal([]byte(request.Body), &body); err != nil {
		t.Error(err)
	}
	values := make([]string, len(names))
	for i, name := range names {
		if values[i] = string(body[name]); values[i] == "" {
			values[i] = "-"
		}
	}
	return strings.Join(values, " ")
}

func allSent(t *testing.T, server *modelserver.Server, names ...string) (values []string) {
	t.Helper()
	for _, request := range server.Requests() {
		values = append(values, members(t, request, names...))
	}
	return values
}

func (a api) tuned(base, choice string) model {
	return a.model(setup{url: base, temperature: new(0.0), topP: new(0.25), toolChoice: choice})
}

func TestSamplingIsSentOnlyIfSetAndAZeroCounts(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := modelserver.Start(t, always(saying(text("fine"))))
		turn(t, a.model(setup{url: server.URL}), new(hello()))
		turn(t, a.tuned(server.URL, "required"), new(hello())) // it has no tools, like a summary or a review
		replayed := hello()
		replayed.Settings.Temperature = "0.5"
		turn(t, a.tuned(server.URL, ""), &replayed)
		if got, want := allSent(t, server, "temperature", "top_p", "tool_choice"), []string{"- - -", "0 0.25 -", "0.5 - -"}; !slices.Equal(got, want) {
			t.Errorf("sent %q, want %q", got, want)
		}
	})
}

func TestACallIsForcedOnlyAtTheStartOfATask(t *testing.T) {
	spellings := map[api]map[string]string{
		messages:  {"auto": `{"type":"auto"}`, "none": `{"type":"none"}`, "required": `{"type":"any"}`, "any": `{"type":"any"}`, "ls": `{"type":"tool","name":"ls"}`},
		chat:      {"auto": `"auto"`, "none": `"none"`, "required": `"required"`, "any": `"required"`, "ls": `{"type":"function","function":{"name":"ls"}}`},
		responses: {"auto": `"auto"`, "none": `"none"`, "required": `"required"`, "any": `"required"`, "ls": `{"name":"ls","type":"function"}`},
	}
	eachAPI(t, func(t *testing.T, a api) {
		for choice, spelled := range spellings[a] {
			server := modelserver.Start(t, modelserver.Replies(runtimetest.Call("ls", "{}"), runtimetest.Say("Done."), runtimetest.Call("ls", "{}")))
			m, request := a.tuned(server.URL, choice), hello()
			request.Tools = []eventlog.ToolDef{{Name: "ls"}}
			for _, next := range []string{"A note that follows the result.", "Another task.", ""} {
				turn(t, m, &request)
				request.Messages = append(request.Messages, user(next))
			}
			want := []string{spelled, "-", spelled}
			if choice == "auto" || choice == "none" {
				want[1] = spelled
			}
			if got := allSent(t, server, "tool_choice"); !slices.Equal(got, want) {
				t.Errorf("%s: sent %q, want %q", choice, got, want)
			}
		}
	})
}

func TestSettingsThatAnAPIRefusesAreNotSent(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		seen := offline(t)
		for want, m := range map[string]runtime.Model{
			"temperature must be from 0 to 1, not 1.5": messages.model(setup{name: "m", key: "made-up", temperature: new(1.5)}),
			"temperature must be from 0 to 2, not NaN": chat.model(setup{name: "m", temperature: new(math.NaN())}),
			"top_p must be from 0 to 1, not -0.1":      responses.model(setup{name: "m", topP: new(-0.1)}),
			"gpt-5 takes neither temperature":          responses.model(setup{name: "gpt-5", temperature: new(0.0)}),
			"gpt-5.2 takes neither temperature":        chat.model(setup{name: "gpt-5.2", topP: new(0.5), effort: "low"}),
			"effort must be one of low, medium":        messages.model(setup{name: "m", key: "made-up", effort: "hihg"}),
			"at least 1024":                            messages.model(setup{name: "m", key: "made-up", thinkingBudget: 500}),
			"below max_tokens":                         messages.model(setup{name: "m", key: "made-up", thinkingBudget: 2000, maxTokens: 2000}),
			"below 32000, the longest reply":           messages.model(setup{name: "claude-opus-4-1", key: "made-up", thinkingBudget: 40_000}),
			"together with thinking_budget":            messages.model(setup{name: "m", key: "made-up", thinkingBudget: 2000, toolChoice: "any"}),
			"set effort instead":                       messages.model(setup{name: "claude-opus-4-7", key: "made-up", thinkingBudget: 2000}),
			"cannot think":                             messages.model(setup{name: "claude-3-5-haiku-latest", key: "made-up", thinkingBudget: 2000}),
			"claude-opus-5 takes neither temperature":  messages.model(setup{name: "claude-opus-5", key: "made-up", temperature: new(0.0)}),
			"but not both":                             messages.model(setup{name: "claude-haiku-4-5", key: "made-up", temperature: new(0.0), topP: new(0.9)}),
			"no temperature but 1":                     messages.model(setup{name: "claude-sonnet-4-6", key: "made-up", temperature: new(0.0), effort: "low"}),
			"ask for the call in the prompt":           messages.model(setup{name: "claude-opus-5-5", key: "made-up", toolChoice: "ls"}),
			"remove tool_choice or effort":             messages.model(setup{name: "claude-haiku-4-5", key: "made-up", toolChoice: "ls", effort: "low"}),
		} {
			_, err := m.Reply(t.Context(), hello(), ignore)
			if got := modelError(t, err); got.Fault != eventlog.FaultRequest || !strings.Contains(got.Error(), want) || len(*seen) > 0 {
				t.Errorf("got %v (%s) after %d requests, want %q", got, got.Fault, len(*seen), want)
			}
		}
	})
}

const adaptive = `{"type":"adaptive","display":"summarized"}`

func budgetOf(tokens int) string { return fmt.Sprintf(`{"type":"enabled","budget_tokens":%d}`, tokens) }

func TestEachClaudeModelGetsItsOwnFormOfEffortAndItsOwnLimit(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		for _, c := range []struct{ name, effort, want string }{
			{"claude-3-haiku-20240307", "high", `4096 - -`},
			{"anthropic.claude-3-5-sonnet-20241022-v2:0", "high", `8192 - -`},
			{"claude-3-7-sonnet-latest", "low", `64000 ` + budgetOf(2048) + ` -`},
			{"claude-opus-4-20250514", "max", `32000 ` + budgetOf(23_808) + ` -`},
			{"claude-haiku-4-5", "high", `64000 ` + budgetOf(16_384) + ` -`},
			{"us.anthropic.claude-sonnet-4-5-20250929-v1:0", "medium", `64000 ` + budgetOf(8192) + ` -`},
			{"anthropic/claude-4.5-haiku", "medium", `64000 ` + budgetOf(8192) + ` -`},
			{"claude-opus-4-5@20251101", "max", `64000 ` + budgetOf(32_768) + ` {"effort":"high"}`},
			{"claude-sonnet-4-6", "xhigh", `128000 ` + adaptive + ` {"effort":"high"}`},
			{"global.anthropic.claude-opus-4-6-v1", "max", `128000 ` + adaptive + ` {"effort":"max"}`},
			{"claude-opus-4-7", "xhigh", `128000 ` + adaptive + ` {"effort":"xhigh"}`},
			{"claude-fable-5-2", "low", `128000 ` + adaptive + ` {"effort":"low"}`},
			{"claude-opus-7", "low", `32000 ` + adaptive + ` {"effort":"low"}`},
			{"claude-haiku-4-5", "", `64000 - -`},
		} {
			server := modelserver.Start(t, always(saying(text("fine"))))
			turn(t, messages.model(setup{name: c.name, url: server.URL, effort: c.effort}), new(hello()))
			if got := allSent(t, server, "max_tokens", "thinking", "output_config"); !slices.Equal(got, []string{c.want}) {
				t.Errorf("%s at %q: sent %q, want %s", c.name, c.effort, got, c.want)
			}
		}
	})
}

func badRequest(message string) modelserver.Answer {
	return modelserver.Answer{Status: http.StatusBadRequest, Body: fmt.Sprintf(`{"error":{"type":"invalid_request_error","message":%q}}`, message)}
}

func TestAnUnknownModelsFormOfEffortIsLearnedFromItsRefusals(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		const noEffort = "This model does not support the effort parameter."
		for _, c := range []struct {
			refusals [][2]string // what a request may not hold, and what the server then says
			want     string
		}{
			{[][2]string{{"adaptive", "adaptive thinking is not supported on this model"}, {"effort", noEffort}}, budgetOf(23_808) + " -"},
			{[][2]string{{"effort", "output_config: Extra inputs are not permitted"},
				{"adaptive", "thinking: Input tag 'adaptive' found using 'type' does not match any of the expected tags: 'disabled', 'enabled'"}}, budgetOf(23_808) + " -"},
			{[][2]string{{"adaptive", "Only 'enabled' and 'disabled' are supported for thinking; 'adaptive' is not supported."}}, budgetOf(23_808) + ` {"effort":"xhigh"}`},
			{[][2]string{{"thinking", "'my-model' does not support thinking."}, {"effort", noEffort}}, "- -"},
			{[][2]string{{"xhigh", "This model does not support effort level 'xhigh'. Supported levels: high, low, max, medium."}}, adaptive + ` {"effort":"high"}`},
		} {
			server := modelserver.Start(t, func(r modelserver.Request) modelserver.Answer {
				for _, refusal := range c.refusals {
					if strings.Contains(r.Body, refusal[0]) {
						return badRequest(refusal[1])
					}
				}
				return modelserver.Answer{Reply: runtimetest.Say("ok")}
			})
			m := messages.model(setup{name: "my-model", url: server.URL, effort: "xhigh"})
			turn(t, m, new(hello()))
			learning := len(server.Requests())
			turn(t, m, new(hello()))
			if got := allSent(t, server, "thinking", "output_config"); !slices.Equal(got[learning-1:], []string{c.want, c.want}) {
				t.Errorf("%q: sent %q, want it to end in twice %s", c.refusals, got, c.want)
			}
		}
	})
}

func TestAChosenThinkingBudgetIsNotGivenUp(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer {
			return badRequest(`"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive" and "output_config.effort".`)
		})
		_, err := messages.model(setup{name: "my-model", url: server.URL, thinkingBudget: 2000}).Reply(t.Context(), hello(), nil)
		if modelError(t, err).Fault != eventlog.FaultRequest || len(server.Requests()) != 1 {
			t.Errorf("got %v after %d requests", err, len(server.Requests()))
		}
	})
}

func TestALimitThatTheAPIRequiresIsLearnedFromRefusals(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		for refusal, want := range map[string][]string{
			"max_tokens: %d > 5000, which is the maximum allowed number of output tokens for my-model":             {"32000", "5000", "5000"},
			"The maximum tokens you requested (%d) exceeds the model limit of 5000. Try again with a lower value.": {"32000", "5000", "5000"},
			"max_tokens of %d is too large": {"32000", "8192", "4096", "4096"},
			"input length and `max_tokens` exceed context limit: 195000 + %d > 200000, decrease input length or `max_tokens` and try again": {
				"32000", "8192", "4096", "32000", "8192", "4096",
			},
		} {
			server := modelserver.Start(t, func(r modelserver.Request) modelserver.Answer {
				if limit, _ := sentLimits(t, r); limit > 5000 {
					return badRequest(fmt.Sprintf(refusal, limit))
				}
				return modelserver.Answer{Reply: runtimetest.Say("ok")}
			})
			m := messages.model(setup{name: "my-model", url: server.URL})
			if reply, err := m.Reply(t.Context(), hello(), nil); err != nil || strconv.Itoa(reply.MaxOutput) != want[len(want)-1] {
				t.Errorf("%s: the reply tells the limit %d, with the error %v", refusal, reply.MaxOutput, err)
			}
			turn(t, m, new(hello()))
			if got := allSent(t, server, "max_tokens"); !slices.Equal(got, want) {
				t.Errorf("%s: sent %q, want %q", refusal, got, want)
			}
		}
	})
}

func TestAChosenLimitThatIsTooHighIsLoweredToTheServers(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := modelserver.Start(t, func(r modelserver.Request) modelserver.Answer {
			if limit, _ := sentLimits(t, r); limit > 4096 {
				return badRequest("max_tokens is too large: 6000. This model supports at most 4096 completion tokens, whereas you provided 6000.")
			}
			return modelserver.Answer{Reply: runtimetest.Say("ok")}
		})
		reply, err := a.model(setup{url: server.URL, maxTokens: 6000}).Reply(t.Context(), hello(), nil)
		if err != nil || reply.MaxOutput != 4096 || len(server.Requests()) != 2 {
			t.Errorf("the limit is %d after %d requests, with the error %v", reply.MaxOutput, len(server.Requests()), err)
		}
	})
}

func TestTheLimitThatAServerListsIsUsed(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		scripted := modelserver.Start(t, always(saying(text("fine"))))
		target, err := url.Parse(scripted.URL)
		must(t, err)
		gateway := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if w.Header().Set("Server", "gateway"); r.URL.Path == "/v1/models" {
				_, _ = io.WriteString(w, `{"data":[{"id":"scripted","context_length":100000,"max_completion_tokens":6000}]}`)
				return
			}
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
		})
		m := messages.model(setup{url: gateway})
		turn(t, m, new(hello()))
		turn(t, m, new(hello()))
		if got := allSent(t, scripted, "max_tokens"); !slices.Equal(got, []string{"32000", "6000"}) {
			t.Errorf("sent %q", got)
		}
	})
}
