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
	p := pipeline{state: s, before: before}
	var batch []eventlog.Event
	read := 0
	for e, err := range events {
		if readErr = err; err != nil {
			break
		}
		if read++; read <= inline {
			if err := p.apply(e); err != nil {
				return err
			}
		} else if batch = append(batch, e); len(batch) == batchEvents {
			if !p.pass(batch) {
				break
			}
			batch = make([]eventlog.Event, 0, batchEvents)
		}
	}
	return cmp.Or(p.finish(batch), readErr)
}

// pipeline is the half of [applyEach] that folds.
type pipeline struct {
	state   *fold.State
	before  func(eventlog.Event)
	batches chan []eventlog.Event // nil until the goroutine has started
	done    chan struct{}
	err     error // set by the time that done is closed
}

// pass hands a batch to the goroutine, and reports whether that is still folding.
func (p *pipeline) pass(batch []eventlog.Event) bool {
	if p.batches == nil {
		p.batches, p.done = make(chan []eventlog.Event, batchesAhead), make(chan struct{})
		go func() {
			defer close(p.done)
			for batch := range p.batches {
				if p.err = p.apply(batch...); p.err != nil {
					return
				}
			}
		}()
	}
	select {
	case p.batches <- batch:
		return true
	case <-p.done:
		return false
	}
}

func (p *pipeline) finish(last []eventlog.Event) error {
	if p.batches != nil {
		close(p.batches)
		<-p.done
	}
	if p.err != nil {
		return p.err
	}
	return p.apply(last...)
}

func (p *pipeline) apply(batch ...eventlog.Event) error {
	for _, e := range batch {
		p.before(e)
		if err := p.state.Apply(e); err != nil {
			return err
		}
	}
	return nil
}
