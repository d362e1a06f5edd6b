package projector_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// Any process can fold a session, without its agent. This one's model is scripted.
func ExampleLoad() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	log, err := eventlog.Open(filepath.Join(dir, "agentlog.db"))
	if err != nil {
		panic(err)
	}
	defer log.Close()
	rt, err := runtime.Open(ctx, log, runtime.Agent{
		Name: "support", Policy: policy.MustParse("default: ask"),
		Model: runtimetest.Script(runtimetest.Call("close_ticket", "{}")),
		Tools: []runtime.Tool{runtime.Func("close_ticket", "", func(context.Context, runtime.Call, struct{}) (string, error) { return "closed", nil })},
	})
	if err != nil {
		panic(err)
	}
	defer rt.Close()
	if _, err := rt.Send(ctx, "ticket-7", "That is all, thanks."); err != nil {
		panic(err)
	}

	state, err := projector.Load(ctx, log, "ticket-7")
	if err != nil {
		panic(err)
	}
	fmt.Println(state.Status(), "in turn", state.Turn())
	for _, call := range state.Pending() {
		fmt.Println(call.Tool, "needs", call.Reason)
	}
	// Output:
	// waiting in turn 1
	// close_ticket needs approval
}
