package runtimetest_test

import (
	"context"
	"fmt"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// A script stands in for [runtime.Agent.Model]. It goes by the turn alone.
func ExampleScript() {
	model := runtimetest.Script(
		runtimetest.Together(runtimetest.Say("Let me look."), runtimetest.Call("get_order", `{"order":"A-1"}`)),
		runtimetest.Say("It has shipped."),
	)
	for turn := 1; turn <= 2; turn++ {
		reply, err := model.Reply(context.Background(), runtime.Request{Turn: turn}, func(runtime.Delta) {})
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s: %q, calls: %d\n", model.Name(), reply.Content.Text(), len(reply.Content.Calls()))
	}
	// Output:
	// scripted: "Let me look.", calls: 1
	// scripted: "It has shipped.", calls: 0
}
