package history_test

import (
	"fmt"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/internal/history"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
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
		{wire.Anthropic, "claude-haiku-4-5", 100}, {wire.Anthropic, "claude-opus-4-7", 600}, {wire.OpenAI, "gpt-5", 500},
		{wire.AzureOpenAI, "gpt-5", 50}, {wire.Mistral, "pixtral", 8}, {wire.Groq, "llama", 5}, {"", "any", 100},
	} {
		var got eventlog.Content
		_, err := history.NewShaper(history.Dialect{}, c.provider, c.model).Ask(runtime.Request{Messages: []eventlog.Message{message}},
			func(shaped history.Request) (runtime.Reply, error) {
				got = shaped.Messages[0].Content
				return runtime.Reply{}, nil
			})
		if err != nil || len(got) != sent {
			t.Fatalf("got %d blocks and %v", len(got), err)
		}
		for n, b := range got {
			if shown := b.Media != nil; shown != (n >= sent-c.want) {
				t.Fatalf("%s at %q: image %d is shown: %t; want the last %d", c.model, c.provider, n, shown, c.want)
			}
		}
	}
}
