package web

import (
	"context"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
)

// prefetchEvents reads and decodes events on one core while the caller folds them on another, which shortens the wait
// for a long session.
func prefetchEvents(ctx context.Context, log eventlog.Log, session string, after uint64) iter.Seq2[eventlog.Event, error] {
	const batchEvents, batchesAhead = 64, 4
	return func(yield func(eventlog.Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		batches, failure := make(chan []eventlog.Event, batchesAhead), error(nil)
		go func() {
			defer close(batches)
			var batch []eventlog.Event
			for e, err := range eventlog.Events(log.Read(ctx, session, after)) {
				if failure = err; err != nil {
					break
				}
				if batch = append(batch, e); len(batch) == batchEvents {
					batches <- batch
					batch = make([]eventlog.Event, 0, batchEvents)
				}
			}
			batches <- batch
		}()
		defer func() {
			cancel()
			for range batches { // Wait for the reader to end.
			}
		}()
		for batch := range batches {
			for _, e := range batch {
				if !yield(e, nil) {
					return
				}
			}
		}
		if failure != nil {
			yield(eventlog.Event{}, failure)
		}
	}
}
