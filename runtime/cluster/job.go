package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

const (
	// jobTime is a job's timeout, which only lets River clear away the jobs of a dead worker. A session that is still
	// running then goes on.
	jobTime = 24 * time.Hour
	// markTime bounds the rest of a job once its session has been driven, so that a hung connection cannot hold one of
	// the worker's slots for a day.
	markTime = time.Minute
	// A session that could not be driven is tried again as soon as it is appended to, or else after a delay that
	// doubles between these bounds.
	afterFault, afterManyFaults = time.Second, 10 * time.Minute
	// A session that this worker refuses may suit another worker, so it is offered again soon, and then less and less
	// often.
	afterRefusal, afterManyRefusals = 200 * time.Millisecond, time.Minute
	// unclaimedAfter is the delay at which no worker seems to want the session.
	unclaimedAfter = 5 * time.Second
	// maxDelays bounds how many sessions' delays a worker remembers.
	maxDelays = 4096
)

// job says that a session was due when it had Seq events.
type job struct {
	Session string `json:"session"`
	Seq     int64  `json:"seq"`
}

func (job) Kind() string { return "agentlog_drive" }

// work drives a session until it ends or must wait. A session that waits for a person therefore has no job.
func (w *Worker) work(ctx context.Context, j *river.Job[job]) error {
	session := j.Args.Session
	rest, err := runtimeext.Drive(ctx, w.Runtime, session)
	if errors.Is(err, runtime.ErrClosed) || ctx.Err() != nil { // it stays due, for another worker
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, markTime)
	defer cancel()
	switch {
	case errors.Is(err, runtime.ErrNotOurs):
		return w.refuse(ctx, session, err)
	case errors.Is(err, eventlog.ErrBusy):
		return w.backOff(ctx, session)
	case err != nil:
		return errors.Join(err, w.backOff(ctx, session))
	}
	w.delays.Remove(session)
	return w.rest(ctx, rest)
}

func (w *Worker) rest(ctx context.Context, s projector.Summary) error {
	switch {
	case s.Deadline != 0:
		return w.postpone(ctx, s, new(time.Until(s.Deadline.Time())))
	case s.NeedsDriver: // its deadline passed just as the driver released it
		return nil
	}
	return w.postpone(ctx, s, nil)
}

// refuse leaves a session for a worker that has another release or configuration of this agent, if the session needs a
// driver at all.
func (w *Worker) refuse(ctx context.Context, session string, why error) error {
	head, err := w.log.Head(ctx, session)
	if err != nil {
		return err
	}
	s, err := projector.Summarize(ctx, w.log, eventlog.Stream{Session: session, Head: head})
	if err != nil {
		return errors.Join(err, w.backOff(ctx, session))
	}
	since := s.Updated
	if timeHasCome := s.Deadline != 0 && s.Deadline <= eventlog.At(time.Now()); timeHasCome {
		since = s.Deadline
	} else if !s.NeedsDriver {
		return w.rest(ctx, s)
	}
	waited := time.Since(since.Time())
	if waited > unclaimedAfter {
		if _, told := w.delays.PeekOrAdd(session, 0); !told {
			w.logger.Warn("agentlog: a session waits for another worker than this one", "session", session, "reason", why)
		}
	}
	return w.postpone(ctx, s, new(min(max(waited/16, afterRefusal), afterManyRefusals)))
}

// backOff delays a session after a fault. It ignores the session's head, which the failed try may itself have moved,
// and it leaves alone a session that someone is driving.
func (w *Worker) backOff(ctx context.Context, session string) error {
	const statement = `update {schema}.sessions set due = now() + $2::interval where id = (select id from {schema}.due where id = $1) and ` + unsynced
	last, _ := w.delays.Get(session)
	wait := min(max(2*last, afterFault), afterManyFaults)
	result, err := w.pool.Exec(ctx, w.sql(statement), session, wait)
	if result.RowsAffected() > 0 {
		w.delays.Add(session, wait)
	}
	return err
}

// postpone makes a session due after a delay, or with a nil delay, at its next append. It does nothing if an append has
// come since the summary was made. The database's clock counts the delay, since ours may differ.
func (w *Worker) postpone(ctx context.Context, s projector.Summary, wait *time.Duration) error {
	const statement = `update {schema}.sessions set due = now() + $3::interval where id = $1 and seq = $2 and ` + unsynced
	_, err := w.pool.Exec(ctx, w.sql(statement), s.Session, int64(s.Head.Seq), wait)
	return err
}

// unsynced lets a transaction commit without a sync. It is for changes whose loss only makes a session due again.
const unsynced = `set_config('synchronous_commit', 'off', true) is not null`
