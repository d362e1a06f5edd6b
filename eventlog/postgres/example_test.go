package postgres_test

import (
	"context"
	"fmt"
	"os"

	"github.com/agentlog/agentlog/eventlog/postgres"
)

// This lists the sessions in the database that $DATABASE_URL names, and creates nothing there.
func Example() {
	ctx := context.Background()
	log, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"), postgres.Existing())
	if err != nil {
		fmt.Println(err) // an ErrNoLog, if nobody has written to it yet
		return
	}
	defer log.Close()
	for stream, err := range log.Sessions(ctx) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(stream.Session, "has", stream.Head.Seq, "events")
	}
}

func ExampleRedact() {
	fmt.Println(postgres.Redact("postgres://kim:hunter2@db.example/shop?schema=support"))
	// Output: postgres://kim@db.example/shop?schema=support
}
