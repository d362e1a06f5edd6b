package modelserver_test

import (
	"context"
	"fmt"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/openai"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// The script cuts its first stream short, and a real adapter reports that. A test would use Start in place of New.
func Example() {
	server := modelserver.New(func(r modelserver.Request) modelserver.Answer {
		return modelserver.Answer{Reply: runtimetest.Say("Hello."), Cut: r.N == 1}
	})
	defer server.Close()
	model := openai.Chat("scripted", openai.BaseURL(server.URL), openai.APIKey("none"))

	for range 2 {
		reply, err := model.Reply(context.Background(), runtime.Request{}, func(runtime.Delta) {})
		fmt.Printf("%q %v\n", reply.Content.Text(), err)
	}
	// Output:
	// "" the stream ended before the reply did (request req_scripted_1)
	// "Hello." <nil>
}
