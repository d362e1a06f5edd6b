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
	"github.com/agentlog/agentlog/replay"
)

// hearing folds a recast recording, and asks today's code wherever the recorded code was asked. Between
// recorded events it lets [decide.Next] say where code that the agent did not have then would be asked.
type hearing struct {
	*today
	result *replayed
	state  *fold.State
	policy *controls.Policy
	// moved has each recorded event's place in the state, which also holds the questions that are new.
	moved map[uint64]uint64
	open  map[question]hearsay
}

type question struct {
	point eventlog.Point
	call  string
}

// hearsay is today's answer to a question, kept until the recorded one comes. It is nil if there is no code to give one.
type hearsay struct {
	at     string
	answer eventlog.Input
}

func (t *today) askHooks(ctx context.Context, events []eventlog.Event, result *replayed) error {
	h := hearing{today: t, result: result, state: fold.New(result.id), moved: map[uint64]uint64{}, open: map[question]hearsay{}}
	for i, e := range events {
		if err := h.take(ctx, e); err != nil {
			return err
		}
		if !e.Observed && decidedAfter(events, i) {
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

// claims is true of the events that are decided on together with the input that the driver came for.
func claims(e eventlog.Event) bool {
	switch e.Body.(type) {
	case *eventlog.Claimed, *eventlog.AgentChanged:
		return true
	}
	return false
}

func (h *hearing) take(ctx context.Context, e eventlog.Event) error {
	h.moved[e.Seq] = h.state.Head().Seq + 1
	if err := h.apply(h.renumbered(e)); err != nil {
		return err
	}
	if e.Observed {
		return nil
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
	case *eventlog.ToolReturned:
		h.compare(question{PointProgress, b.Call}, b)
	}
	return nil
}

// apply keeps each event's recorded hash, so that a hook is given the very Key that the call had.
func (h *hearing) apply(e eventlog.Event) (err error) {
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

func (h *hearing) renumbered(e eventlog.Event) eventlog.Event {
	switch b := e.Body.(type) {
	case *eventlog.Struck:
		e.Body = &eventlog.Struck{Event: h.moved[b.Event], Author: b.Author}
	case *eventlog.Clipped:
		clipped := *b
		clipped.Clips, e.Body = slices.Clone(b.Clips), &clipped
		for i, clip := range b.Clips {
			clipped.Clips[i].Source = h.moved[clip.Source]
		}
	}
	return e
}

// ask runs nothing at a point whose recorded answers stand, unless the code has gone, which no answer can stand for.
func (h *hearing) ask(ctx context.Context, q question, asked eventlog.Decision) (err error) {
	heard := hearsay{at: place(h.state.Turn(), "", "", "hooks."+string(q.point))}
	call := h.state.Call(q.call)
	if call != nil {
		heard.at = place(h.state.Turn(), call.Tool, call.Args, "hooks."+string(q.point))
	}
	if code := h.Code(h.state, asked); code != nil && !h.asks[q.point] {
		return nil
	} else if code != nil {
		heard.answer, err = code(ctx)
	}
	h.open[q] = heard
	return err
}

func (h *hearing) compare(q question, recorded eventlog.Input) {
	heard, asked := h.open[q]
	delete(h.open, q)
	was, now := spell(recorded), spell(heard.answer)
	if heard.answer == nil && was == allows && askedUnlessTold[q.point] { // a hook that said nothing is not missed
		return
	}
	if asked && !alike(was, now) {
		h.result.add(replay.Changed, heard.at, was, now)
	}
}

// askNew ends, because a question is put only once at each point, and each is answered here.
func (h *hearing) askNew(ctx context.Context, rest []eventlog.Event) error {
	for h.policy != nil {
		asked, _ := cmp.Or(decide.Next(h.state, h.policy)...).(*eventlog.CheckAsked)
		if asked == nil || asked.Point == eventlog.PointRecall || recorded(asked, rest) { // the backtest finds a new recall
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

// recorded reports whether the recording puts this question next. A result is reviewed only once,
// so for that it may be any time in the turn, as when the hook came with a restart.
func recorded(asked *eventlog.CheckAsked, rest []eventlog.Event) bool {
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

func (h *hearing) judgeNew(q question, passed *eventlog.Checked) {
	heard, asked := h.open[q]
	delete(h.open, q)
	switch now := spell(heard.answer); {
	case !asked:
		h.result.doubt(difference{At: "hooks." + string(q.point), Why: "it is new, so there is no recorded answer; replaytest.Ask has it asked"})
	case heard.answer != nil && now != spell(passed):
		h.result.add(replay.Changed, heard.at, notAsked, now)
	}
}

const (
	allows   = string(eventlog.VerdictAllow)
	notAsked = "not asked"
)

// spell gives all of an answer that the session would go by.
func spell(answer eventlog.Input) string {
	switch a := answer.(type) {
	case *eventlog.ToolReturned:
		return saying(string(a.Outcome), shown(a.Content))
	case *eventlog.Checked:
		text := saying(cmp.Or(string(a.Verdict), string(a.Outcome)), a.Message)
		if len(a.Content) > 0 || a.Replaces {
			text += ", and the model is shown:\n" + shown(a.Content)
		}
		return text
	}
	return notAsked
}

func shown(content eventlog.Content) string {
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
