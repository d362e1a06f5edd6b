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
	// jobTime only lets River clear away the jobs of a worker that has died. A session that is still at work after it goes on.
	jobTime = 24 * time.Hour
	// markTime bounds the rest of a job, once its session has been driven, so that a silent connection keeps no place for a day.
	markTime = time.Minute
	// A session that could not be driven is tried again after waits that double between these, or as soon as it is appended to.
	afterFault, afterManyFaults = time.Second, 10 * time.Minute
	// One that is not this worker's may be another's, so it is offered again soon, and then ever more seldom.
	afterRefusal, afterManyRefusals = 200 * time.Millisecond, time.Minute
	// unclaimedAfter is when it seems to be nobody's.
	unclaimedAfter = 5 * time.Second
	// maxSetbacks is of how many sessions a worker remembers that it could not drive them.
	maxSetbacks = 4096
)

// job says that a session was due when it had Seq events.
type job struct {
	Session string `json:"session"`
	Seq     int64  `json:"seq"`
}

func (job) Kind() string { return "agentlog_drive" }

// work drives a session until it is at rest, so one that waits for a person has no job.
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
	w.setbacks.Remove(session)
	return w.rest(ctx, rest)
}

func (w *Worker) rest(ctx context.Context, s projector.Summary) error {
	switch {
	case s.Deadline != 0:
		return w.putOff(ctx, s, new(time.Until(s.Deadline.Time())))
	case s.NeedsDriver: // its time came as it was let go
		return nil
	}
	return w.putOff(ctx, s, nil)
}

// refuse leaves a session to the workers of another release or setting of this agent, if it needs one at all.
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
		if told, _ := w.setbacks.ContainsOrAdd(session, 0); !told {
			w.logger.Warn("agentlog: a session waits for another worker than this one", "session", session, "reason", why)
		}
	}
	return w.putOff(ctx, s, new(min(max(waited/16, afterRefusal), afterManyRefusals)))
}

// backOff does not go by the session's head, which the failed try may itself have moved. It leaves alone a session that someone is driving.
func (w *Worker) backOff(ctx context.Context, session string) error {
	const statement = `update {schema}.sessions set due = now() + $2::interval where id = (select id from {schema}.due where id = $1) and ` + unsynced
	last, _ := w.setbacks.Get(session)
	wait := min(max(2*last, afterFault), afterManyFaults)
	result, err := w.pool.Exec(ctx, w.sql(statement), session, wait)
	if result.RowsAffected() > 0 {
		w.setbacks.Add(session, wait)
	}
	return err
}

// putOff has a session be due after a while, or with none, at its next append. It does nothing if that has come already.
// The wait is counted by the database's clock, which need not be ours.
func (w *Worker) putOff(ctx context.Context, s projector.Summary, wait *time.Duration) error {
	const statement = `update {schema}.sessions set due = now() + $3::interval where id = $1 and seq = $2 and ` + unsynced
	_, err := w.pool.Exec(ctx, w.sql(statement), s.Session, int64(s.Head.Seq), wait)
	return err
}

// unsynced is for what a crash may lose: the session is then only due again.
const unsynced = `set_config('synchronous_commit', 'off', true) is not null`
