package timeline

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// extended adds to a guarded session's latest reply. records are all the calls of its turn, the new ones included.
func (t *Timeline) extended(step *Step, b *eventlog.ReplyExtended, records []fold.Call) {
	proposed := b.More.Content.Calls()
	for i := 0; i < len(records) && len(proposed) > 0; i++ {
		if i >= len(t.calls) {
			t.calls = append(t.calls, &Call{Proposed: proposed[min(len(step.Added), len(proposed)-1)]})
			step.Added = append(step.Added, t.calls[i])
		}
		t.calls[i].Call, t.calls[i].BatchSize = &records[i], len(records) // The records may have moved.
	}
	if a := t.attempt; a != nil && a.Reply != nil && a.Asked.Request == b.More.Request {
		step.Attempt, a.Reply = a, fold.Extended(a.Reply, b)
		if len(step.Added) > 0 {
			a.Calls = t.calls
		}
	}
}

// extendedBatch returns the records of a timeline without a fold, with the calls that an event adds.
func (t *Timeline) extendedBatch(b *eventlog.ReplyExtended) (records []fold.Call) {
	for _, c := range t.calls {
		records = append(records, *c.Call)
	}
	for _, added := range t.newBatch(b.More.Content.Calls(), b.Calls) {
		added.Position = len(records) + 1
		records = append(records, added)
	}
	return records
}
