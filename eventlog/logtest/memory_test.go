package logtest_test

import (
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
)

func TestMemory(t *testing.T) {
	logtest.Run(t, func(*testing.T) func() eventlog.Log {
		log := logtest.Memory()
		return func() eventlog.Log { return log }
	})
}

func TestMemorySharesNoBytesWithItsCallers(t *testing.T) {
	log := logtest.Memory()
	records, err := eventlog.Seal("s", eventlog.Head{}, eventlog.Event{Body: &eventlog.UserSpoke{Content: eventlog.Text("hello")}})
	if err == nil {
		err = log.Append(t.Context(), "s", eventlog.Head{}, records)
	}
	if err != nil {
		t.Fatal(err)
	}
	clear(records[0].Data)
	for range 2 {
		for r, err := range log.Read(t.Context(), "s", 0) {
			if err != nil || eventlog.CheckChain("s", eventlog.Head{}, r) != nil {
				t.Fatalf("the record has changed: %q, %v", r.Data, err)
			}
			clear(r.Data)
		}
	}
}
