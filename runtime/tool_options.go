package runtime

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/realpath"
)

// ToolOption declares something about a tool. A tool that declares nothing is a write, and runs alone.
type ToolOption interface{ declare(*Tool) }

type toolTrait int

// What a tool can declare.
const (
	// Read declares that the tool changes nothing. It needs no approval unless a rule says so,
	// and runs again if it is interrupted.
	Read toolTrait = iota
	// Idempotent declares that the tool is safe to run again under the same [Call.Key].
	Idempotent
	// Concurrent declares that the tool may run beside other concurrent calls of the same reply.
	Concurrent
	// Stops has a successful call end the task without a result, as when the model gives up or hands over to a person.
	Stops
	// Submits has a successful call end the task, with its arguments as [Result.Value].
	// An agent with such a tool cannot finish with text alone.
	Submits
)

func (trait toolTrait) declare(t *Tool) {
	switch trait {
	case Read:
		t.def.Effect = eventlog.EffectRead
	case Idempotent:
		t.def.Effect = eventlog.EffectIdempotent
	case Concurrent:
		t.def.Concurrent = true
	case Stops:
		t.def.Ends = eventlog.StopExplicit
	case Submits:
		t.def.Ends = eventlog.StopResult
	}
}

type toolOption func(*Tool)

func (o toolOption) declare(t *Tool) { o(t) }

// ConcurrentBy is [Concurrent] for a tool that works on whatever one of its arguments names. Calls with
// the same value there, of this tool or another, keep their order unless both are reads.
func ConcurrentBy(argument string) ToolOption {
	return toolOption(func(t *Tool) { t.def.Concurrent, t.def.Resource = true, argument })
}

// Timeout sets when a call's context ends. The default is five minutes.
func Timeout(d time.Duration) ToolOption {
	return toolOption(func(t *Tool) { t.def.Timeout = eventlog.DurationOf(d) })
}

// InFolder declares the folder that the tool works in. Sessions record it, so that a policy's relative paths match
// absolute ones inside it. If an agent's tools name different folders, the first one counts.
func InFolder(dir string) ToolOption {
	return toolOption(func(t *Tool) {
		path, err := filepath.Abs(dir)
		t.folder, t.err = &eventlog.Folder{Path: path}, errors.Join(t.err, err)
		if target := realpath.Of(path); target != path {
			t.folder.Aliases = []string{target}
		}
	})
}

// Sandboxed declares that the tool runs commands, and records how it confines those that are not [Call.Approved].
func Sandboxed(how eventlog.Sandbox) ToolOption {
	return toolOption(func(t *Tool) { t.def.Sandbox = how })
}

// Validate gives the tool a check that runs just before each call, and before a person is asked to approve one. An
// error keeps the call from running, and is shown to the model, but [Hold] asks a person instead. The check is a hook,
// and has the same limits as [Hooks].
func Validate[Args any](validate func(context.Context, Call, Args) error) ToolOption {
	return toolOption(func(t *Tool) {
		t.def.Validates = true
		t.validate = func(ctx context.Context, call Call) error {
			args, err := parseArgs[Args](call)
			if err != nil {
				return err
			}
			return validate(ctx, call, args)
		}
	})
}

// Reconcile gives the tool a way to find out whether a call in doubt took effect, usually by its [Call.Key].
// If it happened, the model gets the result. That it did not counts only once the call's [Timeout] has passed,
// so the check may be asked twice. On an error the call waits for a person, unless that error is from [Suspend].
func Reconcile[Args, Result any](find func(context.Context, Call, Args) (result Result, happened bool, err error)) ToolOption {
	return toolOption(func(t *Tool) {
		t.def.Reconciles = true
		t.reconcile = func(ctx context.Context, call Call) (eventlog.Content, bool, error) {
			args, err := parseArgs[Args](call)
			if err != nil {
				return nil, false, err
			}
			result, happened, err := find(ctx, call, args)
			return contentOf(result), happened, err
		}
	})
}

// Instructions adds a text to the prompt of any agent that has the tool. A text that several tools share is added once.
func Instructions(text string) ToolOption {
	return toolOption(func(t *Tool) { t.instructions = strings.TrimSpace(text) })
}

// builtin marks a tool as one of the runtime's own.
func builtin(kind eventlog.Builtin) ToolOption {
	return toolOption(func(t *Tool) { t.def.Builtin = kind })
}
