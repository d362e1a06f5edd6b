package effect

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

const (
	// HookTimeout bounds the code that a commit waits for.
	HookTimeout  = 30 * time.Second
	checkTimeout = 30 * time.Minute
)

// IsHook reports whether the code at a point runs within a commit. The code at the other points is slow, and starts
// after the commit as a tool does.
func IsHook(point eventlog.Point) bool {
	return point != eventlog.PointGoal && point != eventlog.PointResume && point != eventlog.PointReconcile
}

// VerdictError is a hook's answer other than a plain refusal.
type VerdictError struct {
	Verdict eventlog.Verdict
	Why     string
}

func (e VerdictError) Error() string { return e.Why }

// Stricter returns whichever of two hooks' answers is stricter, or a if they are equal in that.
func Stricter(a, b error) error {
	if answerOf("", "", b).Verdict.Strictness() > answerOf("", "", a).Verdict.Strictness() {
		return b
	}
	return a
}

// Check is the effect that asks the agent's code at a point. call is empty at a point that is not about a call.
// Its answer, like that of the effects below, is an [eventlog.Checked].
func Check(point eventlog.Point, call string, ask func(context.Context) error) Effect {
	return checkEffect(point, call, func(ctx context.Context) eventlog.Input { return answerOf(point, call, ask(ctx)) })
}

// Review is the effect that shows a tool's result to a hook, which returns what the model is to see of it.
func Review(result eventlog.ToolResult, review func(context.Context, eventlog.ToolResult) (eventlog.Content, error)) Effect {
	return checkEffect(eventlog.PointAfterTool, result.Call, func(ctx context.Context) eventlog.Input {
		given := result
		given.Content = append(eventlog.Content(nil), result.Content...) // so that editing a text in place is noticed
		shown, err := review(ctx, given)
		answer := answerOf(eventlog.PointAfterTool, result.Call, err)
		if err == nil && !reflect.DeepEqual(shown, result.Content) {
			answer.Replaces, answer.Content = true, Storable(shown)
		}
		return answer
	})
}

// Reconcile is the effect that asks a tool whether a call in doubt took effect.
func Reconcile(call string, limit time.Duration, find func(context.Context) (result eventlog.Content, happened bool, err error)) Effect {
	const point = eventlog.PointReconcile
	e := checkEffect(point, call, func(ctx context.Context) eventlog.Input {
		result, happened, err := find(ctx)
		switch suspended := suspensionOf(call, err); {
		case suspended != nil:
			return suspended
		case err != nil:
			return answerOf(point, call, err)
		case happened:
			return &eventlog.Checked{Point: point, Call: call, Outcome: eventlog.OutcomeOK, Message: Storable(result).Text()}
		default:
			return &eventlog.Checked{Point: point, Call: call, Outcome: eventlog.OutcomeNotRun}
		}
	})
	e.Timeout = limit
	return e
}

// Recall is the effect that asks the agent's memory for a text to show the model. A failure does not hold the session up.
func Recall(recall func(context.Context) (string, error)) Effect {
	return checkEffect(eventlog.PointRecall, "", func(ctx context.Context) eventlog.Input {
		text, err := recall(ctx)
		answer := answerOf(eventlog.PointRecall, "", err)
		answer.Content = eventlog.Text(text)
		return answer
	})
}

func checkEffect(point eventlog.Point, call string, run func(context.Context) eventlog.Input) Effect {
	e := Effect{Timeout: checkTimeout, run: run, aborted: func(why error) eventlog.Input { return answerOf(point, call, why) }}
	if IsHook(point) {
		e.Timeout = HookTimeout
	}
	return e
}

// Guard runs code under the limits of a hook, for a caller that records no answer. It returns the text of the code's
// error, panic or timeout as an error. If ctx ends first, that text is empty.
func Guard[T any](ctx context.Context, run func(context.Context) (T, error)) (T, error) {
	var result, none T
	answer, _ := Check("", "", func(ctx context.Context) error {
		value, err := run(ctx)
		if ctx.Err() == nil { // otherwise Guard may have returned already
			result = value
		}
		return cmp.Or(err, ctx.Err())
	}).Run(ctx).(*eventlog.Checked)
	if answer == nil || answer.Verdict != eventlog.VerdictAllow {
		return none, errors.New(cmp.Or(answer, new(eventlog.Checked)).Message)
	}
	return result, nil
}

// answerOf turns what a check returned into its recorded answer. Only a nil error allows.
func answerOf(point eventlog.Point, call string, err error) *eventlog.Checked {
	answer := &eventlog.Checked{Point: point, Call: call, Verdict: eventlog.VerdictAllow}
	if err == nil {
		return answer
	}
	answer.Verdict, answer.Message = eventlog.VerdictDeny, ErrorText(err)
	if special, ok := errors.AsType[VerdictError](err); ok {
		answer.Verdict = special.Verdict
	}
	switch point {
	case eventlog.PointAfterTool:
		answer.Replaces, answer.Content = true, ResultLost(answer.Message)
	case eventlog.PointReconcile:
		answer.Verdict, answer.Outcome = "", eventlog.OutcomeUnknown
	default:
	}
	return answer
}
