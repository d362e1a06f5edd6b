package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

type RefundArgs struct {
	Order string `json:"order" jsonschema:"the order's id"`
}

func refund(ctx context.Context, c runtime.Call, args RefundArgs) (string, error) {
	return bank.Refund(ctx, args.Order, c.Key) // the key is the same after a restart
}

func support(ctx context.Context, log eventlog.Log, model runtime.Model) error {
	rt, err := runtime.Open(ctx, log, runtime.Agent{ // picks up unfinished sessions
		Name: "support", Model: model, Prompt: "You help a shop's customers.",
		Policy: policy.MustParse(policy.Shipped()), // reads run; all else waits for a person
		Tools:  []runtime.Tool{runtime.Func("refund", "Refund an order", refund)},
	})
	if err != nil {
		return err
	}
	defer rt.Close()
	res, err := rt.Send(ctx, "ticket-7", "Please refund A-1.", runtime.Once("request-1"))
	for err == nil && len(res.Pending) > 0 { // in a real service, a person answers, even days later
		held := res.Pending[0] // show them held.Unheard too: what the user has said since
		seen := runtime.Seen(projector.LastSeq(held.Unheard))
		err = rt.Approve(ctx, "ticket-7", held.Call, runtime.By("supervisor"), seen)
		if err == nil || errors.Is(err, runtime.ErrNewMessage) {
			res, err = rt.Wait(ctx, "ticket-7")
		}
	}
	fmt.Println(res.Status, res.Text)
	return err
}

// A write waits for a person, and the session then replays exactly. The model is scripted, and must and check panic on an error.
func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	log := must(eventlog.Open(filepath.Join(dir, "agentlog.db")))
	defer log.Close()

	check(support(ctx, log, runtimetest.Script(runtimetest.Call("refund", `{"order":"A-1"}`), runtimetest.Say("Refunded."))))

	fmt.Println(replay.Exact("ticket-7", eventlog.Events(log.Read(ctx, "ticket-7", 0))).Verdict)
	// Output:
	// The bank refunds A-1.
	// completed Refunded.
	// unchanged
}

var bank exampleBank

type exampleBank struct{}

func (exampleBank) Refund(_ context.Context, order, _ string) (string, error) {
	fmt.Println("The bank refunds " + order + ".")
	return "refunded", nil
}
