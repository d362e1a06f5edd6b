package replay

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/replay/internal/candidates"
)

// Exact feeds a session's recorded inputs to today's runtime, and compares its decisions with the
// recorded ones, up to the first that differs. A damaged recording counts as changed. An imported
// one has no decisions of the runtime's, so it is only checked to be whole, and is inconclusive.
func Exact(session string, events iter.Seq2[eventlog.Event, error]) Result {
	return exactOf(session, events, inlineAlone).standalone()
}

func exactOf(session string, events iter.Seq2[eventlog.Event, error], inline int) Result {
	x := exact{state: fold.New(session)}
	err := applyEach(x.state, events, inline, x.before)
	if err == nil && x.driven && x.comparing() && x.next() != nil {
		f := findingAt(x.state, "")
		f.Control, f.Was, f.Now = "runtime", "the recording ends", "more to decide"
		f.Message = "A driver stores an input with all that follows from it, so the recording is cut short, or the rules have changed."
		x.result.Findings = append(x.result.Findings, f)
	}
	x.result.conclude(x.state, err)
	if x.result.Damage != "" {
		x.result.Verdict = Changed
	}
	return x.result
}

type exact struct {
	state  *fold.State
	result Result
	// gaveUp is set once there is nothing more to compare.
	gaveUp   bool
	policy   *controls.Policy
	expected []eventlog.Decision
	// driven is set after an event that only a driver appends. A driver commits such an event together with all the
	// decisions that follow from it.
	driven bool
	// claiming is set after a claim. A driver decides on its claim and on the input that it came for together.
	claiming bool
}

func (x *exact) before(e eventlog.Event) {
	claiming := x.claiming
	x.claiming = false
	switch b := e.Body.(type) {
	case *eventlog.Started:
		if fold.ModeOf(b).Observed() {
			x.giveUp(whyNoDecisions(b.Origin))
		}
		x.usePolicy(b.Policy)
	case *eventlog.Amended:
		x.input(e, claiming || b.Agent != "") // A driver may adopt its agent's policy between an input and its decisions.
		x.usePolicy(b.Policy)
	case *eventlog.Unknown:
	case eventlog.Decision:
		if !e.Observed { // An observed decision is the parent's, which a fork has copied.
			x.compare(b)
			x.driven = true
		}
	case *eventlog.Claimed:
		x.input(e, false)
		x.claiming = true
		if b.Rules > decide.RulesVersion {
			x.giveUp("it was driven by rules that need a newer release of agentlog")
		}
	case *eventlog.AgentChanged:
		x.claiming = true
	case *eventlog.StopRequested:
		x.input(e, true)
	case *eventlog.Throttled, *eventlog.CallsCounted: // Each of these replaces the decision to start a call.
		x.expected = nil
		x.input(e, true)
	default:
		x.input(e, claiming)
	}
}

// input checks that no decision is missing after the previous input. mayCutIn is set if a driver may append this input
// without deciding on the previous one first.
func (x *exact) input(e eventlog.Event, mayCutIn bool) {
	if x.driven && !mayCutIn {
		x.compare(nil)
	}
	x.driven = eventlog.FromDriver(e.Body) && !e.Observed // Anyone else's input is decided on later, by a driver.
}

func (x *exact) usePolicy(text string) {
	if x.gaveUp {
		return
	}
	var err error
	if x.policy, err = candidates.Own(text); err != nil {
		x.giveUp(err.Error())
	}
}

func (x *exact) giveUp(why string) {
	x.result.gap(why)
	x.gaveUp = true
}

// next returns the decision that today's code makes next, or nil.
func (x *exact) next() eventlog.Decision {
	if len(x.expected) == 0 {
		x.expected = decide.Next(x.state, x.policy)
	}
	if len(x.expected) == 0 {
		return nil
	}
	next := x.expected[0]
	x.expected = x.expected[1:]
	return next
}

func (x *exact) comparing() bool {
	return x.policy != nil && !x.gaveUp && x.state.CheckVersion() == nil
}

