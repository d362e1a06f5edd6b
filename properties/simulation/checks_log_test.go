package simulation

// The checks of each append, made as the disk takes it.

import (
	"reflect"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// maxAskedSize is room for a request's number, digest, model and estimate, and for none of its messages.
const maxAskedSize = 160

func (l *ledger) stored(by *process, session string, records []eventlog.Record) {
	events, err := collect(eventlog.Events(yielding(records, nil)))
	if err != nil {
		l.fail(foldsAgree, "%s stored what cannot be read: %v", by.name, err)
	}
	l.noteAppend(by.name, session, events)
	for i, e := range events {
		l.latest = max(l.latest, e.At)
		l.count(e)
		if _, asks := e.Body.(*eventlog.ModelAsked); asks && len(records[i].Data) > maxAskedSize {
			l.fail(requestIsRebuilt, "event %d of %s takes %d bytes to ask the model", e.Seq, session, len(records[i].Data))
		}
		if !strings.HasPrefix(session, eventlog.SystemPrefix) {
			l.enter(by, session, e, i == 0)
		} else if switched, ok := e.Body.(*eventlog.KillSwitched); ok && switched.On != l.killed {
			l.killed = switched.On
			l.switches++
		}
	}
}

func (l *ledger) enter(by *process, session string, e eventlog.Event, opensAppend bool) {
	if started, ok := e.Body.(*eventlog.Started); ok {
		b := &book{id: session, parent: l.book(started.Parent), state: projector.New(session)}
		l.books = append(l.books, b)
	}
	b := l.book(session)
	if !e.Observed { // else it is a fork's copy
		l.checkPlace(b, e, opensAppend)
		l.checkAuthor(by, b, e)
		l.checkTier(b, e)
		l.followControl(b, e)
		l.followTurn(b, e)
		l.followWait(b, e)
		l.followCall(by, b, e)
	}
	b.events = append(b.events, e)
	if err := b.state.Apply(e); err != nil {
		l.fail(foldsAgree, "%v", err)
	}
	if _, asks := e.Body.(*eventlog.ModelAsked); asks && !e.Observed {
		s := l.newStart(by, b, e)
		s.request, b.asked = b.state.Request(), append(b.asked, s)
	}
}

func (l *ledger) checkPlace(b *book, e eventlog.Event, opensAppend bool) {
	if len(b.events) == 0 {
		return
	}
	previous := b.events[len(b.events)-1]
	if e.At < previous.At && !previous.Observed {
		l.fail(timeNeverGoesBack, "event %d of %s is earlier than the one before it", e.Seq, b.id)
	}
	_, follows := e.Body.(eventlog.Decision)
	if checked, ok := e.Body.(*eventlog.Checked); ok {
		follows = !slices.Contains([]eventlog.Point{eventlog.PointGoal, eventlog.PointResume, eventlog.PointReconcile}, checked.Point)
	}
	if opensAppend && follows && eventlog.FromDriver(previous.Body) {
		l.fail(oneCommitPerInput, "event %d of %s has a commit apart from the input that led to it", e.Seq, b.id)
	}
}

func (l *ledger) checkAuthor(by *process, b *book, e eventlog.Event) {
	if _, claims := e.Body.(*eventlog.Claimed); claims {
		if !by.leased[b.id] {
			l.fail(oneDriver, "%s claims %s, and has never had its lease", by.name, b.id)
		}
		if b.claimant != nil && b.claimant != by && !b.claimant.dead() && folded(b.state).InFlight() {
			l.reached[takeOver]++
		}
		b.claimant = by
	}
	if eventlog.FromDriver(e.Body) && by != b.claimant {
		l.fail(oneDriver, "%s stores event %d of %s, where the latest claim is another's", by.name, e.Seq, b.id)
	}
}

func (l *ledger) followControl(b *book, e eventlog.Event) {
	switch body := e.Body.(type) {
	case *eventlog.UserSpoke:
		text := body.Content.Text()
		if b.parent != nil && body.Answers != "" { // each session on the way to the question has the answer once
			text += " in " + b.id
		}
		if l.messages[text] {
			l.fail(storedOnce, "%q is stored again, as event %d of %s", text, e.Seq, b.id)
		}
		l.messages[text] = true
	case *eventlog.StopRequested:
		b.stopping, b.pausing = true, false
		b.stops++
	case *eventlog.Ended:
		b.stopping = false
		b.stops++
	case *eventlog.PauseRequested:
		b.pausing = true
		b.pauses++
	case *eventlog.Resumed:
		b.pausing = false
	case *eventlog.HandedOver:
		l.calls[body.Call].handedOver = true
	case *eventlog.Claimed:
		for _, c := range b.batch {
			c.running = false
		}
	case *eventlog.Amended:
		for _, c := range b.batch {
			c.approved = c.approved && !body.Revokes
		}
	}
}

func (l *ledger) followTurn(b *book, e eventlog.Event) {
	switch body := e.Body.(type) {
	case *eventlog.ModelReplied:
		l.replyStored(b, e.Seq, body)
	case *eventlog.ReplyCommitted:
		b.candidate.committed = true
		for i, made := range b.candidate.Content.Calls() {
			c := &call{id: body.Calls[i], tool: made.Tool, args: made.Args, book: b, reply: b.candidate}
			if l.calls[c.id] != nil {
				l.fail(oneOutcome, "two calls have the id %s", c.id)
			}
			l.calls[c.id], b.batch = c, append(b.batch, c)
		}
	case *eventlog.TurnEnded, *eventlog.Ended:
		for _, c := range b.batch {
			if c.outcome == "" {
				l.fail(oneOutcome, "event %d of %s leaves %s with no outcome", e.Seq, b.id, c.id)
			}
		}
		b.batch = nil
	}
}

func (l *ledger) replyStored(b *book, seq uint64, stored *eventlog.ModelReplied) {
	given := l.replies[stored.Content.Text()]
	if given.stored {
		l.fail(storedOnce, "a reply is stored again, as event %d of %s", seq, b.id)
	}
	if given.stored = true; stored.Request == b.state.Counts().ModelCalls {
		b.candidate = given
	}
	if !reflect.DeepEqual(stored.Usage, given.Usage) || (stored.Cost == nil) != (given.Usage == nil) {
		l.fail(unknownIsNotZero, "event %d of %s has usage %v and cost %v, and the model reported %v", seq, b.id, stored.Usage, stored.Cost, given.Usage)
	}
	switch {
	case given.Usage == nil:
		b.unmetered++
	case b.usage == nil:
		b.usage = given.Usage
	default:
		b.usage = new(b.usage.Plus(*given.Usage))
	}
}

func (l *ledger) followCall(by *process, b *book, e eventlog.Event) {
	switch body := e.Body.(type) {
	case *eventlog.Ruled:
		if body.Call != "" && !body.Advises() {
			l.ruled(l.calls[body.Call], body)
		}
	case *eventlog.CallHeld:
		l.calls[body.Call].held = true
	case *eventlog.CallCleared:
		l.calls[body.Call].held = !l.calls[body.Like].permitted
	case *eventlog.ApprovalGiven:
		c := l.calls[body.Call]
		c.held, c.approved, c.answered = !body.Granted, body.Granted, true
	case *eventlog.DoubtResolved:
		l.calls[body.Call].answered = true
	case *eventlog.CallStarted:
		c := l.calls[body.Call]
		if c.held {
			l.fail(policyHolds, "event %d of %s starts %s, which is held", e.Seq, b.id, c.id)
		}
		c.starts, c.running, c.child = append(c.starts, l.newStart(by, b, e)), true, body.Child
		c.asks = by.asks
		c.deadline = e.At.Add(eventlog.DurationOf(toolTimeout))
	case *eventlog.ToolReturned:
		l.returned(l.calls[body.Call], body)
	case *eventlog.CallClosed:
		l.close(l.calls[body.Call], body.Outcome)
	}
}

func (l *ledger) newStart(by *process, b *book, e eventlog.Event) *start {
	if b.stopping || b.pausing {
		l.fail(nothingAfterStop, "event %d of %s starts something after a request to stop or pause", e.Seq, b.id)
	}
	s := &start{by: by, orphaned: b.orphaned()}
	if l.killed {
		s.killedBy = l.switches
	}
	return s
}

func (l *ledger) ruled(c *call, ruling *eventlog.Ruled) {
	for _, earlier := range c.book.batch[:slices.Index(c.book.batch, c)] {
		if !earlier.judged && earlier.outcome == "" {
			l.fail(callOrder, "%s is judged before %s", c.id, earlier.id)
		}
	}
	c.judged, c.held = true, ruling.Verdict != eventlog.VerdictAllow && (ruling.Verdict != eventlog.VerdictAsk || !c.approved || ruling.Again)
	if ruling.Closes() {
		l.close(c, eventlog.OutcomeNotRun)
	}
}

// returned takes a result as a note unless its call is running under the standing claim.
func (l *ledger) returned(c *call, result *eventlog.ToolReturned) {
	if c.child == "" && result.Outcome == eventlog.OutcomeOK {
		if c.receipts--; c.receipts < 0 {
			l.fail(storedOnce, "%s has more results in the log than its tool returned", c.id)
		}
	}
	if !c.running {
		l.reached[lateResult]++
	} else if c.running = false; !result.InDoubt && !c.hasResultFromOutside() {
		l.close(c, result.Outcome)
	}
}

func (l *ledger) close(c *call, outcome eventlog.Outcome) {
	if c.outcome != "" {
		l.fail(oneOutcome, "%s has the outcome %s, and now also %s", c.id, c.outcome, outcome)
	}
	c.outcome, c.running = outcome, false
	l.checkTruth(c)
}
