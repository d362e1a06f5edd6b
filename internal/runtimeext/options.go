package runtimeext

import (
	"context"
	"log/slog"
	"time"

	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

// Settings are what the options of a runtime or an operator set. A function that edits them is a runtime.Option.
type Settings struct {
	Now        func() time.Time
	Logger     *slog.Logger
	Secrets    []string
	OnDemand   bool
	Dispatched bool
	// AllowUnmasked is the option of that name.
	AllowUnmasked bool
	// OnReasonLeftOut, if set, is called when a request is about to be recorded without its reason, because the secrets of
	// its session's agent are not known. It may be called more than once for one request.
	OnReasonLeftOut func()
	// Owns reports whether a session of the agent's name is one to drive here.
	Owns func(*fold.State) bool
	// Limits, if set, stands in for the agent's policy as [LimitsFrom] says.
	Limits *controls.Policy
	// EditAgent, if set, is given the runtime's own copy of each *runtime.Agent, children included, once that has its
	// built-in tools. A test may replace the models and wrap the tools. isProgram tells of a runtime.Program.
	EditAgent func(agent any, isProgram bool)
	// BeforeBrief, if set, is called before a call makes its child's brief. A test may wait in it, to order concurrent children.
	BeforeBrief func(ctx context.Context, session, call string)
	// CheckPanicked, if set, is told of a panic in a hook, a validator or another check, while the stack still shows it.
	CheckPanicked func(point string, why any)
}

// Dispatched is the option for one of several runtimes that share a log, and that a queue hands sessions to. Such a
// runtime drives only what [Drive] is called for. Its Send and Wait wait for whichever runtime does the work.
func Dispatched() func(*Settings) { return func(s *Settings) { s.OnDemand, s.Dispatched = true, true } }

// LimitsFrom is the option that has a runtime take its system limits, and whether the agent gets read_output, from a
// policy other than the agent's. It is for a program that drives a single session, whose amendments should count for
// those too.
func LimitsFrom(p *controls.Policy) func(*Settings) { return func(s *Settings) { s.Limits = p } }
