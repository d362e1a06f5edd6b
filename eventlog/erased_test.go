package eventlog_test

import (
	"testing"

	"github.com/agentlog/agentlog/eventlog"
)

func TestAnErasedMemoKeepsItsForm(t *testing.T) {
	erased := &eventlog.Forgot{ID: "i", Erased: &eventlog.ErasedEvent{After: "x", Hash: "y"}}
	const want = "\x82\xa4kind\xa6forgot\xa4body\x82\xa2id\xa1i\xa6erased\x82\xa5after\xa1x\xa4hash\xa1y"
	if got := must(eventlog.Seal("m", eventlog.Head{}, eventlog.Event{Body: erased}))[0].Data; string(got) != want {
		t.Errorf("got %q", got)
	}
}
