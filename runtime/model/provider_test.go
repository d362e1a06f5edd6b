package model_test

import (
	"testing"

	"github.com/agentlog/agentlog/eventlog"
)

// No request is sent: a model knows its provider as soon as it is made.
func TestAModelTellsItsProvider(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		for _, c := range []struct {
			api       api
			url, want string
		}{
			{messages, "", "anthropic"}, {responses, "", "openai"}, {chat, "https://eu.api.openai.com/v1", "openai"},
			{messages, "https://bedrock-runtime.us-east-1.amazonaws.com", "aws.bedrock"}, {chat, "https://bedrock-mantle.us-east-1.api.aws/v1", "aws.bedrock"},
			{messages, "https://us-east5-aiplatform.googleapis.com", "gcp.vertex_ai"}, {messages, "https://aiplatform.us.rep.googleapis.com", "gcp.vertex_ai"},
			{chat, "https://generativelanguage.googleapis.com/v1beta/openai", "gcp.gemini"},
			{responses, "https://shop.openai.azure.com/openai/v1", "azure.ai.openai"}, {chat, "https://gateway.example/x?api-version=1", "azure.ai.openai"},
			{messages, "https://api.deepseek.com/anthropic", "deepseek"}, {chat, "https://API.X.AI/v1", "x_ai"},
			{chat, "https://box.ai", "openai"}, {messages, "https://groq.com.example", "anthropic"}, {chat, "not a URL", "openai"},
		} {
			if got := providerOf(c.api.model(setup{url: c.url})); got.Name != c.want {
				t.Errorf("%s at %q has the provider %+v, want %s", c.api, c.url, got, c.want)
			}
		}
		for url, want := range map[string]eventlog.Provider{
			"":                                 {Name: "openai", Host: "api.openai.com", Port: 443, Streams: true},
			"http://me:pass@localhost:11434/a": {Name: "openai", Host: "localhost", Port: 11434, Streams: true},
		} {
			if got := providerOf(chat.model(setup{url: url})); got != want {
				t.Errorf("%q has the provider %+v, want %+v", url, got, want)
			}
		}
	})
}

func providerOf(m model) eventlog.Provider {
	return m.(interface{ Provider() eventlog.Provider }).Provider()
}
