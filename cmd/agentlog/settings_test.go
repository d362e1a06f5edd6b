//go:build unix

package main_test

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/openai"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// settingsSent lists the settings of the requests from the nth on, as they were spelled.
func settingsSent(server *modelserver.Server, from int) (sent []string) {
	for _, request := range server.Requests()[from:] {
		var members map[string]json.RawMessage
		check(json.Unmarshal([]byte(request.Body), &members))
		var set []string
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if slices.Contains([]string{"temperature", "top_p", "tool_choice", "thinking", "stop", "stop_sequences", "reasoning_effort", "reasoning"}, name) {
				set = append(set, name+"="+string(members[name]))
			}
		}
		sent = append(sent, strings.Join(set, " "))
	}
	return sent
}

// sends runs a command, and expects its requests to have these settings, in any order.
func (u *user) sends(server *modelserver.Server, code int, args []string, want ...string) outcome {
	u.Helper()
	before := len(server.Requests())
	o := u.run(code, args...)
	if got := settingsSent(server, before); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		u.Errorf("agentlog %s sent %q, want %q", strings.Join(args, " "), got, want)
	}
	return o
}

func TestSettingsAreSentRecordedAndUsedAgain(t *testing.T) {
	u := newUser(t)
	run, server := u.serve(modelserver.Replies(executes("echo one >> marks"), executes("echo two >> marks"), say("Done.")))
	u.write("agent.yaml", "temperature: 0\ntop_p: 0.5\ntool_choice: shell\n")
	u.sends(server, 4, append(run, "--agent", "agent.yaml"), `temperature=0 tool_choice={"type":"tool","name":"shell"} top_p=0.5`)
	u.run(0, "approve", "s")
	u.sends(server, 4, []string{"resume", "s"}, "temperature=0 top_p=0.5")
	u.run(0, "show", "s").says("temperature 0, top_p 0.5, tool_choice shell")
	shown := decode[struct{ Settings map[string]any }](u.run(0, "show", "s", "--json")).Settings
	if want := map[string]any{"temperature": 0.0, "top_p": 0.5, "tool_choice": "shell"}; !maps.Equal(shown, want) {
		t.Errorf("the JSON has the settings %v, want %v", shown, want)
	}

	u.run(0, "approve", "s")
	u.write("agent.yaml", "temperature: 0.7\n")
	u.sends(server, 0, []string{"resume", "s", "--agent", "agent.yaml"}, "temperature=0.7")
	u.run(0, "show", "s").says("Changed: the settings, to temperature 0.7.")
	u.run(0, "explain", "s", "--turn", "1").says("had the settings temperature 0, top_p 0.5, tool_choice shell", "up to 32,000 tokens")
	u.run(0, "explain", "s", "--turn", "3").says("had the settings temperature 0.7.")
	u.write("s.jsonl", u.run(0, "export").stdout)
	u.run(0, "show", "s", "s.jsonl").says("temperature 0.7")
	u.replaysExactly()

	site := u.site("agentlog.db")
	site.page(http.StatusOK, "GET /sessions/s", "").says("settings temperature 0.7")
	site.page(http.StatusOK, "GET /sessions/s/turns/1", "").says("with temperature 0, top_p 0.5")
}

func TestAForkOfAProgramsSessionHasItsSettings(t *testing.T) {
	u := newUser(t)
	_, server := u.serve(modelserver.Replies(say("Hello.")))
	log := must(eventlog.Open(u.path("made.db")))
	model := openai.Chat("scripted", openai.BaseURL(server.URL), openai.Temperature(0.25))
	rt := must(runtime.Open(t.Context(), log, runtime.Agent{Name: "mine", Model: model, Policy: policy.MustParse("default: allow")}))
	must(rt.Send(t.Context(), "s", "Hi"))
	check(errors.Join(rt.Close(), log.Close()))
	u.sends(server, 0, []string{"fork", "s", "--at", "0", "--log", "made.db", "--model", "openai-chat:scripted", "--base-url", server.URL}, "temperature=0.25")
}