func (x *exact) compare(recorded eventlog.Decision) {
	if !x.comparing() {
		return
	}
	next := x.next()
	was, now := keyOf(recorded), keyOf(next)
	if asked, ok := recorded.(*eventlog.ModelAsked); ok && asked.Limit.Reason == eventlog.StopSystemLimit {
		was.limit = now.limit // The driver lowered the limit because of other sessions, which this state cannot know.
	}
	if recorded != nil {
		x.result.evaluated++
	}
	if was == now {
		return
	}
	f := findingAt(x.state, cmp.Or(was.call, now.call))
	f.Control, f.Was, f.Now = cmp.Or(now.control, was.control, "runtime"), was.describe(now), now.describe(was)
	f.Message = fmt.Sprintf("The decisions differ after event %d.", x.state.Head().Seq)
	x.result.Findings, x.gaveUp = append(x.result.Findings, f), true
}

// decisionKey is the part of a decision that must stay the same. The wording may change from one release to the next.
type decisionKey struct {
	kind, control, verdict string
	call, subject          string
	number                 int // of a turn or a request
	limit                  int // of a reply's output
}

func keyOf(decision eventlog.Decision) decisionKey {
	if decision == nil {
		return decisionKey{kind: "nothing"}
	}
	g := decisionKey{kind: decision.Kind()}
	switch d := decision.(type) {
	case *eventlog.TurnBegan:
		g.number = d.Turn
	case *eventlog.ModelAsked:
		g.number, g.subject, g.limit = d.Request, d.Digest, d.Limit.Tokens
	case *eventlog.ReplyCommitted:
		g.subject = strings.Join(d.Calls, " ")
	case *eventlog.Ruled:
		g.control, g.call, g.verdict, g.subject = d.Control, d.Call, string(d.Verdict), string(d.Reason)
	case *eventlog.Retried:
		g.control, g.verdict = d.Control, retryVerdict(d)
	case *eventlog.ReplyRejected:
		g.control = d.Control
	case *eventlog.SentBack:
		g.control = d.Control
	case *eventlog.Paused:
		g.control = d.Control
	case *eventlog.CheckAsked:
		g.call, g.verdict = d.Call, string(d.Point)
	case *eventlog.CallHeld:
		g.control, g.call = d.Control, d.Call
	case *eventlog.CallCleared:
		g.call, g.subject = d.Call, d.Like
	case *eventlog.CallDeferred:
		g.call = d.Call
	case *eventlog.CallStarted:
		g.call = d.Call
	case *eventlog.CallDoubted:
		g.call = d.Call
	case *eventlog.CallClosed:
		g.control, g.call, g.verdict = d.Control, d.Call, string(d.Outcome)
	case *eventlog.Clipped:
		g.control, g.subject = d.Control, clipsOf(d)
	case *eventlog.Compacted:
		g.control, g.verdict, g.subject = d.Control, string(d.Method), fmt.Sprint(d.Dropped)
	case *eventlog.AuxCallBegan:
		g.control, g.verdict, g.subject = d.Control, string(d.Purpose), fmt.Sprint(d.Covers)
	case *eventlog.AuxCallFailed:
		g.control, g.verdict = d.Control, either(d.Again, "again", "for good")
	case *eventlog.Reviewed:
		g.control, g.verdict = d.Control, either(d.OnTrack, "on track", "off track")
	case *eventlog.Ended:
		g.control, g.verdict = d.Control, string(d.Reason)
	}
	return g
}

// describe names a decision, with just enough to tell it from the other.
func (g decisionKey) describe(other decisionKey) string {
	words := []string{g.kind, g.verdict}
	if g.kind == new(eventlog.Ruled).Kind() {
		words = words[1:]
	}
	if g.kind == other.kind && g.verdict == other.verdict {
		words = append(words, g.control, g.call, g.subject)
	}
	if g.kind == other.kind && g.limit != other.limit {
		words = append(words, either(g.limit == 0, "with no limit", "with a limit of "+counted(g.limit, "token")))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func whyNoDecisions(origin *eventlog.Origin) string {
	switch {
	case origin.Recorded:
		return "it was recorded from another program, and has no decisions to check"
	case origin.Guarded:
		return "it ran in a guarded client, whose rulings only a backtest can check"
	}
	return "it was imported from a transcript, which has no decisions to check"
}
