package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/schema"
	"github.com/agentlog/agentlog/runtime/internal/effect"
)

const defaultTimeout = 5 * time.Minute

// Tool is something that an agent can do. Make one with [Func], [FromSchema] or [Child].
type Tool struct {
	def       eventlog.ToolDef
	run       func(context.Context, Call) (eventlog.Content, error)
	validate  func(context.Context, Call) error
	reconcile func(context.Context, Call) (result eventlog.Content, happened bool, err error)
	child     *Agent // set, with brief, in place of run
	brief     func(context.Context, Call) (Brief, error)
	secrets   []string
	folder    *eventlog.Folder
	err       error // why the tool could not be made; Open reports it

	instructions string // for the prompt
	usesMemory   bool
}

// Call tells a tool or a hook which call it is serving.
type Call struct {
	Session string
	ID      string
	// Key is the same if this call runs again after a restart, and differs for every other call.
	// Pass it to services that take an idempotency key.
	Key  string
	Tool string
	// Args is JSON text that fits the tool's schema.
	Args string
	// Labels are the session's.
	Labels map[string]string
	// Approved is set if a person has approved the call, by itself or for the session. Otherwise only the policy has.
	Approved bool
}

// Func makes a tool of a Go function.
//
// The schema of the arguments comes from Args, a struct: its json tags name the fields, omitempty makes
// one optional, and a jsonschema tag describes it. A tag such as enum:"low,high" lists a field's values, and a string
// type T lists its own with a method Enum() []T. Arguments that do not fit never reach the function.
// A Result that is a string or an [eventlog.Content] is shown to the model as it is, and any other as JSON.
// An error is shown to the model too, and the session goes on. But an error that a write returns after its
// context has ended proves nothing, so it puts the call in doubt, as [ErrInDoubt] does.
func Func[Args, Result any](name, description string, run func(context.Context, Call, Args) (Result, error), options ...ToolOption) Tool {
	text, err := schema.For[Args]()
	tool := newTool(eventlog.ToolDef{Name: name, Description: description, Schema: text, Effect: eventlog.EffectWrite}, run, options)
	tool.err = errors.Join(err, tool.err)
	return tool
}

// FromSchema is [Func] for arguments that are known only at run time, by a JSON Schema with an object at its root.
// Unless an option declares the tool's effect, the policy's effects do, and otherwise it is a write.
func FromSchema(name, description, schema string, run func(context.Context, Call, json.RawMessage) (eventlog.Content, error), options ...ToolOption) Tool {
	return newTool(eventlog.ToolDef{Name: name, Description: description, Schema: schema}, run, options)
}

// ResultTool makes the tool submit_result, by which the model must end the task with a T. See [Submits], and
// [ValueOf] for reading the T.
func ResultTool[T any](description string) Tool {
	return Func("submit_result", description, func(context.Context, Call, T) (string, error) { return "Received.", nil }, Read, Submits)
}

func newTool[Args, Result any](def eventlog.ToolDef, run func(context.Context, Call, Args) (Result, error), options []ToolOption) Tool {
	def.Timeout = eventlog.DurationOf(defaultTimeout)
	tool := Tool{def: def}
	for _, option := range options {
		option.declare(&tool)
	}
	if run == nil {
		tool.err = errors.New("its function is nil")
	}
	tool.run = func(ctx context.Context, call Call) (eventlog.Content, error) {
		args, err := parseArgs[Args](call)
		if err != nil {
			return nil, effect.NotEntered(err)
		}
		result, err := run(ctx, call, args)
		if err != nil {
			return nil, err
		}
		return contentOf(result), nil
	}
	return tool
}

// Def is how the tool is described to the model, and recorded.
func (t Tool) Def() eventlog.ToolDef { return t.def }

func parseArgs[Args any](call Call) (args Args, err error) {
	if err := json.Unmarshal([]byte(call.Args), &args); err != nil {
		return args, fmt.Errorf("its arguments do not fit the schema: %w", err)
	}
	return args, nil
}

func contentOf(result any) eventlog.Content {
	content, err := encodeResult(result)
	if err != nil {
		return effect.ResultLost(err.Error())
	}
	return content
}

func encodeResult(result any) (eventlog.Content, error) {
	switch r := result.(type) {
	case string:
		return eventlog.Text(r), nil
	case eventlog.Content:
		return r, nil
	}
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(result); err != nil {
		return nil, err
	}
	return eventlog.Text(strings.TrimSuffix(text.String(), "\n")), nil
}

// toolName is the form that every provider accepts.
var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func (t *Tool) check() error {
	switch {
	case !toolName.MatchString(t.def.Name):
		return errors.New("its name must be 1 to 64 of a-z, A-Z, 0-9, _ and -")
	case t.err != nil:
		return t.err
	case t.def.Threads && t.child == nil:
		return errors.New("only a child has a Thread")
	case t.def.Timeout <= 0 && t.child == nil:
		return errors.New("its timeout must be above zero")
	}
	return schema.Usable(t.def.Schema, t.def.Resource)
}
