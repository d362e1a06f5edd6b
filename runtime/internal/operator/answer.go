package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/procmark"
)

// Answer is a person's answer to a call that waits for one.
type Answer struct {
	// Call is the call's id, and Stage is where it must be waiting.
	Call  string
	Stage fold.Stage
	// Key sums up the answer, so that giving the same one again records nothing.
	Key      string
	Approves bool
	Author   eventlog.Author
	// Input makes the event to record.
	Input func(*fold.State, *fold.Call) (eventlog.Input, error)
}

// Answer records an answer in the session that made the call: the one named, or a descendant.
// The error is an [ErrNotPending] if the call does not wait for it, and an [ErrKilled] for an approval while the kill
// switch is on.
func (r *Recorder) Answer(ctx context.Context, session string, a Answer) error {
	if err := CheckSessionID(session); err != nil {
		return err
	}
	owner, err := r.ownerOf(ctx, session, a.Call)
	if err != nil {
		return err
	}
	var thrown *eventlog.KillSwitched
	if a.Approves {
		if thrown, err = r.Kill.Read(ctx); err != nil {
			return err
		}
	}
	var repeated *eventlog.Author
	err = r.recordGranting(ctx, owner, standingGrant{a.Call, session}, func(s *fold.State) ([]eventlog.Event, error) {
		key := a.Call + ":" + a.Key
		if a.Approves { // after a revocation, the same approval is a new one
			key += fmt.Sprint(":", s.Revocations())
		}
		c := s.Call(a.Call)
		if c != nil && c.AskedAgain > 0 { // so is any answer to a call that has been held again
			key += fmt.Sprint(":", c.AskedAgain)
		}
		switch {
		case s.SeqOfKey(key) > 0:
			var err error
			repeated, err = r.storedAuthor(ctx, s, &a)
			return nil, err
		case c == nil || c.Stage != a.Stage:
			return nil, errMovedOn
		case s.Stopping() != nil:
			stop := s.Stopping()
			return nil, notPending("the session was " + string(stop.Reason) + " by " + cmp.Or(stop.By, "someone"))
		case a.Stage == fold.StageHeld && c.Until != 0 && c.Until <= max(eventlog.At(r.Now()), s.LatestTime()):
			return nil, notPending("nobody answered in time, so the request has lapsed and the call will not run")
		case thrown != nil: // The session would end at once, and close the call as not run.
			return nil, ErrKilled
		}
		body, err := a.Input(s, c)
		return []eventlog.Event{{Key: key, Body: body}}, err
	})
	if errors.Is(err, errMovedOn) || err == nil && repeated != nil {
		err = r.tooLate(ctx, owner, a.Call, repeated)
	}
	if errors.Is(err, ErrNotPending) || errors.Is(err, ErrKilled) {
		return fmt.Errorf("session %s, call %s: %w. %s", session, a.Call, err, a.unrecorded())
	}
	return err
}

// CheckEnded returns an [ErrStillRunning] while a call in doubt may yet take effect. A command outlives a runtime that
// is killed, until it returns or its time is up.
func (r *Recorder) CheckEnded(c *fold.Call) error {
	if pid := procmark.Running(c.Key); pid != 0 {
		return fmt.Errorf("call %s: %w, as process %d, so it may yet take effect. Wait for it or end it, and then look again",
			c.ID, ErrStillRunning, pid)
	}
	if left := c.Deadline.Sub(eventlog.At(r.Now())).Duration(); c.Host != "" && c.Host != procmark.Host() && left > 0 {
		return fmt.Errorf("call %s: %w for all that can be seen from here, since it was started on another machine. "+
			"Answer there, or in %v, when its time is up", c.ID, ErrStillRunning, left.Round(time.Second))
	}
	return nil
}
