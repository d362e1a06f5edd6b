package realservers

import (
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/anthropic"
	"github.com/agentlog/agentlog/runtime/model/openai"
)

// tuned is a model with settings, whose replies have one token.
func (s *server) tuned(a api, temperature, topP float64, choice string) runtime.Model {
	if a == messages {
		return anthropic.New(modelName, anthropic.BaseURL(s.url), anthropic.MaxTokens(1),
			anthropic.Temperature(temperature), anthropic.TopP(topP), anthropic.ToolChoice(choice))
	}
	connect := map[api]func(string, ...openai.Option) *openai.Model{chat: openai.Chat, responses: openai.Responses}[a]
	return connect(modelName, openai.BaseURL(s.url), openai.MaxTokens(1), openai.Temperature(temperature), openai.TopP(topP), openai.ToolChoice(choice))
}

func TestSettingsAreAccepted(t *testing.T) {
	request := asking(painting.task)
	request.Tools = []eventlog.ToolDef{paintTool("").Def()}
	eachServer(t, config{window: 1024}, func(t *testing.T, s *server) {
		eachAPI(t, func(t *testing.T, a api) {
			for i, choice := range []string{"auto", "none", "required", "paint"} {
				temperature, topP := float64(i)/4, 1-float64(i)/8
				ask(t, s.tuned(a, temperature, topP, choice), request)
				if s.program != llamaProgram { // Only llama.cpp tells how it sampled.
					continue
				}
				used := query[[]struct{ Params map[string]any }](t, s, "/slots", "")[0].Params
				if used["temperature"] != temperature || used["top_p"] != topP {
					t.Errorf("sent the temperature %v and top_p %v, but the server used %v and %v", temperature, topP, used["temperature"], used["top_p"])
				}
			}
		})
	})
}
