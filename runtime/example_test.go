package runtime_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

type RefundArgs struct {
	Order string `json:"order" jsonschema:"the order's id"`
}

func refund(_ context.Context, _ runtime.Call, args RefundArgs) (string, error) {
	return "refunded " + args.Order, nil
}

// A write waits for a person, and the session then replays exactly. must and check panic on an error.
func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)

	log := must(eventlog.Open(filepath.Join(dir, "agentlog.db")))
	defer log.Close()
	rt := must(runtime.Open(ctx, log, runtime.Agent{
		Name:   "support",
		Model:  runtimetest.Script(runtimetest.Call("refund", `{"order":"A-1"}`), runtimetest.Say("Refunded.")),
		Prompt: "You help a shop's customers.",
		Policy: policy.MustParse("default: ask\nbudget: {turns: 20}"),
		Tools:  []runtime.Tool{runtime.Func("refund", "Refund an order", refund)},
	}))
	defer rt.Close()

	res := must(rt.Send(ctx, "ticket-7", "Please refund A-1.", runtime.Once("request-1")))
	fmt.Println(res.Status, res.Pending[0].Tool)

	check(rt.Approve(ctx, "ticket-7", res.Pending[0].Call, runtime.By("supervisor")))
	res = must(rt.Wait(ctx, "ticket-7"))
	fmt.Println(res.Status, res.Text)

	fmt.Println(replay.Exact("ticket-7", eventlog.Events(log.Read(ctx, "ticket-7", 0))).Verdict)
	// Output:
	// waiting refund
	// completed Refunded.
	// unchanged
}
