package replay

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/policy"
)

// contextStage orders the steps that may come before a turn, as the policy does.
type contextStage int

const (
	stageRecall contextStage = iota
	stageClip
	stageReview
	stageFit
	stageCount
)

// contextStep is something that is done to the context before a turn, reduced to what a backtest compares.
type contextStep struct {
	eventlog.Decision
	stage         contextStage
	control, verb string
	// extent identifies the messages that the step cuts or asks about. words is the text that the model is shown.
	extent, words string
	// does describes the extent to a reader, and why is the control's reason. A finding includes both, so that one
	// change cannot be mistaken for another.
	does, why string
}

// contextStepOf returns the step that an event records. It returns nil for other events, and for steps that no policy
// decides.
func contextStepOf(s *fold.State, body eventlog.Body) *contextStep {
	switch b := body.(type) {
	case *eventlog.CheckAsked:
		if b.Point == eventlog.PointRecall {
			does := "ask for " + counted(b.Limit, "memo")
			return &contextStep{Decision: b, stage: stageRecall, control: policy.ControlRecall, verb: "recall", extent: fmt.Sprint(b.Limit), does: does}
		}
	case *eventlog.Clipped:
		if b.Control != policy.ControlOperator {
			st := &contextStep{Decision: b, stage: stageFit, control: b.Control, verb: "clip", extent: clipsOf(b), why: b.Why}
			st.does = fmt.Sprintf("clip %s to about %s", counted(len(b.Clips), "text"), counted(b.After, "token"))
			if b.Control == policy.ControlClip {
				st.stage = stageClip
			}
			return st
		}
	case *eventlog.AuxCallBegan:
		if b.Purpose == eventlog.PurposeInterim { // It does nothing to the context.
			return nil
		}
		st := &contextStep{Decision: b, stage: stageFit, control: b.Control, verb: auxVerbs[b.Purpose], extent: fmt.Sprint(b.Covers), why: b.Why}
		st.does = st.verb + " " + messagesIn(b.Covers)
		if b.Purpose == eventlog.PurposeHandoff {
			st.does = "hand over " + messagesIn(b.Covers)
		}
		st.words = fmt.Sprint(b.Task, min(b.Tokens, ampleFactor*covered(s, b)))
		if b.Purpose == eventlog.PurposeReview {
			st.stage = stageReview
		}
		return st
	case *eventlog.Compacted:
		if b.Method != "" && b.Method != eventlog.MethodStrike && s.AuxCall() == nil {
			st := &contextStep{Decision: b, stage: stageFit, control: b.Control, verb: string(b.Method), extent: fmt.Sprint(b.Dropped), words: b.Note, why: b.Why}
			st.does = "drop " + messagesIn(b.Dropped)
			return st
		}
	case *eventlog.Ended:
		if b.Reason == eventlog.StopContextTooLong && s.Phase() == fold.PhaseIdle {
			return &contextStep{Decision: b, stage: stageFit, control: b.Control, verb: string(eventlog.VerdictStop), why: b.Message}
		}
	}
	return nil
}

// An auxiliary call's transcript is not shortened if it may be ampleFactor times as long as its messages. A higher
// limit then makes no difference.
const ampleFactor = 4

func covered(s *fold.State, aux *eventlog.AuxCallBegan) int {
	return s.Layout().Tokens(aux.Covers...)
}

var auxVerbs = map[eventlog.Purpose]string{
	eventlog.PurposeSummary: string(eventlog.MethodSummarize), eventlog.PurposeHandoff: string(eventlog.MethodReset), eventlog.PurposeReview: "review",
}

// message words the finding about a step that the recording does not have.
func (st *contextStep) message() string {
	if st.does == "" {
		return st.why
	}
	does := "It would " + st.does + "."
	if st.why == "" {
		return does
	}
	return strings.TrimSuffix(st.why, ".") + ". " + does
}

