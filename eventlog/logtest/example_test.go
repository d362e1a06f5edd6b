package logtest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
)

// An append can be stored though its caller is told that it failed. Only the head says which.
func ExampleFaulty() {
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

	faulty := &logtest.Faulty{Log: log, Plan: func(int) logtest.Fault { return logtest.FailAfter }}
	_, err = eventlog.Append(ctx, faulty, "s", eventlog.Head{}, eventlog.Event{Body: &eventlog.Started{}})
	fmt.Println("failed:", errors.Is(err, logtest.ErrInjected))

	head, err := log.Head(ctx, "s")
	fmt.Println("events:", head.Seq, err)
	// Output:
	// failed: true
	// events: 1 <nil>
}
