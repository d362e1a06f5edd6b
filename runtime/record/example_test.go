package record_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/record"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// This records a program that uses Anthropic's SDK. The server is scripted, and the log is in memory.
func Example() {
	ctx, events := context.Background(), logtest.Memory()
	server := modelserver.New(modelserver.Replies(runtimetest.Say("Hello, Kim.")))
	defer server.Close()

	recorder := record.New(events, record.Config{Labels: map[string]string{"tenant": "acme"}})
	client := anthropic.NewClient(option.WithHTTPClient(&http.Client{Transport: recorder}),
		option.WithBaseURL(server.URL), option.WithAPIKey("none"))
	reply, err := client.Messages.New(ctx, anthropic.MessageNewParams{
		Model: "scripted", MaxTokens: 100,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("I am Kim."))},
	})
	if err != nil {
		log.Panic(err)
	}
	if err := recorder.Close(); err != nil { // It says if anything could not be recorded.
		log.Panic(err)
	}

	state, err := projector.Load(ctx, events, recorder.Sessions()[0])
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(reply.Content[0].Text, state.Summary().Turns, state.Summary().Labels["tenant"])
	// Output: Hello, Kim. 1 acme
}