// messagesIn describes spans of the context, and counts positions from 1.
func messagesIn(spans []eventlog.Span) string {
	n, places := 0, make([]string, len(spans))
	for i, span := range spans {
		n, places[i] = n+span.To-span.From, fmt.Sprint(span.To)
		if span.To > span.From+1 {
			places[i] = fmt.Sprint(span.From+1, " to ", span.To)
		}
	}
	if n == 0 {
		return "no message"
	}
	return fmt.Sprintf("%s (%s)", counted(n, "message"), strings.Join(places, ", "))
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func (st *contextStep) asksModel() bool {
	_, asks := st.Decision.(*eventlog.AuxCallBegan)
	return asks
}

// beforeContext compares a recorded context step with the candidate's. It reports whether e was such a step.
func (b *backtest) beforeContext(e eventlog.Event) bool {
	switch e.Body.(type) {
	case *eventlog.Compacted, *eventlog.HistoryEdited:
		defer func() { b.tally.TokensSaved = 0 }() // From here on, the recorded context is the better guess.
	}
	recorded := contextStepOf(b.state, e.Body)
	if recorded == nil {
		return false
	}
	b.addSteps(recorded.stage, false)
	if recorded.asksModel() {
		b.recordedRuling("", nil)
	}
	b.addSteps(recorded.stage, true)
	b.result.evaluated++
	now := b.candidateStep(func(st *contextStep) bool { return st.stage == recorded.stage })
	if now != nil {
		b.result.matched[now.control]++
	}
	switch {
	case now != nil && now.verb == recorded.verb && now.extent == recorded.extent:
		if now.words != recorded.words {
			b.evidence = EvidenceShadow
		}
		return true
	case b.compared[recorded.stage]: // The difference has been reported already.
	case now == nil:
		b.changed(recorded.control, "", recorded.verb, string(eventlog.VerdictAllow), "")
	case now.verb != recorded.verb:
		b.changed(now.control, "", recorded.verb, now.verb, now.message())
	default:
		b.changed(now.control, "", recorded.verb, now.verb, fmt.Sprintf("It was to %s, and would now %s.", recorded.does, now.does))
	}
	b.compared[recorded.stage] = true
	return true
}

func (b *backtest) candidateStep(wanted func(*contextStep) bool) *contextStep {
	for _, decision := range b.policy.AtContext(b.state, &b.tally) {
		if st := contextStepOf(b.state, decision); st != nil && wanted(st) {
			return st
		}
	}
	return nil
}

// addSteps reports the steps that the candidate would take before a stage, and that the recording lacks. A step that
// asks a model comes only once the turn's gate is passed. These steps cannot be applied to the recording's state, so
// each stage is reported at most once a turn.
func (b *backtest) addSteps(before contextStage, gatePassed bool) {
	for {
		now := b.candidateStep(func(st *contextStep) bool { return st.stage < before && !b.compared[st.stage] })
		if now == nil || now.asksModel() && !gatePassed {
			return
		}
		b.compared[now.stage] = true
		if _, stopped := b.exhausted[now.control]; stopped {
			continue
		}
		b.result.matched[now.control]++
		b.changed(now.control, "", string(eventlog.VerdictAllow), now.verb, now.message())
		b.simulate(now)
	}
}

// simulate counts the tokens that a step would have removed, so that the same step is not reported at every turn.
func (b *backtest) simulate(st *contextStep) {
	switch made := st.Decision.(type) {
	case *eventlog.Clipped:
		b.tally.TokensSaved += made.Before - made.After
	case *eventlog.Compacted:
		b.tally.TokensSaved = b.state.ContextEstimate() - made.After
	case *eventlog.AuxCallBegan:
		if st.stage == stageReview {
			b.result.gap(st.control + ": what a review would have found is not recorded")
			return
		}
		b.tally.TokensSaved = int(float64(covered(b.state, made)) * b.state.Density())
	case *eventlog.Ended:
		stop := &eventlog.Ruled{Control: made.Control, Verdict: eventlog.VerdictStop, Reason: made.Reason}
		b.completeFinding(&b.result.Findings[len(b.result.Findings)-1], stop)
	}
}

func clipsOf(clipped *eventlog.Clipped) (text string) {
	for _, clip := range clipped.Clips {
		text += fmt.Sprint(clip.Source, clip.Omitted)
	}
	return text
}

func (b *backtest) lacksWindow() {
	if err := b.policy.CheckWindow(b.state); err != nil {
		b.result.gap("context: " + err.Error())
	}
}

func (b *backtest) lacksMemory() {
	added := slices.Contains(b.policy.Controls(), policy.ControlRecall) && !slices.Contains(b.own, policy.ControlRecall)
	if added && !slices.Contains(b.state.Setup().Checks, eventlog.PointRecall) {
		b.result.gap(policy.ControlRecall + ": the agent has no memory")
	}
}
