package fold

import (
	"cmp"

	"github.com/agentlog/agentlog/eventlog"
)

// firstRules is the first version of the rules by which a driver decides. Sessions that were recorded under it must
// still replay exactly, so the fold keeps its ways of counting.
const firstRules = 1

// driver is the part that knows who has claimed the session, and what keeps that driver from starting work.
type driver struct {
	Claim  uint64 // the sequence number of the latest claim
	Host   string // the host of that claim
	Rules  int    // the version of the rules that the claim names
	Active bool   // the claim has not been released
	// Gap is set if the session was taken up in the middle of a run, until it has passed [eventlog.PointResume].
	Gap bool
	// Throttled is the limit on all sessions for which the driver has waited since ThrottledSince.
	Throttled      *eventlog.Throttled
	ThrottledSince eventlog.Time
}

func (d *driver) claim(b *eventlog.Claimed, seq uint64) {
	d.Claim, d.Host, d.Rules, d.Active = seq, b.Host, b.Rules, true
}

func (d *driver) release() { d.Active = false }

func (d *driver) setGap(gap bool) { d.Gap = gap }

func (d *driver) throttle(b *eventlog.Throttled, now eventlog.Time) {
	d.Throttled, d.ThrottledSince = b, cmp.Or(d.ThrottledSince, now)
}

func (d *driver) unthrottle() { d.Throttled, d.ThrottledSince = nil, 0 }

func (d *driver) endRun() {
	d.Gap = false
	d.unthrottle()
}

func (s *State) claimed(b *eventlog.Claimed) {
	s.clock.countWorkUntil(b.WorkedUntil)
	if cutShort := s.InFlight() || !s.driver.Active && s.driver.Claim > 0; cutShort {
		s.progress.interrupt()
	}
	s.driver.claim(b, s.session.Head.Seq)
	s.abandonInFlight()
}

// abandonInFlight gives up on whatever an earlier driver had started or was waiting for.
func (s *State) abandonInFlight() {
	s.driver.unthrottle()
	s.abandonRequest()
	s.batch.interruptRunning()
	s.afterGap()
}

// afterGap has the checks asked again after a time with no driver at work, in which the world may have changed.
func (s *State) afterGap() {
	s.driver.setGap(s.turn.Phase != PhaseIdle || s.turn.FollowUp)
	s.forgetChecks()
}

// admitted ends a wait for a limit on all sessions. What was held back must pass its gate and its hooks again, since
// time has passed and the policy may have changed.
func (s *State) admitted() {
	held := s.driver.Throttled
	if held == nil {
		return
	}
	s.driver.unthrottle()
	s.forgetChecksBeforeStart()
	if c := s.batch.find(held.Call); c != nil {
		s.dropRuling(c)
	} else if !s.InInterim() { // An interim reply meets its budgets when it is asked for.
		s.turn.undoBegin()
	}
}

// Claim returns the sequence number of the latest claim, and whether that claim has not been released.
func (s *State) Claim() (seq uint64, standing bool) { return s.driver.Claim, s.driver.Active }

// RulesVersion is the version of the rules by which the latest driver decided. It is zero if there has been no driver.
func (s *State) RulesVersion() int { return s.driver.Rules }

// NeedsResumeCheck reports whether the session has been taken up after a gap, and has not yet passed [eventlog.PointResume].
func (s *State) NeedsResumeCheck() bool { return s.driver.Gap }

// Throttled returns the limit that keeps the session from starting a call, or nil, and since when the session has waited.
func (s *State) Throttled() (by *eventlog.Throttled, since eventlog.Time) {
	return s.driver.Throttled, s.driver.ThrottledSince
}
