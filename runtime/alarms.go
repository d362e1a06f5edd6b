package runtime

import (
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// A session at rest has at most one alarm. The methods that set or clear one need rt.mu to be held.

func (rt *Runtime) clearAlarm(session string) {
	if alarm := rt.alarms[session]; alarm != nil {
		alarm.Stop()
		delete(rt.alarms, session)
	}
}

func (rt *Runtime) setAlarm(session string, wait time.Duration, ring func()) {
	rt.clearAlarm(session)
	if rt.life.Err() == nil {
		rt.alarms[session] = time.AfterFunc(wait, ring)
	}
}

func (rt *Runtime) wakeAt(session string, deadline, latest eventlog.Time, tries int) {
	if deadline == 0 {
		rt.clearAlarm(session)
		return
	}
	wait := deadline.Sub(max(eventlog.At(rt.now()), latest)).Duration()
	req := newRequest(timeIs(deadline))
	req.tries = tries
	rt.setAlarm(session, wait, func() { rt.driverFor(session, req) })
}

// A session whose driver failed is looked at again this often, after waits that double from the first: 14 minutes in all.
const (
	maxPickUps      = 13
	firstPickUpWait = 100 * time.Millisecond
)

// tryAgain keeps a wake-up from being lost to a lease that was held for a moment, or to a fault that passes.
func (rt *Runtime) tryAgain(session string, failure error, tries int) {
	lasting := isAny(failure, ErrClosed, ErrNotOurs, eventlog.ErrClosed, eventlog.ErrTooNew, eventlog.ErrTooLarge, eventlog.ErrDamaged)
	if rt.onDemand || lasting || tries == maxPickUps {
		return
	}
	rt.setAlarm(session, firstPickUpWait<<tries, func() {
		rt.mu.Lock()
		defer rt.mu.Unlock()
		if rt.life.Err() == nil {
			rt.clearAlarm(session)
			rt.running.Go(func() { rt.pickUpAgain(session, tries+1) })
		}
	})
}

func (rt *Runtime) pickUpAgain(session string, tries int) {
	head, err := rt.log.Head(rt.life, session)
	if err == nil && head.Seq > 0 {
		err = rt.pickUp(rt.life, eventlog.Stream{Session: session, Head: head}, tries)
	}
	rt.tryAgainIf(err, session, tries)
}

// tryAgainIf takes rt.mu itself.
func (rt *Runtime) tryAgainIf(failure error, session string, tries int) {
	if failure != nil {
		rt.mu.Lock()
		defer rt.mu.Unlock()
		rt.tryAgain(session, failure, tries)
	}
}

// timeIs is the input of a timer that has run out.
func timeIs(now eventlog.Time) inputFunc {
	return func(s *fold.State) ([]eventlog.Event, error) { return wakeBy(now, s), nil }
}

// wakeBy records that a time has come, if the session waits for it or for an earlier one.
func wakeBy(now eventlog.Time, s *fold.State) []eventlog.Event {
	if deadline := s.Deadline(); deadline != 0 && deadline <= now {
		return []eventlog.Event{{At: now, Body: &eventlog.Woke{}}}
	}
	return nil
}
