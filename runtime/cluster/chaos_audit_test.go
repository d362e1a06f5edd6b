//go:build unix

package cluster_test

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
)

// fate is what the log says of a call, beside how many lines the ledger has of it.
type fate struct {
	Outcome eventlog.Outcome // empty while it is in doubt
	Lines   int
}

// No other fate is sound.
var (
	done             = fate{eventlog.OutcomeOK, 1}
	notRun           = fate{eventlog.OutcomeNotRun, 0}
	doubtedWritten   = fate{"", 1}
	doubtedUnwritten = fate{"", 0}
)

// maxClaims allows a session a claim for each fault and each reconciliation. More would be workers that spin on it.
const maxClaims = 8

type callID struct{ session, call string }

// audit holds the ledger against the log, once all the workers have gone.
func (c *chaos) audit() {
	lines, steps := c.countLines()
	fates, statuses, children := map[callID]fate{}, map[projector.Status]int{}, 0
	for stream, err := range c.log.Sessions(c.Context()) {
		session := must(stream, err).Session
		status := c.auditSession(session, steps[session])
		for call, outcome := range c.outcomes(session) {
			fates[callID{session, call}] = fate{outcome, lines[callID{session, call}]}
		}
		if strings.HasPrefix(session, rootPrefix) {
			statuses[status]++
		} else {
			children++
		}
	}
	tally := map[fate]int{}
	for call, got := range fates {
		if tally[got]++; !slices.Contains([]fate{done, notRun, doubtedWritten, doubtedUnwritten}, got) {
			c.Errorf("the log and the ledger disagree on %v: %+v", call, got)
		}
	}
	for call := range lines {
		if _, started := fates[call]; !started {
			c.Errorf("%v was written, and the log has no start of it", call)
		}
	}
	for call, want := range c.fates {
		if got := fates[callID{call.Session, call.Call}]; got != want {
			c.Errorf("%+v was hit by a fault: got %+v, want %+v", call, got, want)
		}
	}
	finished, inDoubt := statuses[projector.StatusCompleted], statuses[projector.StatusWaiting]
	if finished+inDoubt != c.posted || children != c.posted/2 {
		c.Errorf("%d sessions were posted, and the log has %v, with %d children", c.posted, statuses, children)
	}
	if !strings.Contains(c.db.journal(), "automatic recovery in progress") {
		c.Error("the database never had to recover")
	}
	c.Logf("%d sessions finished and %d wait in doubt, with %d children. Calls: %d done, %d not run, %d in doubt and written, %d in doubt and not",
		finished, inDoubt, children, tally[done], tally[notRun], tally[doubtedWritten], tally[doubtedUnwritten])
}

// countLines counts by call and by session, and finds whatever was written twice.
func (c *chaos) countLines() (byCall map[callID]int, bySession map[string]int) {
	byCall, bySession = map[callID]int{}, map[string]int{}
	seen := map[entry]bool{}
	for _, e := range c.ledger() {
		for _, identity := range []entry{{Key: e.Key}, {Session: e.Session, Step: e.Step}} {
			if seen[identity] {
				c.Errorf("written twice: %+v", identity)
			}
			seen[identity] = true
		}
		byCall[callID{e.Session, e.Call}]++
		bySession[e.Session]++
	}
	return byCall, bySession
}

func (c *chaos) auditSession(session string, steps int) projector.Status {
	if result := replay.Exact(session, eventlog.Events(c.log.Read(c.Context(), session, 0))); result.Verdict != replay.Unchanged {
		c.Errorf("%s does not replay exactly: %+v", session, result)
	}
	state := must(projector.Load(c.Context(), c.log, session))
	status, pending := state.Status(), state.Pending()
	finished := status == projector.StatusCompleted && (steps == stepsPerSession || strings.HasPrefix(session, parentPrefix))
	// A call that can be reconciled needs nobody.
	inDoubt := status == projector.StatusWaiting && len(pending) == 1 && pending[0].Reason == projector.WaitInDoubt && pending[0].Tool == "plain_write"
	if !finished && !inDoubt {
		c.Errorf("%s is %s after %d steps, and waits for %+v", session, status, steps, pending)
	}
	claims := slices.DeleteFunc(c.events(session), func(e eventlog.Event) bool { return e.Body.Kind() != new(eventlog.Claimed).Kind() })
	if len(claims) > maxClaims {
		c.Errorf("%s was claimed %d times", session, len(claims))
	}
	return status
}

// outcomes has each write that started. It reads the events themselves, so as not to take the projector's word.
func (c *chaos) outcomes(session string) map[string]eventlog.Outcome {
	outcomes := map[string]eventlog.Outcome{}
	settle := func(call string, outcome eventlog.Outcome) {
		switch earlier, started := outcomes[call]; {
		case earlier != "":
			c.Errorf("call %s of %s has two outcomes: %s and %s", call, session, earlier, outcome)
		case started:
			outcomes[call] = outcome
		}
	}
	for _, e := range c.events(session) {
		switch body := e.Body.(type) {
		case *eventlog.CallStarted:
			if _, again := outcomes[body.Call]; again {
				c.Errorf("call %s of %s started twice", body.Call, session)
			} else if body.Child == "" {
				outcomes[body.Call] = ""
			}
		case *eventlog.ToolReturned:
			if !body.InDoubt {
				settle(body.Call, body.Outcome)
			}
		case *eventlog.CallClosed:
			settle(body.Call, body.Outcome)
		}
	}
	return outcomes
}