func TestRecordedSettingsThatAnotherModelRefusesAreLeftOut(t *testing.T) {
	u := newUser(t)
	run, server := u.serve(modelserver.Replies(say("Done."), say("Again.")))
	u.write("agent.yaml", "temperature: 0.3\nmax_tokens: 9e3\nagents: [{name: a, description: b, thinking_budget: 2000}]\n")
	u.run(0, append(run, "--agent", "agent.yaml")...)
	const changed = "claude-opus-4-7: they have changed from temperature 0.3, max_tokens 9000 to max_tokens 9000."
	opus := []string{"--model", "anthropic:claude-opus-4-7"}
	u.sends(server, 0, append([]string{"fork", "s", "--at", "0"}, opus...), "").complains(changed, "agent a: they have changed from thinking_budget 2000 to")
	u.sends(server, 0, []string{"fork", "s", "--at", "0", "--model", "openai-chat:m", "--base-url", server.URL}, "temperature=0.3").
		complains("to temperature 0.3.")
	u.run(0, "send", "s", "More")
	u.sends(server, 2, append([]string{"resume", "s", "--agent", "agent.yaml"}, opus...)).complains("agent.yaml: claude-opus-4-7 takes neither")
	u.sends(server, 0, append([]string{"resume", "s"}, opus...), "").complains(changed)
	u.replaysExactly()
}

func TestAChildWithNoToolsInheritsNoToolChoice(t *testing.T) {
	u := newUser(t)
	run, server := u.withHelper("tools: []", say("Marked."))
	u.write("agent.yaml", u.read("agent.yaml")+"\ntool_choice: required\n")
	u.sends(server, 0, allowing(run), `tool_choice={"type":"any"}`, "", "")
}

func TestAReplayAsksWithTheRecordedSettings(t *testing.T) {
	u := newUser(t)
	run, server := u.serve(modelserver.Replies(say("Done.")))
	u.write("agent.yaml", "temperature: 0\n")
	u.run(0, append(run, "--agent", "agent.yaml")...)
	replay := func(model string, more ...string) []string {
		return append([]string{"replay", "--model", model, "--base-url", server.URL}, more...)
	}
	u.sends(server, 0, replay("anthropic:scripted"), "temperature=0")
	u.sends(server, 0, replay("openai-chat:scripted", "--free"), "temperature=0")
	u.sends(server, 3, replay("anthropic:scripted", "--temperature", "0.9", "--baseline", "anthropic:scripted", "--answers", "kept"), "temperature=0.9", "temperature=0").
		says("the settings have changed, from temperature 0 to temperature 0.9")
	u.sends(server, 3, replay("anthropic:scripted", "--temperature", "0.8", "--baseline", "anthropic:scripted", "--answers", "kept"), "temperature=0.8")
	u.sends(server, 0, replay("anthropic:claude-opus-4-7"), "").says("from temperature 0 to the model's defaults")
	u.sends(server, 2, replay("anthropic:claude-opus-4-7", "--temperature", "0")).complains("claude-opus-4-7 takes neither temperature nor top_p")
}

func TestEachSettingOfEachAPIIsSentRecordedAndReplayed(t *testing.T) {
	const sampling = "temperature: 0.2\ntop_p: 0.9\ntool_choice: none\neffort: low\n"
	for model, c := range map[string]struct{ stop, sent string }{
		"anthropic:m": {
			`stop: [END, "\n#", 7]`,
			`stop_sequences=["END","\n#","7"] temperature=0.2 thinking={"type":"adaptive","display":"summarized"} tool_choice={"type":"none"} top_p=0.9`,
		},
		"openai-chat:m": {"stop: END", `reasoning_effort="low" stop=["END"] temperature=0.2 tool_choice="none" top_p=0.9`},
		"openai:m":      {"", `reasoning={"effort":"low"} temperature=0.2 tool_choice="none" top_p=0.9`},
	} {
		t.Run(model, func(t *testing.T) {
			u := newUser(t)
			_, server := u.serve(modelserver.Replies(say("Done."), say("Again.")))
			u.write("agent.yaml", sampling+c.stop)
			at := []string{"--model", model, "--base-url", server.URL}
			u.sends(server, 0, append([]string{"run", "Go", "--id", "s", "--agent", "agent.yaml"}, at...), c.sent)
			u.sends(server, 0, append([]string{"replay"}, at...), c.sent)
			u.sends(server, 0, append([]string{"replay", "--free"}, at...), c.sent)
			u.run(0, "send", "s", "More")
			u.sends(server, 0, []string{"resume", "s"}, c.sent)
			u.run(0, "show", "s").says("temperature 0.2, top_p 0.9, tool_choice none, effort low")
			u.replaysExactly()
		})
	}
}

