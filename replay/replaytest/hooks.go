package replaytest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
)

// hookReplay folds a recording that has been given today's setup, and asks today's code wherever the recorded code was
// asked. Between recorded events, [decide.Next] tells it where code that the agent has gained since would be asked.
type hookReplay struct {
	*currentAgent
	result *sessionResult
	state  *fold.State
	policy *controls.Policy
	// newSeq maps each recorded sequence number to its place in the state, which also holds the questions that are new.
	newSeq map[uint64]uint64
	open   map[question]pendingAnswer
}

type question struct {
	point eventlog.Point
	call  string
}

// pendingAnswer is today's answer to a question, kept until the recorded one comes. answer is nil if the agent no
// longer has code to give one.
type pendingAnswer struct {
	at     string
	answer eventlog.Input
}

func (a *currentAgent) askHooks(ctx context.Context, events []eventlog.Event, result *sessionResult) error {
	h := hookReplay{currentAgent: a, result: result, state: fold.New(result.id), newSeq: map[uint64]uint64{}, open: map[question]pendingAnswer{}}
	for i, e := range events {
		if err := h.replayEvent(ctx, e); err != nil {
			return err
		}
		if !e.Observed && e.Seq >= a.release.deployed && decidedAfter(events, i) {
			if err := h.askNew(ctx, events[i+1:]); err != nil {
				return err
			}
		}
	}
	return nil
}

// decidedAfter reports whether a driver decided right after an event, even if nothing came of it.
func decidedAfter(events []eventlog.Event, i int) bool {
	if i+1 < len(events) {
		switch events[i+1].Body.(type) {
		case eventlog.Decision, *eventlog.Throttled:
			return true
		}
	}
	return !claims(events[i]) && (eventlog.FromDriver(events[i].Body) || i > 0 && claims(events[i-1]))
}

// claims reports whether an event is one with which a driver takes a session up. The driver decides only after the
// input that follows.
func claims(e eventlog.Event) bool {
	switch e.Body.(type) {
	case *eventlog.Claimed, *eventlog.AgentChanged:
		return true
	}
	return false
}

func (h *hookReplay) replayEvent(ctx context.Context, e eventlog.Event) error {
	h.newSeq[e.Seq] = h.state.Head().Seq + 1
	if err := h.apply(h.renumbered(e)); err != nil {
		return err
	}
	if e.Observed || e.Seq < h.release.deployed { // The code that was asked before a deploy was another release's.
		return nil
	}
	if hasAgentAtWork(e) {
		if _, err := h.followLabels(ctx, h.state); err != nil {
			return err
		}
	}
	switch b := e.Body.(type) {
	case *eventlog.CheckAsked:
		return h.ask(ctx, question{b.Point, b.Call}, b)
	case *eventlog.CallStarted:
		if def, _ := h.state.Tool(h.state.Call(b.Call).Tool); def.Builtin == eventlog.BuiltinProgress {
			return h.ask(ctx, question{PointProgress, b.Call}, b)
		}
	case *eventlog.Checked:
		h.compare(question{b.Point, b.Call}, b)
	case *eventlog.CallSuspended:
		h.compare(question{eventlog.PointReconcile, b.Call}, b)
	case *eventlog.ToolReturned:
		h.compare(question{PointProgress, b.Call}, b)
	}
	return nil
}

// apply keeps each event's recorded hash, so that a hook is given the very Key that the call had.
func (h *hookReplay) apply(e eventlog.Event) (err error) {
	e.Seq = h.state.Head().Seq + 1
	before := h.state.Policy()
	if err := h.state.Apply(e); err != nil {
		return err
	}
	if text := h.state.Policy(); text != before {
		if h.policy, err = controls.Parse([]byte(text)); err != nil {
			return fmt.Errorf("session %s: today's policy does not take its amendment: %w", h.state.Session(), err)
		}
	}
	return nil
}

func (h *hookReplay) renumbered(e eventlog.Event) eventlog.Event {
	switch b := e.Body.(type) {
	case *eventlog.Struck:
		e.Body = &eventlog.Struck{Event: h.newSeq[b.Event], Author: b.Author}
	case *eventlog.Clipped:
		clipped := *b
		clipped.Clips, e.Body = slices.Clone(b.Clips), &clipped
		for i, clip := range b.Clips {
			clipped.Clips[i].Source = h.newSeq[clip.Source]
		}
	}
	return e
}

