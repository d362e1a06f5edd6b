package eventlog_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

// An append names the head that it follows, so of two writers only one succeeds.
func Example() {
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

	start := eventlog.Event{At: eventlog.At(time.Now()), Body: &eventlog.Started{Agent: "support"}}
	hello := eventlog.Event{At: start.At, Body: &eventlog.UserSpoke{Content: eventlog.Text("Hello.")}}
	if _, err := eventlog.Append(ctx, log, "ticket-7", eventlog.Head{}, start, hello); err != nil {
		panic(err)
	}
	_, err = eventlog.Append(ctx, log, "ticket-7", eventlog.Head{}, start)
	fmt.Println("conflict:", errors.Is(err, eventlog.ErrConflict))

	for e, err := range eventlog.Events(log.Read(ctx, "ticket-7", 0)) {
		if err != nil {
			panic(err)
		}
		fmt.Println(e.Seq, e.Body.Kind())
		if spoke, ok := e.Body.(*eventlog.UserSpoke); ok {
			fmt.Println(spoke.Content.Text())
		}
	}
	// Output:
	// conflict: true
	// 1 started
	// 2 user_spoke
	// Hello.
}
