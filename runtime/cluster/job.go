package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

const (
	// jobTime only lets River clear away the jobs of a worker that has died. A session that is still at work after it goes on.
	jobTime = 24 * time.Hour
	// A session that could not be driven is tried again after these, or as soon as it is appended to.
	afterFault   = 2 * time.Second
	afterRefusal = time.Minute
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
	rest, err := w.Drive(ctx, session)
	switch {
	case errors.Is(err, eventlog.ErrBusy), errors.Is(err, runtime.ErrClosed), ctx.Err() != nil: // it stays due, for when nobody has it
		return nil
	case errors.Is(err, runtime.ErrNotOurs): // another release or setting of this agent may take it
		return w.putOff(ctx, session, j.Args.Seq, new(afterRefusal))
	case errors.Is(err, eventlog.ErrTooNew), errors.Is(err, eventlog.ErrDamaged):
		return errors.Join(err, w.putOff(ctx, session, j.Args.Seq, new(afterRefusal)))
	case err != nil:
		return errors.Join(err, w.putOff(ctx, session, j.Args.Seq, new(afterFault)))
	case rest.Deadline != 0:
		return w.putOff(ctx, session, int64(rest.Head.Seq), new(time.Until(rest.Deadline.Time())))
	}
	return w.putOff(ctx, session, int64(rest.Head.Seq), nil)
}

// putOff has a session be due after a while, or with none, at its next append. It does nothing if that has come already.
// The wait is counted by the database's clock, which need not be ours.
func (w *Worker) putOff(ctx context.Context, session string, seq int64, wait *time.Duration) error {
	const statement = `update {schema}.sessions set due = now() + $3::interval where id = $1 and seq = $2 and ` + unsynced
	_, err := w.pool.Exec(ctx, w.sql(statement), session, seq, wait)
	return err
}

// unsynced is for what a crash may lose: the session is then only due again.
const unsynced = `set_config('synchronous_commit', 'off', true) is not null`
