package driver

import (
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// A session at rest has no driver, and at most one alarm that will start one. The methods that set or clear an alarm
// need p.mu to be held.

func (p *Pool) clearAlarm(session string) {
	if alarm := p.alarms[session]; alarm != nil {
		alarm.Stop()
		delete(p.alarms, session)
	}
}

func (p *Pool) setAlarm(session string, wait time.Duration, ring func()) {
	p.clearAlarm(session)
	if p.lifetime.Err() == nil {
		p.alarms[session] = time.AfterFunc(wait, ring)
	}
}

// wakeAt sets the alarm for a session's deadline, or clears it if there is none. latest is the session's own latest
// time.
func (p *Pool) wakeAt(session string, deadline, latest eventlog.Time, tries int) {
	if deadline == 0 {
		p.clearAlarm(session)
		return
	}
	wait := deadline.Sub(max(eventlog.At(p.now()), latest)).Duration()
	req := newRequest(timerInput(deadline))
	req.tries = tries
	p.setAlarm(session, wait, func() { p.driverFor(session, req) })
}

// A session whose driver has failed is tried again after waits that double up to a limit. That goes on for 12 minutes,
// or for a day if its agent cannot be had, since the outage of a service's database must not strand its sessions.
const (
	maxPickUps, maxUnresolvedPickUps = 13, 300
	firstPickUpWait, maxPickUpWait   = 100 * time.Millisecond, 5 * time.Minute
)

// retryLater sets an alarm to pick a session up again, so that its work is not lost to a transient fault or to a lease
// that was held for a moment.
func (p *Pool) retryLater(session string, failure error, tries int) {
	lasting := isAny(failure, ErrClosed, operator.ErrNotOurs, eventlog.ErrClosed, eventlog.ErrTooNew, eventlog.ErrTooLarge, eventlog.ErrDamaged, eventlog.ErrPruned)
	limit := maxPickUps
	if isUnresolved(failure) {
		limit = maxUnresolvedPickUps
	}
	if p.onDemand || lasting || tries >= limit {
		return
	}
	p.setAlarm(session, min(firstPickUpWait<<min(tries, maxPickUps), maxPickUpWait), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.lifetime.Err() == nil {
			p.clearAlarm(session)
			p.running.Go(func() { p.pickUpAgain(session, tries+1) })
		}
	})
}

func (p *Pool) pickUpAgain(session string, tries int) {
	head, err := p.log.Head(p.lifetime, session)
	if err == nil && head.Seq > 0 {
		err = p.pickUp(p.lifetime, eventlog.Stream{Session: session, Head: head}, tries)
	}
	p.retryLaterIf(err, session, tries)
}

// retryLaterIf is retryLater for an error that may be nil. It takes p.mu itself.
func (p *Pool) retryLaterIf(failure error, session string, tries int) {
	if failure != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.retryLater(session, failure, tries)
	}
}

// timerInput is the request of a timer that has run out.
func timerInput(now eventlog.Time) operator.InputFunc {
	return func(s *fold.State) ([]eventlog.Event, error) { return wakeEvents(now, s), nil }
}

// wakeEvents records that a time has come, if the session waits for it or for an earlier one.
func wakeEvents(now eventlog.Time, s *fold.State) []eventlog.Event {
	if deadline := s.Deadline(); deadline != 0 && deadline <= now {
		return []eventlog.Event{{At: now, Body: &eventlog.Woke{}}}
	}
	return nil
}
