package openai_test

import (
	"context"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/openai"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// This asks over both APIs, as an agent's runtime would. The server is scripted: for OpenAI's own, leave out the options.
func Example() {
	server := modelserver.New(modelserver.Replies(runtimetest.Say("Hello, Kim.")))
	defer server.Close()
	options := []openai.Option{openai.BaseURL(server.URL), openai.APIKey("none")}

	request := runtime.Request{Messages: []eventlog.Message{{Role: eventlog.RoleUser, Content: eventlog.Text("I am Kim.")}}}
	for i, model := range []runtime.Model{openai.Responses("scripted", options...), openai.Chat("scripted", options...)} {
		reply, err := model.Reply(context.Background(), request, func(runtime.Delta) {})
		fmt.Println(server.Requests()[i].Path, reply.Content.Text(), err)
	}
	// Output:
	// /v1/responses Hello, Kim. <nil>
	// /v1/chat/completions Hello, Kim. <nil>
}
