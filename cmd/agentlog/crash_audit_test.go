//go:build unix

package main_test

import (
	"errors"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// findings add up some sessions. The last three count only what the latest server did.
type findings struct {
	Completed, InDoubt                     int
	Events, Acknowledged, Doubted, Effects int
	Moved, ModelCalls, Writes              int
}

// audit holds sessions against their receipts and the ledger, while no server runs. The log is then as the kill left it,
// so an effect that came before its start was durable cannot be covered up by a later commit.
func (c *crashes) audit(sessions []*receipts) (found findings) {
	effects := map[string][]string{}
	for effect := range strings.FieldsSeq(c.read(ledgerFile)) {
		session, _, _ := strings.Cut(effect, "/")
		effects[session] = append(effects[session], effect)
	}
	log := must(eventlog.Attach(c.path("agentlog.db")))
	defer log.Close()
	for _, r := range sessions {
		var events []eventlog.Event
		for event, err := range eventlog.Events(log.Read(c.Context(), r.session, 0)) {
			if !errors.Is(err, eventlog.ErrNotFound) {
				events = append(events, must(event, err))
			}
		}
		c.checkReceipts(r, events)
		found.add(r, c.checkEffects(r.session, events, effects[r.session]), events)
		found.Effects += len(effects[r.session])
		r.audited = uint64(len(events))
	}
	return found
}

func (c *crashes) checkReceipts(r *receipts, events []eventlog.Event) {
	for _, head := range r.shown {
		if head.Seq > uint64(len(events)) || events[head.Seq-1].Head != head {
			c.Errorf("%s: event %d was shown, and is lost or changed", r.session, head.Seq)
		}
	}
	recorded := map[string]int{}
	for _, event := range events {
		recorded[inputOf(event.Body)]++
	}
	for _, input := range r.acknowledged {
		if recorded[input] != 1 {
			c.Errorf("%s: %s was acknowledged, and is recorded %d times", r.session, input, recorded[input])
		}
	}
}

// checkEffects folds a session as it goes.
func (c *crashes) checkEffects(session string, events []eventlog.Event, effects []string) *projector.State {
	s, started, approved := projector.New(session), map[string]bool{}, map[string]bool{}
	effectOf := func(call string) string { return strings.Fields(folded(s).Call(call).Args)[1] }
	for _, event := range events {
		check(s.Apply(event))
		switch e := event.Body.(type) {
		case *eventlog.ApprovalGiven:
			approved[e.Call] = true
		case *eventlog.CallStarted:
			effect := effectOf(e.Call)
			if started[effect] || strings.HasSuffix(effect, "/2") && !approved[e.Call] {
				c.Errorf("%s was started again, or with no approval, at event %d", effect, event.Seq)
			}
			started[effect] = true
		case *eventlog.ToolReturned:
			if effect := effectOf(e.Call); e.Outcome != eventlog.OutcomeOK || !slices.Contains(effects, effect) {
				c.Errorf("%s returned %s (%s), and the ledger has %q", effect, e.Outcome, e.Content.Text(), effects)
			}
		}
	}
	for i, effect := range effects {
		if slices.Contains(effects[:i], effect) {
			c.Errorf("%s took effect twice", effect)
		}
		if !started[effect] {
			c.Errorf("%s took effect, and the log has no start of it", effect)
		}
	}
	return s
}

func (f *findings) add(r *receipts, s *projector.State, events []eventlog.Event) {
	f.Events += len(events)
	f.Acknowledged += len(r.acknowledged)
	for _, event := range events {
		_, doubted := event.Body.(*eventlog.CallDoubted)
		countIf(&f.Doubted, doubted)
	}
	countIf(&f.Completed, s.Status() == projector.StatusCompleted && s.Counts().Turns == messagesEach*turnsEach)
	countIf(&f.InDoubt, slices.ContainsFunc(s.Pending(), func(p projector.Pending) bool { return p.Reason == projector.WaitInDoubt }))
	countIf(&f.Moved, s.Head().Seq > r.audited)
	if claim, _ := folded(s).Claim(); claim > r.audited { // or what is in flight is an earlier server's
		countIf(&f.ModelCalls, folded(s).Phase() == fold.PhaseAsked)
		countIf(&f.Writes, slices.ContainsFunc(folded(s).Batch(), func(call fold.Call) bool { return call.Stage == fold.StageRunning }))
	}
}

func countIf(counter *int, holds bool) {
	if holds {
		*counter++
	}
}

// noteFollowed adds what a tail of the whole log has shown to the receipts, and counts it.
func (c *crashes) noteFollowed(tail *process) (events int) {
	bySession := map[string]*receipts{}
	for _, r := range c.sessions {
		bySession[r.session] = r
	}
	for text := range strings.Lines(tail.stdout.String()) {
		var line eventlog.Line
		check(line.UnmarshalJSON([]byte(text)))
		r := bySession[line.Session]
		r.shown = append(r.shown, line.Record.Head)
		events++
	}
	return events
}
