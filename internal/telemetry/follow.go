package telemetry

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/lru"
)

const (
	// maxTracers bounds the sessions in memory. An evicted session is read again from its start when it next changes.
	maxTracers = 4096
	// shutdownGrace is how long following may take to end.
	shutdownGrace = 5 * time.Second
	// A log announces an append a little after the append has returned. After quietSteps waits in silence, it is taken
	// to have nothing more. The waits are counted, and not timed as one, so that a stall of this process is not
	// mistaken for silence.
	quietSteps, quietStep = 4, 50 * time.Millisecond
)

// Follow exports whatever is appended to the log from its return until ctx ends. Each span is sent when it ends,
// and is whole even if it began before. It holds up no run: if the collector is down or too slow, spans are lost,
// which is logged, and [Exporter.Export] can send them later under the same ids.
//
// wait returns once following is over. After ctx ends, it takes up to five seconds to send what is left,
// so close the log only then. The error is nil unless the log ended first.
func (x *Exporter) Follow(ctx context.Context, log eventlog.Log) (wait func() (Report, error), err error) {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	changes, err := log.Changes(life)
	if err != nil {
		end()
		return nil, fmt.Errorf("follow the log: %w", err)
	}
	tracers := lru.New[string, *tracer](maxTracers)
	f := &follower{Exporter: x, log: log, tracers: tracers, queue: newQueue(x)}
	endSoon := sync.OnceFunc(func() { time.AfterFunc(shutdownGrace, end) })
	forget := context.AfterFunc(ctx, endSoon)
	var (
		work sync.WaitGroup
		sent Report
	)
	work.Go(func() {
		defer end()
		sent = f.queue.deliver(life)
	})
	work.Go(func() {
		f.err = f.run(life, ctx.Done(), changes)
		f.queue.close()
		forget()
		endSoon()
	})
	return func() (Report, error) {
		work.Wait()
		return Report{Sent: sent.Sent, Untimed: f.report.Untimed, Lost: sent.Lost + f.queue.dropped}, f.err
	}, nil
}

type follower struct {
	*Exporter
	log     eventlog.Log
	tracers *lru.Cache[string, *tracer] // nil for a session whose events cannot be read as a session
	queue   *queue
	report  Report
	err     error
}

func (f *follower) run(ctx context.Context, stop <-chan struct{}, changes <-chan eventlog.Change) error {
	for {
		select {
		case change, open := <-changes:
			if open {
				f.catchUp(ctx, change)
				continue
			}
			select {
			case <-stop:
				return nil
			default:
				return fmt.Errorf("follow the log: %w, or can no longer be read", eventlog.ErrClosed)
			}
		case <-stop:
			f.drain(ctx, changes)
			return nil
		}
	}
}

func (f *follower) drain(ctx context.Context, changes <-chan eventlog.Change) {
	enough := time.After(shutdownGrace / 4) // A busy log is never quiet, and sending the queued spans needs the rest.
	for quiet := 0; quiet < quietSteps; quiet++ {
		select {
		case <-enough:
			return
		case change, open := <-changes:
			if !open {
				f.config.Logger.Warn("telemetry ended before it had caught up with the log")
				return
			}
			f.catchUp(ctx, change)
			quiet = -1
		case <-time.After(quietStep):
		}
	}
}

// catchUp exports the events of a change. It reads any earlier events only for the spans that they leave open.
func (f *follower) catchUp(ctx context.Context, change eventlog.Change) {
	if strings.HasPrefix(change.Session, eventlog.SystemPrefix) {
		if pruned, isTombstone := strings.CutPrefix(change.Session, eventlog.TombstonePrefix); isTombstone {
			f.tracers.Remove(pruned) // Its open spans may hold its text.
		}
		return
	}
	session, found := f.tracers.Get(change.Session)
	if !found {
		session = newTracer(change.Session, f.config.Content)
		f.tracers.Add(change.Session, session)
	}
	if session == nil {
		return
	}
	for e, err := range eventlog.Events(f.log.Read(ctx, change.Session, session.seq)) {
		if err == nil && e.Seq > change.Head.Seq { // A later change announces this event.
			return
		}
		if err == nil {
			if err = session.apply(e); err != nil {
				f.tracers.Add(change.Session, nil)
			}
		}
		if err != nil {
			f.config.Logger.Error("telemetry leaves out a session's events", "session", change.Session, "after", max(session.seq, change.After), "error", err)
			return
		}
		if e.Seq > change.After {
			f.meters.record(ctx, session.emitted.measurements)
			for _, s := range f.sendable(session.emitted.spans, &f.report) {
				f.queue.offer(s)
			}
		}
	}
}
