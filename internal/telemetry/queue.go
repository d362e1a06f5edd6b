package telemetry

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

const (
	maxQueuedSpans = 2048
	// fullQueueWait is how long to wait for room in the queue, so that a burst loses nothing while the collector keeps
	// up.
	fullQueueWait = 2 * time.Second
	// sendTimeout is for an exporter that has no timeout of its own.
	sendTimeout = time.Minute
	// logErrorEvery keeps a collector that refuses at once from filling the caller's log.
	logErrorEvery = 10 * time.Second
)

// queue stands between following and the collector, so that the metrics keep up when the spans cannot.
type queue struct {
	*Exporter
	spans chan *span
	// dropped and stalled belong to the goroutine that calls offer. stalled counts the spans dropped since there was
	// last room.
	dropped, stalled int
}

func newQueue(x *Exporter) *queue {
	return &queue{Exporter: x, spans: make(chan *span, maxQueuedSpans)}
}

func (q *queue) offer(s *span) {
	select {
	case q.spans <- s:
		q.logDrops()
		return
	default:
	}
	if q.stalled == 0 {
		select {
		case q.spans <- s:
			return
		case <-time.After(fullQueueWait):
			q.config.Logger.Warn("the collector is behind, so spans are being dropped")
		}
	}
	q.dropped++
	q.stalled++
}

func (q *queue) logDrops() {
	if q.stalled > 0 {
		q.config.Logger.Warn("spans were dropped", "spans", q.stalled)
	}
	q.stalled = 0
}

func (q *queue) close() {
	q.logDrops()
	close(q.spans)
}

// deliver sends whatever is queued, with no timer, until the queue is closed.
func (q *queue) deliver(ctx context.Context) (report Report) {
	var b batch
	complaints := rate.Sometimes{Interval: logErrorEvery}
	for s := range q.spans {
		if full := b.add(s); !full && len(q.spans) > 0 {
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, sendTimeout)
		if err := q.send(attempt, &b, &report); err != nil {
			complaints.Do(func() { q.config.Logger.Error("spans were lost", "so_far", report.Lost, "error", err) })
		}
		cancel()
	}
	return report
}
