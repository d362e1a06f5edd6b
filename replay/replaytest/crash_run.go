package replaytest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

const (
	crashSession = "crash-test"
	runLimit     = time.Minute
	maxAnswers   = 1000 // that one message may need
)

// run is one session in one world, with at most one crash.
type run struct {
	World
	messages []string
	at       int // the append at which it crashes
	fault    logtest.Fault
	points   points // has the point inside a tool at which it crashes instead

	answered int          // messages
	skipped  atomic.Int64 // how far its clock has been put forward

	appends int
	crash   []eventlog.Event // of the append at which it crashed, if it came so far
	result  runtime.Result
	events  []eventlog.Event
	effects []string
}

func (r *run) play(ctx context.Context) (err error) {
	if (r.Agent == nil) == (r.Resolver == nil) || r.Effects == nil || len(r.messages) == 0 {
		return errors.New("it needs a World with Agent and Effects, or Resolver in place of Agent, and a message")
	}
	log := logtest.Memory()
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()

	dying := &crashRecorder{Log: &logtest.Faulty{Log: log, Plan: r.plan}}
	watch := func(s *runtimeext.Settings) { s.EditAgent = r.points.watch }
	if err = r.process(ctx, dying, watch); dying.last != nil {
		r.crash, err = dying.last, r.process(ctx, log)
	}
	r.readTree(context.WithoutCancel(ctx), log)
	if err != nil {
		return err
	}
	effects, err := r.Effects()
	r.effects = slices.Sorted(slices.Values(effects))
	return err
}

// readTree reads the events of the session and its children, which are all that the log holds. It ignores errors, since
// the runtime has reported a log that cannot be read.
func (r *run) readTree(ctx context.Context, log eventlog.Log) {
	for stream, err := range log.Sessions(ctx) {
		if err != nil {
			return
		}
		for e, err := range eventlog.Events(log.Read(ctx, stream.Session, 0)) {
			if err == nil {
				r.events = append(r.events, e)
			}
		}
	}
}

func (r *run) plan(n int) logtest.Fault {
	if r.points.died.Load() {
		return logtest.CrashBefore
	}
	if r.appends = n; n == r.at {
		return r.fault
	}
	return logtest.NoFault
}

func (r *run) now() time.Time { return time.Now().Add(time.Duration(r.skipped.Load())) }

// process is the life of one process. Like a real client, it sends again the message that the last process did not see
// answered.
func (r *run) process(ctx context.Context, log eventlog.Log, options ...runtime.Option) error {
	options = append(options, runtime.OnDemand(), runtime.WithClock(r.now), runtime.WithLogger(slog.New(slog.DiscardHandler)))
	rt, err := runtime.Open(ctx, log, r.agents(), options...)
	if err != nil {
		return err
	}
	defer rt.Close()
	for ; r.answered < len(r.messages); r.answered++ {
		options := append(slices.Clip(r.Send), runtime.Once(fmt.Sprint(r.answered)))
		result, err := rt.Send(ctx, crashSession, r.messages[r.answered], options...)
		if errors.Is(err, runtime.ErrEnded) {
			return nil
		}
		if r.result = result; err == nil {
			err = r.settle(ctx, rt)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settle plays the people whom the session waits for. A session that pauses again at once is left paused.
func (r *run) settle(ctx context.Context, rt *runtime.Runtime) (err error) {
	pausedAt := -1
	for range maxAnswers {
		switch {
		case r.result.Status == projector.StatusPaused && r.result.Turns != pausedAt:
			pausedAt, err = r.result.Turns, rt.Resume(ctx, crashSession)
		case r.result.Status == projector.StatusWaiting && len(r.result.Pending) > 0:
			err = r.answer(ctx, rt, r.result.Pending[0])
		default:
			return nil
		}
		if err != nil && !errors.Is(err, runtime.ErrNotPending) { // a timer may have come first
			return err
		}
		if r.result, err = rt.Wait(ctx, crashSession); err != nil {
			return err
		}
	}
	return fmt.Errorf("it still waits after %d answers", maxAnswers)
}

// answer plays a careful person, who knows nothing of a call in doubt, and so lets nothing repeat it.
func (r *run) answer(ctx context.Context, rt *runtime.Runtime, p projector.Pending) error {
	switch suspended := p.Reason == projector.WaitCompletion || p.Reason == projector.WaitQuestion; {
	case suspended && r.Complete != nil:
		return rt.Complete(ctx, crashSession, p.Call, r.Complete(p))
	case suspended && p.Until.IsZero():
		return fmt.Errorf("%s waits for ever, unless the world has a Complete", p.Tool)
	case suspended, p.Reason == projector.WaitInDoubt && !p.Until.IsZero(): // it lapses then, or its reconcile check is asked again
		r.skipped.Add(int64(max(p.Until.Sub(r.now()), 0)))
		return nil
	case p.Reason == projector.WaitInDoubt:
		return rt.Resolve(ctx, crashSession, p.Call, eventlog.OutcomeUnknown)
	case p.Repeats != "" || r.Refuse != nil && r.Refuse(p):
		return rt.Deny(ctx, crashSession, p.Call)
	}
	return rt.Approve(ctx, crashSession, p.Call)
}

// crashRecorder keeps the append at which a log crashed.
type crashRecorder struct {
	eventlog.Log
	once sync.Once
	last []eventlog.Event
}

func (w *crashRecorder) Append(ctx context.Context, session string, after eventlog.Head, records []eventlog.Record) error {
	err := w.Log.Append(ctx, session, after, records)
	if errors.Is(err, logtest.ErrInjected) {
		w.once.Do(func() {
			for _, record := range records {
				e, _ := record.Decode() // the runtime has just sealed it
				w.last = append(w.last, e)
			}
		})
	}
	return err
}
