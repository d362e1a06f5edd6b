package history_test

import (
	"fmt"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/provider"
	"github.com/agentlog/agentlog/internal/wire/history"
	"github.com/agentlog/agentlog/projector"
)

func TestEachProviderGetsTheNewestImagesThatItTakes(t *testing.T) {
	const sent = 700
	message := eventlog.Message{Role: eventlog.RoleUser}
	for n := range sent {
		message.Content = append(message.Content, eventlog.Block{Media: &eventlog.Media{URL: fmt.Sprint("https://example.com/", n)}})
	}
	for _, c := range []struct {
		provider, model string
		want            int
	}{
		{provider.Anthropic, "claude-haiku-4-5", 100}, {provider.Anthropic, "claude-opus-4-7", 600}, {provider.OpenAI, "gpt-5", 500},
		{provider.AzureOpenAI, "gpt-5", 50}, {provider.Mistral, "pixtral", 8}, {provider.Groq, "llama", 5}, {"", "any", 100},
	} {
		limits := history.LimitsOf(c.provider, c.model, history.Dialect{})
		shaped, err := history.Shape(projector.Request{Messages: []eventlog.Message{message}}, history.Dialect{}, limits)
		if err != nil {
			t.Fatal(err)
		}
		got := shaped.Messages[0].Content
		if len(got) != sent {
			t.Fatalf("got %d blocks", len(got))
		}
		for n, b := range got {
			if shown := b.Media != nil; shown != (n >= sent-c.want) {
				t.Fatalf("%s at %q: image %d is shown: %t; want the last %d", c.model, c.provider, n, shown, c.want)
			}
		}
	}
}
