package simulation

// Suspended calls, questions and interim replies: what the world does about them, and what it holds them to.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

const (
	toolShip = "ship"     // a write that suspends its call
	toolAsk  = "ask_user" // a question

	questionArgs    = `{"question":"Which one?"}`
	questionTimeout = 90 * time.Second
	shipped         = "Shipped."
)

var (
	suspended       = expect("suspended calls")
	earlyCompletion = expect("completions that came before the suspension")
	lateCompletion  = expect("completions that came too late")
	lapsedWait      = expect("waits that reached their deadline")
	answered        = expect("questions answered by a message")
	relayed         = expect("answers passed on to a child")
	interimReply    = expect("interim replies")
	noInterimReply  = expect("interim replies given up")
)

// addWaits has dice of its own, so that a seed without waits runs as it would if there were none.
func (sc *scenario) addWaits() {
	d := diceFor(sc.seed, -1)
	if !d.chance(40) {
		return
	}
	sc.talks, sc.silent = d.chance(70), d.chance(30)
	sc.tools = append(sc.tools, pick(d, []string{toolShip, toolShip}, []string{toolShip, toolAsk}, []string{toolAsk, toolDelegate})...)
	sc.kinds = append(sc.kinds, upset{"webhook", (*sim).webhook}, upset{"message", (*sim).speak})
}

// webhook reports any shipment, whatever has become of its call, and whether or not it has been reported before.
func (s *sim) webhook(d dice) { s.reportShipment(d, func(*call) bool { return true }) }

// reportLate reports a shipment whose call has been given up, and reports whether there was one.
func (s *sim) reportLate(d dice) bool {
	return s.reportShipment(d, func(c *call) bool { return c.outcome == eventlog.OutcomeUnknown && c.completion == nil })
}

func (s *sim) reportShipment(d dice, among func(*call) bool) bool {
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(s.calls)), func(id string) bool {
		c := s.calls[id]
		return c.tool != toolShip || !c.happened || !among(c)
	})
	if len(ids) > 0 {
		c := s.calls[pick(d, ids...)]
		s.ask(d, s.completion(c.book.id, c))
	}
	return len(ids) > 0
}

// completion may be refused as late, but is kept even then.
func (s *sim) completion(session string, c *call) request {
	var late bool
	r := request{what: "complete " + c.id, kept: func() bool { return c.completion != nil && c.completion.Late == late }}
	r.make = func(ctx context.Context, p *process) error {
		err := p.operator.Complete(ctx, session, c.id, shipped)
		if late = errors.Is(err, runtime.ErrLate); late {
			return nil
		}
		return err
	}
	return r
}

// endWait completes a suspended call or answers a question, unless it leaves that to the deadline.
func (s *sim) endWait(d dice, root *book, p projector.Pending) bool {
	c := s.calls[p.Call]
	switch {
	case d.chance(30) || s.scenario.silent || !p.Until.After(s.now()) || c.completion != nil:
		return false
	case p.Reason == projector.WaitQuestion && d.chance(70):
		s.speakTo(d, root.id)
	default:
		s.ask(d, s.completion(pick(d, root.id, p.Session), c))
	}
	return true
}

func (l *ledger) followWait(b *book, e eventlog.Event) {
	switch body := e.Body.(type) {
	case *eventlog.CallSuspended:
		l.calls[body.Call].running = false
		l.reached[suspended]++
	case *eventlog.CallCompleted:
		l.completed(b, body)
	case *eventlog.UserSpoke:
		if c := l.calls[body.Answers]; c != nil && c.book == b {
			c.happened = true
			l.reached[map[bool]situation{true: answered, false: relayed}[b.parent == nil]]++
		}
	case *eventlog.CallDoubted:
		if call := folded(b.state).Call(body.Call); call.Suspension != nil {
			l.fail(oneOutcome, "%s is put in doubt after it was suspended", body.Call)
		}
	case *eventlog.CallClosed:
		if c := l.calls[body.Call]; c.completion != nil && !c.completion.Late && body.Outcome != eventlog.OutcomeOK {
			l.fail(nothingLost, "%s was completed in time, and has the outcome %s", c.id, body.Outcome)
		} else if body.Control == "runtime.wait" && !body.Completed {
			l.reached[lapsedWait]++
		}
	case *eventlog.InterimReplied:
		b.candidate.committed = true
		l.reached[interimReply]++
	case *eventlog.AuxCallFailed:
		if body.Purpose == eventlog.PurposeInterim {
			l.reached[noInterimReply]++
		}
	}
}

func (l *ledger) completed(b *book, given *eventlog.CallCompleted) {
	c := l.calls[given.Call]
	if c.completion != nil {
		l.fail(storedOnce, "%s is completed twice", c.id)
	}
	c.completion = given
	switch {
	case given.Late:
		l.reached[lateCompletion]++
	case c.outcome != "":
		l.fail(oneOutcome, "%s is completed as if in time, after it has had the outcome %s", c.id, c.outcome)
	case folded(b.state).Call(c.id).Stage != fold.StageAwaiting:
		l.reached[earlyCompletion]++
	}
	c.happened = c.happened || c.tool == toolAsk && !given.Late
}

// isPlaceholder reports whether a result stands in for one that an interim request could not have yet.
func isPlaceholder(request runtime.Request, result *eventlog.ToolResult) bool {
	text := result.Content.Text()
	ofThisTurn := strings.Contains(result.Call, fmt.Sprintf("_%d_", request.Turn))
	return request.Purpose == eventlog.PurposeInterim && ofThisTurn && (strings.HasPrefix(text, "This call has") || strings.HasPrefix(text, "It is not known yet"))
}

// hasResultFromOutside reports whether a call was completed in time, or is a question that a message has answered.
// Whatever its tool returns after that is no outcome.
func (c *call) hasResultFromOutside() bool {
	return c.completion != nil && !c.completion.Late || c.tool == toolAsk && c.happened
}
