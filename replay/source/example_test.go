package source_test

import (
	"context"
	"fmt"
	"log"

	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

func Example() {
	ctx := context.Background()
	set, err := source.Find(ctx, "../../fixtures/sessions")
	if err != nil {
		log.Fatal(err)
	}
	set.Filter.Labels = map[string]string{"task": "double-refund"}
	notes, err := source.Summaries(ctx, set, func(r *source.Recording, sum projector.Summary) error {
		fmt.Println(r.ID, sum.Outcome())
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(notes.Broken), "could not be read")
	// Output:
	// double-refund-1 failed
	// double-refund-2 failed
	// 0 could not be read
}
