package replay

import (
	"cmp"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Events change hands in batches, few enough to keep their memory small and enough to be worth waking a goroutine for.
const (
	batchEvents  = 32
	batchesAhead = 32
)

// These say how many of a session's events are folded on the goroutine that reads them, before a second one takes over.
const (
	// inlineAlone is for a session that is replayed by itself, while other cores may be idle.
	inlineAlone = 4 * batchEvents
	// inlineAmongMany is for a set of sessions. Those keep every core busy, so only a long one gains from a second goroutine.
	inlineAmongMany = 4096
)

// applyEach shows each event to before, and then applies it to s. Reading and decoding cost about as much as those two
// steps, so after the first inline events the two halves run side by side, on two goroutines.
func applyEach(s *fold.State, events iter.Seq2[eventlog.Event, error], inline int, before func(eventlog.Event)) (readErr error) {
	f := folder{state: s, before: before}
	var batch []eventlog.Event
	read := 0
	for e, err := range events {
		if readErr = err; err != nil {
			break
		}
		if read++; read <= inline {
			if err := f.apply(e); err != nil {
				return err
			}
		} else if batch = append(batch, e); len(batch) == batchEvents {
			if !f.pass(batch) {
				break
			}
			batch = make([]eventlog.Event, 0, batchEvents)
		}
	}
	return cmp.Or(f.finish(batch), readErr)
}

type folder struct {
	state   *fold.State
	before  func(eventlog.Event)
	batches chan []eventlog.Event // nil until the goroutine has started
	done    chan struct{}
	err     error // set by the time that done is closed
}

// pass hands a batch to the goroutine, and reports whether that is still folding.
func (f *folder) pass(batch []eventlog.Event) bool {
	if f.batches == nil {
		f.batches, f.done = make(chan []eventlog.Event, batchesAhead), make(chan struct{})
		go func() {
			defer close(f.done)
			for batch := range f.batches {
				if f.err = f.apply(batch...); f.err != nil {
					return
				}
			}
		}()
	}
	select {
	case f.batches <- batch:
		return true
	case <-f.done:
		return false
	}
}

func (f *folder) finish(last []eventlog.Event) error {
	if f.batches != nil {
		close(f.batches)
		<-f.done
	}
	if f.err != nil {
		return f.err
	}
	return f.apply(last...)
}

func (f *folder) apply(batch ...eventlog.Event) error {
	for _, e := range batch {
		f.before(e)
		if err := f.state.Apply(e); err != nil {
			return err
		}
	}
	return nil
}
