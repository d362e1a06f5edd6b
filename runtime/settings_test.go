package runtime_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/anthropic"
	"github.com/agentlog/agentlog/runtime/model/openai"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func TestASummaryIsSentNoStopSequenceAndNoToolChoice(t *testing.T) {
	server, _ := strictServer(t, func(modelserver.Request) modelserver.Answer { return modelserver.Answer{Reply: say("ok")} })
	for _, model := range []runtime.Model{
		anthropic.New("m", anthropic.APIKey("none"), anthropic.BaseURL(server.URL),
			anthropic.Stop("END"), anthropic.Stop("<b>"), anthropic.ToolChoice("auto"), anthropic.Temperature(0.2)),
		openai.Chat("m", openai.APIKey("none"), openai.BaseURL(server.URL),
			openai.Stop("END"), openai.Stop("<b>"), openai.ToolChoice("auto"), openai.Temperature(0.2)),
	} {
		r := newRig(t, windowed("summarize"))
		w := r.working(12, each(300))
		r.adapters, r.agent.Model = []runtime.Model{model}, withSettings{r.agent.Model, model.(tuned).Settings()}
		before := len(server.Requests())
		r.send(r.open())
		if len(w.auxCalls()) == 0 {
			t.Fatal("no summary was asked for")
		}
		for i, request := range server.Requests()[before:] {
			unless := map[bool]string{true: "!"}[w.requests[i].Purpose != ""]
			r.holds(request.Body, `"temperature":0.2`, unless+`["END","<b>"]`, unless+`"tool_choice"`)
		}
		equal(t, "what is recorded", recorded[*eventlog.Started](r)[0].Settings, eventlog.Settings{Temperature: "0.2", ToolChoice: "auto", Stop: `["END","<b>"]`})
	}
}

type tuned interface{ Settings() eventlog.Settings }

// withSettings is a user's own model.
type withSettings struct {
	runtime.Model
	settings eventlog.Settings
}

func (m withSettings) Settings() eventlog.Settings { return m.settings }

func TestStopSequencesThatAnAPIRefusesAreAnErrorAtOpen(t *testing.T) {
	type wrapper struct{ runtime.Model }
	hosted := []openai.Option{openai.APIKey("none"), openai.BaseURL("https://api.openai.com/v1"), openai.Stop("a")} // Nothing is sent.
	for want, model := range map[string]runtime.Model{
		"the Responses API has no stop": openai.Responses("gpt-4o", hosted...),
		"gpt-5.2 takes no stop":         openai.Chat("gpt-5.2", hosted...),
		"at most 4 texts, not 5":        openai.Chat("gpt-4o", append(hosted, openai.Stop("b"), openai.Stop("c"), openai.Stop("d"), openai.Stop("e"))...),
		"only white space":              anthropic.New("m", anthropic.APIKey("none"), anthropic.Stop("\n")),
		"an empty text":                 &wrapper{anthropic.New("m", anthropic.APIKey("none"), anthropic.Stop(""))},
	} {
		r := newRig(t, "default: allow")
		r.agent.Model = model
		if _, err := runtime.Open(t.Context(), r.log, r.agent); !errors.Is(err, eventlog.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