func TestStopSequencesAreLeftOutForAnAPIThatHasNone(t *testing.T) {
	u := newUser(t)
	run, server := u.serve(modelserver.Replies(say("Done.")))
	u.write("agent.yaml", "stop: END\n")
	u.run(0, append(run, "--agent", "agent.yaml")...)
	responses := []string{"--model", "openai:m", "--base-url", server.URL}
	u.sends(server, 0, append([]string{"replay"}, responses...), "").says(`from stop ["END"] to the model's defaults`)
	u.sends(server, 0, append([]string{"fork", "s", "--at", "0"}, responses...), "").complains(`from stop ["END"] to the model's defaults`)
}

func TestAChildInheritsTheSettingsThatSuitIt(t *testing.T) {
	const forced = `temperature=0 tool_choice={"type":"tool","name":"helper"}`
	for helper, want := range map[string]string{
		"tools: [shell]":                                             "temperature=0",
		"temperature: 0.5, tool_choice: any":                         `temperature=0.5 tool_choice={"type":"any"}`,
		"model: 'anthropic:claude-opus-4-7'":                         "",
		"model: 'anthropic:claude-haiku-4-5', thinking_budget: 2000": `thinking={"type":"enabled","budget_tokens":2000}`,
	} {
		t.Run(helper, func(t *testing.T) {
			u := newUser(t)
			run, server := u.withHelper(helper, say("Marked."))
			u.write("agent.yaml", u.read("agent.yaml")+"\ntemperature: 0\ntool_choice: helper\n")
			u.sends(server, 0, allowing(run), forced, want, "temperature=0")
		})
	}
}

func TestBadSettingsAreRefusedBeforeASessionBegins(t *testing.T) {
	u := newUser(t)
	run, server := u.serve(modelserver.Replies(say("Done.")))
	for file, want := range map[string]string{
		"temperature: warm":       "line 1: want a number",
		"temperature: .nan":       "temperature must be from 0 to 1, not NaN",
		"temperature: -1":         "agent.yaml: temperature must be from 0 to 1, not -1",
		"temperature:":            "line 1: temperature: has no value; give one, or leave the key out",
		"thinking_budget: 2000.5": "agent.yaml: line 1: want a whole number, not 2000.5",
		"max_tokens: 8k":          "line 1: want a whole number",
		"max_tokens: .inf":        "line 1: want a whole number",
		"revisions: 0.5":          "want a whole number, not 0.5",
		"team: {attempts: 1.5}":   "want a whole number, not 1.5",
		"fallback: {model: 'openai:m', max_tokens: 99.9}":                  "want a whole number, not 99.9",
		"tools: []\ntool_choice: required":                                 "agent.yaml: tool_choice must be auto or none for an agent that has no tools",
		"tools: [search]\ntool_choice: requierd":                           `agent.yaml: tool_choice must be auto, none, required or one of its tools, not "requierd"; the tools are search`,
		"agents: [{name: a, description: b, tools: [], tool_choice: any}]": "agent.yaml: agent a: tool_choice must be auto or none",
		"temperature: 1.5": "temperature must be from 0 to 1, not 1.5",
		"stop: [a, [b]]":   "line 1: want a text or a list of texts",
		"stop: ['']":       "stop cannot have an empty text",
		"stop: ' '":        "only white space",
		"fallback: {model: 'openai:m', stop: END}": "fallback: the Responses API has no stop sequences",
		"top_p: 90":          "top_p must be from 0 to 1, not 90",
		"tool_choice: shelf": `one of its tools, not "shelf"`,
		"thinking_budget: 2000\ntool_choice: required":            "together with thinking_budget",
		"fallback: {model: 'openai:m', thinking_budget: 2000}":    "fallback: thinking_budget is only for anthropic: models",
		"reviewer: {model: 'anthropic:m', temperature: -1}":       "reviewer: temperature must be from 0 to 1",
		"agents: [{name: a, description: b, thinking_budget: 9}]": "agent a: thinking_budget must be at least 1024",
	} {
		u.write("agent.yaml", file)
		u.sends(server, 2, append(run, "--agent", "agent.yaml")).complains(want)
	}
	u.run(2, "show", "s")
}
