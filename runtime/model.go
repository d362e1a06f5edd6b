package runtime

import (
	"context"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// Model gives the next reply in a session. One Model serves many sessions at once.
//
// If it also has a method Secrets() []string, those are masked like the ones given to [WithSecrets].
//
// A budget of tokens or money holds only if the model keeps its reply within the request's MaxOutput. If it also has
// a method MaxOutput() int, that tells the longest reply that it ever gives, which is otherwise taken to be 128,000
// tokens. So much is set aside for each call in flight.
//
// If it has a method Settings() eventlog.Settings, each session records them. If it has a method
// CheckSettings(eventlog.Settings) error, [Open] fails on settings that it refuses, and a replay leaves such ones out.
// A struct that embeds a Model, and keeps its name, has that model's settings unless it has these methods itself.
//
// If it has a method Provider() eventlog.Provider, each session records that too, for its spans and metrics.
type Model interface {
	// Name is recorded in each session, and is what a policy's prices and the built-in ones are matched against.
	Name() string
	// Reply makes one attempt, and leaves retries to the runtime. It passes text to emit as it comes, one
	// delta at a time, and must return soon after ctx ends. With an error, only the reply's Usage is kept.
	Reply(ctx context.Context, request Request, emit func(Delta)) (Reply, error)
}

// Request is what a model is asked.
type Request = projector.Request

// Reply is a model's answer: text, reasoning and tool calls.
type Reply struct {
	Content eventlog.Content
	Finish  eventlog.Finish
	// Usage is nil if the provider reported none.
	Usage *eventlog.Usage
	// Passes divide Usage if the provider ran more than one pass for the reply. See [eventlog.ModelReplied].
	Passes []eventlog.ModelUsage
	// Window is the model's context window in tokens, if its server tells that. The session is then kept within it.
	Window int
	// MaxOutput is set if the provider refused the first limit on output that it was sent. It is the one that held instead.
	MaxOutput int
	// FilesLeftOut are the files of the request that the model was only told of.
	FilesLeftOut []eventlog.FilesLeftOut
	// ThinkingOff says why the model did not get to think, although its settings ask for that.
	ThinkingOff string
}

// Delta is a piece of a reply that is still being written. It is no event, and the reply may yet fail or be rejected.
type Delta struct {
	Text      string
	Reasoning bool
}

// ModelError is a model's error with its class. Any other error ends the session without a retry.
type ModelError struct {
	Fault eventlog.Fault
	// RetryAfter is how long the provider asks to be left alone, if it says.
	RetryAfter time.Duration
	// Unreachable is set if no connection could be made. A server that has never answered is then soon given up.
	Unreachable bool
	// Begun is set if the provider had begun to answer, so that the attempt may have been billed.
	Begun bool
	// CallTokens estimates how much had come of the reply's tool calls. Budgets are charged with that and with what was
	// emitted, unless the usage tells the output.
	CallTokens int
	// Window is the most tokens that a request may have, if one that was too long has shown that.
	Window int
	Err    error
}

func (e *ModelError) Error() string { return e.Err.Error() }

func (e *ModelError) Unwrap() error { return e.Err }

// Program makes a Model of the host's own code, for an agent that directs children by fixed rules, as package team does.
// next is asked for each step, and its calls are judged, run, approved and recovered as any model's are.
// It may be asked again after a crash, so it should go by the request or the log alone.
//
// The steps cost nothing, so the session's budgets count only its children. Its context is never shortened,
// and of the drift controls only the scope applies. It is next's job to come to an end.
func Program(name string, next func(context.Context, Request) (eventlog.Content, error)) Model {
	return &program{name, next}
}

type program struct {
	name string
	next func(context.Context, Request) (eventlog.Content, error)
}

func (p *program) Name() string { return p.name }

func (p *program) Reply(ctx context.Context, request Request, _ func(Delta)) (Reply, error) {
	content, err := p.next(ctx, request)
	return Reply{Content: content, Usage: new(eventlog.Usage)}, err
}
