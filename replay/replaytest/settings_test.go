package replaytest_test

import (
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/anthropic"
	"github.com/agentlog/agentlog/runtime/model/openai"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func TestCheckSeesASettingThatTheFirstReleaseDidNotHave(t *testing.T) {
	agent := newShop().Agent
	agent.Model = namedModel{agent.Model, "m"}
	d := newDesk(t, agent).send("s")
	var events []eventlog.Event
	for e, err := range eventlog.Events(d.log.Read(t.Context(), "s", 0)) {
		if claimed, ok := must(e, err).Body.(*eventlog.Claimed); ok {
			claimed.Rules = 1
		}
		events = append(events, e)
	}
	d.log = logtest.Open(t)
	must(eventlog.Append(t.Context(), d.log, "s", eventlog.Head{}, events...))
	dir := d.keep("s")

	agent.Model = openai.Chat("m", openai.Effort("low"), openai.MaxTokens(900)) // It had these, and did not record them.
	check(t, agent, dir).says()
	agent.Model = openai.Chat("m", openai.Effort("low"), openai.Temperature(2))
	check(t, agent, dir).says("inconclusive: the model's settings|temperature 2")
}

// logged stands for a user's wrapper, which has no method Settings.
type logged struct{ runtime.Model }

func TestCheckSeesAChangeOfEachSettingHoweverTheModelIsMade(t *testing.T) {
	url := modelserver.Start(t, modelserver.Replies(script.Say("Hello."))).URL
	claude := func(o anthropic.Option) runtime.Model {
		return anthropic.New("m", anthropic.APIKey("none"), anthropic.BaseURL(url), o)
	}
	chat := func(name string, o openai.Option) runtime.Model {
		return openai.Chat(name, openai.APIKey("none"), openai.BaseURL(url), o)
	}
	responses := func(o openai.Option) runtime.Model {
		return openai.Responses("m", openai.APIKey("none"), openai.BaseURL(url), o)
	}
	cold, hot := openai.Temperature(0.2), openai.Temperature(2)
	for name, c := range map[string]struct {
		was, now runtime.Model
		want     string
	}{
		"temperature":    {chat("m", cold), chat("m", hot), "temperature 0.2|temperature 2"},
		"a wrapper":      {logged{chat("m", cold)}, &logged{logged{chat("m", hot)}}, "temperature 0.2|temperature 2"},
		"a test's model": {chat("scripted", cold), chat("scripted", hot), "temperature 0.2|temperature 2"},
		"top-p":          {responses(openai.TopP(0.5)), responses(openai.TopP(0.6)), "top_p 0.6"},
		"tool choice":    {responses(openai.ToolChoice("auto")), responses(openai.ToolChoice("none")), "tool_choice none"},
		"stop":           {claude(anthropic.Stop("END")), claude(anthropic.Stop("FIN")), "FIN"},
		"thinking":       {claude(anthropic.ThinkingBudget(2000)), claude(anthropic.Effort("low")), "effort low"},
	} {
		t.Run(name, func(t *testing.T) {
			agent := newShop().Agent
			agent.Model = c.was
			dir := kept(t, agent)
			check(t, agent, dir).says()
			agent.Model = c.now
			check(t, agent, dir).says("inconclusive: the model's settings|" + c.want)
		})
	}
}
