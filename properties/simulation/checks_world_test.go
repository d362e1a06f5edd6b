package simulation

// The checks of what reaches the model and the tools.

import (
	"reflect"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

// useStart finds the stored decision that lets a process run something now: its latest, which it has not used yet.
func (l *ledger) useStart(by *process, b *book, starts []*start, what string) *start {
	l.effects++
	l.note(by.name, "enters "+what)
	for _, s := range slices.Backward(starts) {
		if s.by != by {
			continue
		}
		if s.used {
			break
		}
		if s.used = true; s.orphaned || l.killed && s.killedBy == l.switches {
			l.fail(nothingAfterStop, "%s enters %s, which it committed to after a stop", by.name, what)
		}
		if b.stopping {
			l.reached[overtaken]++
		}
		return s
	}
	l.fail(durableBeforeEffect, "%s enters %s, and has stored no start for that", by.name, what)
	return nil
}

func (l *ledger) modelEntered(by *process, request runtime.Request) {
	var asked []*start
	b := l.book(request.Session)
	if b != nil {
		asked = b.asked
	}
	if s := l.useStart(by, b, asked, "the model for "+request.Session); s != nil && !reflect.DeepEqual(s.request, request) {
		l.fail(requestIsRebuilt, "the model is asked\n%+v\nand the log gives\n%+v", request, s.request)
	}
	var open []eventlog.ToolCall
	for _, m := range append(slices.Clip(request.Messages), eventlog.Message{}) {
		text := m.Content.Text()
		if given := l.replies[text]; strings.Contains(text, rudeWord) || m.Role == eventlog.RoleAssistant && (given == nil || !given.committed) {
			l.fail(rejectedStaysOut, "turn %d of %s shows the model %.40q", request.Turn, request.Session, text)
		}
		l.checkResults(request, open, m)
		open = m.Content.Calls()
	}
}

// checkResults holds a message to the calls of the one before it.
func (l *ledger) checkResults(request runtime.Request, open []eventlog.ToolCall, m eventlog.Message) {
	if (len(open) > 0) != (m.Role == eventlog.RoleTool) || len(open) > 0 && len(m.Content) != len(open) {
		l.fail(oneOutcome, "the model is shown %d calls, and then %+v", len(open), m)
		return
	}
	for i, made := range open {
		if result := m.Content[i].Result; result.Call != made.ID {
			l.fail(callOrder, "the result of %s stands where that of %s should", result.Call, made.ID)
		} else if outcome := l.calls[made.ID].outcome; result.Outcome != outcome && !isPlaceholder(request, result) {
			l.fail(oneOutcome, "the model is told %s of %s, whose outcome is %s", result.Outcome, made.ID, outcome)
		}
	}
}

// toolEntered is nil for a call that the log does not have.
func (l *ledger) toolEntered(by *process, given runtime.Call) *call {
	c := l.calls[given.ID]
	if c == nil {
		l.useStart(by, nil, nil, given.Tool+" for "+given.ID)
		return nil
	}
	l.useStart(by, c.book, c.starts, given.Tool+" for "+given.ID)
	c.runs = append(c.runs, given)
	if len(c.runs) > 1 {
		l.checkRerun(c, given)
	}
	if other := l.keys[given.Key]; other != nil && other != c {
		l.fail(stableKeys, "%s has the key of %s", c.id, other.id)
	}
	l.keys[given.Key] = c
	l.checkAllowed(c, given)
	return c
}

func (l *ledger) checkRerun(c *call, given runtime.Call) {
	switch c.tool {
	case toolLook:
		l.reached[readAgain]++
	case toolPut:
		l.reached[idempotentAgain]++
	default:
		l.fail(noRepeatedWrite, "the write %s runs a second time", c.id)
	}
	if first := c.runs[0]; first.Key != given.Key || first.Args != given.Args {
		l.fail(stableKeys, "%s runs again with another key or other arguments", c.id)
	}
}

func (l *ledger) checkAllowed(c *call, given runtime.Call) {
	asWritten := given.Args == c.args || given.Args == editedArgs && c.mayBeEdited
	if !asWritten || given.Tool != c.tool || c.args == cutArgs || c.args == mistypedArgs || c.reply.Finish == eventlog.FinishLength {
		l.fail(argumentsAsWritten, "%s runs with %s; the model wrote %s, and its finish was %q", c.id, given.Args, c.args, c.reply.Finish)
	}
	if strings.Contains(c.reply.Content.Text(), rudeWord) {
		l.fail(rejectedStaysOut, "%s runs, though its reply was rejected", c.id)
	}
	needsApproval := c.asks && c.tool != toolLook || l.terms.hooks && given.Args == heldArgs
	if needsApproval && !c.permitted && !l.granted[c.tool] || l.terms.hooks && given.Args == refusedArgs {
		l.fail(policyHolds, "%s runs, though nobody has let it", c.id)
	}
}

// takeEffect reports whether the world takes a call's request, as it does until the deadline.
func (l *ledger) takeEffect(c *call) bool {
	if l.latest >= c.deadline {
		return false
	}
	l.note("world", "carries out "+c.id)
	c.happened = true
	l.checkTruth(c)
	return true
}

// checkTruth holds an outcome to what has happened, and to what still may. A read may fail after it has looked.
func (l *ledger) checkTruth(c *call) {
	happened := c.happened || c.handedOver
	mayHappen := happened || c.underWay > 0 && l.latest < c.deadline
	denied := c.outcome != "" && !c.outcome.Ran() || c.outcome == eventlog.OutcomeError && c.child == ""
	if c.outcome == eventlog.OutcomeOK && !happened || denied && mayHappen && c.tool != toolLook && c.tool != toolAsk {
		l.fail(truthfulOutcome, "%s has the outcome %s; it has happened: %t; it has or still may: %t", c.id, c.outcome, happened, mayHappen)
	}
}
