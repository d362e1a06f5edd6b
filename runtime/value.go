package runtime

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/schema"
	"github.com/agentlog/agentlog/projector"
)

// ErrNoValue means that a session has not completed its task with a value. The [Result] says what it did instead.
var ErrNoValue = errors.New("the session has handed in no value")

// ValueOf returns the value with which the model completed its task, by calling a [ResultTool] or another tool that
// [Submits].
//
// The error is an [ErrNoValue] if the session waits, is paused, or ended in any other way. That includes a call to a tool
// that [Stops], whose arguments are no result. It is an [eventlog.ErrInvalid] if the value does not fit the schema of T,
// so that asking for the wrong type does not give an empty one.
func ValueOf[T any](result Result) (T, error) {
	var value, none T
	if result.Status != projector.StatusCompleted || result.Value == "" {
		return none, fmt.Errorf("%w: %s", ErrNoValue, insteadOfValue(result))
	}
	err := checkFits(reflect.TypeFor[T](), result.Value)
	if err == nil {
		err = json.Unmarshal([]byte(result.Value), &value)
	}
	if err != nil {
		return none, eventlog.Invalid(fmt.Errorf("the result is no %s: %w", reflect.TypeFor[T](), err))
	}
	return value, nil
}

// checkFits checks a value against the schema of a struct, or of a pointer to one. Other types, such as maps, and structs
// that have no schema, such as recursive ones, are left to the decoder.
func checkFits(t reflect.Type, value string) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if text, err := schema.Of(t); err == nil && t.Kind() == reflect.Struct {
		return schema.Check(text, value)
	}
	return nil
}

func insteadOfValue(result Result) (what string) {
	switch {
	case result.Status == "":
		return "the result is empty"
	case result.Status == projector.StatusCompleted:
		return "it answered in text; give its agent a ResultTool"
	case result.StopReason != "":
		what = fmt.Sprintf("it has %s (%s)", result.Status, result.StopReason)
	case len(result.Pending) > 0:
		what = fmt.Sprintf("it is %s, with a call to %s pending (%s)", result.Status, result.Pending[0].Tool, result.Pending[0].Reason)
	default:
		what = fmt.Sprintf("it is %s", result.Status)
	}
	if result.Detail != "" {
		what += fmt.Sprintf(": %.500s", result.Detail)
	}
	return what
}
