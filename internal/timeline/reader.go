package timeline

import (
	"cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Reader folds a session from its first event, and pairs the events as it goes.
type Reader struct {
	// State is the session as of the latest step. Only [Reader.Add] may apply events to it.
	State *fold.State

	timeline Timeline
}

// NewReader returns a reader for a session of which no event has been read.
func NewReader(session string) *Reader { return &Reader{State: fold.New(session)} }

// Add takes the session's next event. It returns an [eventlog.ErrDamaged] if the event cannot follow the earlier ones,
// and an [eventlog.ErrTooNew] if this release cannot act on it. The reader is then of no more use.
func (r *Reader) Add(e eventlog.Event) (Step, error) {
	step := r.timeline.locate(e)
	step.Repeat = r.State.SeqOfKey(e.Key) > 0
	if err := cmp.Or(r.State.Apply(e), r.State.CheckVersion()); err != nil || step.Repeat {
		return step, err
	}
	r.timeline.pair(&step, r.batch)
	if b, ok := e.Body.(*eventlog.ReplyExtended); ok {
		r.timeline.extended(&step, b, r.State.Batch())
	}
	return step, nil
}

// batch is the [batchFunc] of a reader. The fold changes these records in place, and leaves them be once their turn ends.
func (r *Reader) batch([]eventlog.ToolCall, []string) []fold.Call { return r.State.Batch() }
