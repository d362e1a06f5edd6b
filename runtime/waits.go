package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/internal/effect"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// ErrLate means that a call had stopped waiting when its completion came. The log keeps the completion, but the model
// was given another result. Sending it again changes nothing.
var ErrLate = operator.ErrLate

// Suspend returns the error by which a tool says that its work has begun, and that the result will come later, through
// [Operator.Complete]. The call then waits in the log alone, through any restart or deploy. A tool's [Reconcile] function
// may return it too. note says what the call waits for, to people and to a model that talks meanwhile.
//
// If no result has come within that time, the model is told so and goes on. The outcome of a write is then unknown,
// and that of a read is an error. A time that is not above zero has run out already.
func Suspend(within time.Duration, note string) error {
	return &effect.Suspension{Within: max(within, time.Microsecond), Note: note}
}

// Complete gives a suspended call its result; [Runtime.Wait] gives what follows. The call may be a descendant's. result
// is what the function of a [Func] could have returned: an error for a failure, a string, an [eventlog.Content], or any
// other value, which is shown as JSON. For a question, it is the user's answer.
//
// A call can be completed from the moment that it starts, so also before its tool has returned, and while it is in doubt
// after a crash. The completion then takes the place of whatever the tool returns.
//
// The same completion again gets the same answer and changes nothing. A different one is an [ErrNotPending], as is one
// for a call that never started. One that comes after the deadline, or after the call has ended otherwise, is an [ErrLate].
func (o *Operator) Complete(ctx context.Context, session, call string, result any, options ...RequestOption) error {
	author, err := authorOf(options)
	if err != nil {
		return err
	}
	given := &eventlog.CallCompleted{Call: call, Outcome: eventlog.OutcomeOK, Author: author}
	switch result := result.(type) {
	case nil:
	case error:
		given.Outcome, given.Content = eventlog.OutcomeError, eventlog.Text(effect.ErrorText(result))
	default:
		if given.Content, err = encodeResult(result); err != nil {
			return eventlog.Invalid(fmt.Errorf("the result cannot be encoded: %w", err))
		}
	}
	if err := effect.CheckContent(given.Content); err != nil {
		return eventlog.Invalid(fmt.Errorf("the result is %w", err))
	}
	return o.recorder.Complete(ctx, session, given)
}

type questionArgs struct {
	Question string   `json:"question" jsonschema:"The question, as the user is to read it"`
	Choices  []string `json:"choices,omitempty" jsonschema:"Answers to offer, if there are only a few. The user may still give another"`
}

// A question is listed wherever its call is, so it must be short.
const maxChoices, maxChoiceRunes = 20, 200

// QuestionTool makes the tool ask_user, by which a model asks the user a question in the middle of its task. The
// question is among the session's pending calls, and the user's next message is the call's result. It is a read, so it
// needs no approval unless a rule asks for one. The question waits for ever, unless it is given a [Timeout].
func QuestionTool(options ...ToolOption) Tool {
	var declared Tool
	for _, option := range options {
		option.declare(&declared)
	}
	ask := func(_ context.Context, _ Call, q questionArgs) (string, error) {
		if err := q.check(); err != nil {
			return "", err
		}
		return "", &effect.Suspension{Within: declared.def.Timeout.Duration(), Note: q.Question, Question: true, Choices: q.Choices}
	}
	const description = "Ask the user a question, and wait for the answer. Use it when you cannot go on without something that only the user knows."
	tool := Func("ask_user", description, ask, slices.Concat(options, []ToolOption{Read, builtin(eventlog.BuiltinQuestion)})...)
	if tool.def.Timeout > 0 { // the option limits the wait, and not the moment that it takes to ask
		tool.def.Timeout = max(tool.def.Timeout, eventlog.DurationOf(defaultTimeout))
	}
	return tool
}

func (q *questionArgs) check() error {
	unfit := func(choice string) bool {
		return strings.TrimSpace(choice) == "" || utf8.RuneCountInString(choice) > maxChoiceRunes
	}
	switch {
	case strings.TrimSpace(q.Question) == "":
		return errors.New("the question is empty")
	case utf8.RuneCountInString(q.Question) > effect.MaxNote:
		return fmt.Errorf("a question may have %d characters", effect.MaxNote)
	case len(q.Choices) > maxChoices || slices.ContainsFunc(q.Choices, unfit):
		return fmt.Errorf("a question may have %d choices, each of 1 to %d characters", maxChoices, maxChoiceRunes)
	}
	return nil
}
