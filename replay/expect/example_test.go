package expect_test

import (
	"context"
	"fmt"

	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/source"
)

// Which sessions refunded an order without looking it up? They were recorded with a scripted model.
func Example() {
	ctx := context.Background()
	set, err := source.Find(ctx, "../../fixtures/sessions")
	if err != nil {
		panic(err)
	}
	reports, _, err := replay.Run(ctx, set, replay.Options{Expectations: []expect.Expectation{
		{Name: "look first", Tool: []string{"refund"}, Never: `!called("get_order")`},
	}})
	if err != nil {
		panic(err)
	}
	fmt.Println(expect.Overall(reports[0].Summary.Expectations))
	for _, session := range reports[0].Sessions {
		for _, result := range session.Expectations {
			fmt.Printf("%s, turn %d: %s is %s\n", session.ID, result.Turn, result.Expectation, result.Status)
		}
	}
	// Output:
	// broken
	// blind-refund-1, turn 1: look first is broken
	// blind-refund-2, turn 1: look first is broken
	// blind-refund-3, turn 1: look first is broken
}