// ask puts a question to today's code, and keeps the answer for comparison. At a point whose recorded answers stand, it
// runs nothing, but still notes it if the code has been removed.
func (h *hookReplay) ask(ctx context.Context, q question, asked eventlog.Decision) (err error) {
	pending := pendingAnswer{at: place(h.state.Turn(), "", "", "hooks."+string(q.point))}
	call := h.state.Call(q.call)
	if call != nil {
		pending.at = place(h.state.Turn(), call.Tool, call.Args, "hooks."+string(q.point))
	}
	if code := h.Code(h.state, asked); code != nil && !h.asks[q.point] {
		return nil
	} else if code != nil {
		pending.answer, err = code(ctx)
	}
	h.open[q] = pending
	return err
}

func (h *hookReplay) compare(q question, recorded eventlog.Input) {
	pending, asked := h.open[q]
	delete(h.open, q)
	was, now := describeAnswer(recorded), describeAnswer(pending.answer)
	if pending.answer == nil && was == allows && askedByDefault[q.point] { // a hook that said nothing is not missed
		return
	}
	if asked && !equalButForSecrets(was, now) {
		h.result.addChanged(pending.at, was, now)
	}
}

// askNew asks the code that the recorded agent did not have. The loop ends, because a question is put only once at each
// point, and each is answered here.
func (h *hookReplay) askNew(ctx context.Context, rest []eventlog.Event) error {
	for h.policy != nil {
		asked, _ := cmp.Or(decide.Next(h.state, h.policy)...).(*eventlog.CheckAsked)
		if asked == nil || asked.Point == eventlog.PointRecall || askedNext(asked, rest) { // the backtest finds a new recall
			return nil
		}
		q := question{asked.Point, asked.Call}
		if err := h.apply(eventlog.Event{At: h.state.Now(), Body: asked}); err != nil {
			return err
		}
		if err := h.ask(ctx, q, asked); err != nil {
			return err
		}
		// Without the code, the session went on as if it had been let pass, or had learned nothing.
		passed := &eventlog.Checked{Point: q.point, Call: q.call, Verdict: eventlog.VerdictAllow}
		if q.point == eventlog.PointReconcile {
			passed.Verdict, passed.Outcome = "", eventlog.OutcomeUnknown
		}
		h.judgeNew(q, passed)
		if err := h.apply(eventlog.Event{At: h.state.Now(), Body: passed}); err != nil {
			return err
		}
	}
	return nil
}

// askedNext reports whether the recording puts this question next. A result is reviewed only once, so that question may
// come at any time in the turn, as when the hook was added at a restart.
func askedNext(asked *eventlog.CheckAsked, rest []eventlog.Event) bool {
	for _, e := range rest {
		if next, asks := e.Body.(*eventlog.CheckAsked); asks && *next == *asked {
			return true
		}
		if _, ends := e.Body.(*eventlog.TurnEnded); ends || asked.Point != eventlog.PointAfterTool {
			break
		}
	}
	return false
}

// judgeNew reports new code that does not simply let the session pass.
func (h *hookReplay) judgeNew(q question, passed *eventlog.Checked) {
	pending, asked := h.open[q]
	delete(h.open, q)
	switch now := describeAnswer(pending.answer); {
	case !asked:
		h.result.addInconclusive(difference{At: "hooks." + string(q.point), Why: "it is new, so there is no recorded answer; replaytest.Ask has it asked"})
	case pending.answer != nil && now != describeAnswer(passed):
		h.result.addChanged(pending.at, notAsked, now)
	}
}

const (
	allows   = string(eventlog.VerdictAllow)
	notAsked = "not asked"
)

// describeAnswer words all the parts of an answer that affect the session.
func describeAnswer(answer eventlog.Input) string {
	switch a := answer.(type) {
	case *eventlog.CallSuspended:
		return withMessage("suspended", a.Note)
	case *eventlog.ToolReturned:
		return withMessage(string(a.Outcome), describeContent(a.Content))
	case *eventlog.Checked:
		text := withMessage(cmp.Or(string(a.Verdict), string(a.Outcome)), a.Message)
		if len(a.Content) > 0 || a.Replaces {
			text += ", and the model is shown:\n" + describeContent(a.Content)
		}
		return text
	}
	return notAsked
}

func describeContent(content eventlog.Content) string {
	var lines []string
	for _, b := range content {
		if m := b.Media; m != nil {
			sum := sha256.Sum256(m.Data)
			b.Text = fmt.Sprintf("(attachment %s %s%s %x)", m.Type, m.Name, m.URL, sum[:4])
		}
		lines = append(lines, b.Text)
	}
	return strings.Join(lines, "\n")
}
