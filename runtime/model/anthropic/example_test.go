package anthropic_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/anthropic"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// This asks a model as an agent's runtime would. The server is scripted: for the real one, leave out both options.
func Example() {
	server := modelserver.New(modelserver.Replies(runtimetest.Say("Hello, Kim.")))
	defer server.Close()
	model := anthropic.New("scripted", anthropic.BaseURL(server.URL), anthropic.APIKey("none"))

	request := runtime.Request{Messages: []eventlog.Message{{Role: eventlog.RoleUser, Content: eventlog.Text("I am Kim.")}}}
	reply, err := model.Reply(context.Background(), request, func(runtime.Delta) {})
	fmt.Println(reply.Content.Text(), err)
	// Output: Hello, Kim. <nil>
}

// An error says whether to try again, and when. The server is scripted.
func ExampleModel_Reply() {
	server := modelserver.New(func(modelserver.Request) modelserver.Answer {
		return modelserver.Answer{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"20"}}}
	})
	defer server.Close()
	model := anthropic.New("scripted", anthropic.BaseURL(server.URL), anthropic.APIKey("none"))

	_, err := model.Reply(context.Background(), runtime.Request{}, func(runtime.Delta) {})
	if failed, ok := errors.AsType[*runtime.ModelError](err); ok {
		fmt.Println(failed.Fault, failed.RetryAfter)
	}
	// Output: passing 20s
}
