package runtimeext

import (
	"context"
	"net/url"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
)

// Drive has a [Dispatched] *runtime.Runtime do what a session has to do, and returns where the session then stands. If
// the summary has a Deadline, the session must be driven again at that time. The error is an [eventlog.ErrBusy] if
// another runtime has the session. ctx ends only the wait.
var Drive func(ctx context.Context, runtime any, session string) (projector.Summary, error)

// Masks returns a runtime.ToolOption that names secrets which the tool may come across. The runtime masks them
// everywhere, as if they had been given to runtime.WithSecrets.
var Masks func(secrets ...string) any

// Settled returns the sessions that a *control.Handler would list for a query, with each reply counted once among them.
// A session that has the query's words brings its descendants. The sessions that cannot be read are returned as damage.
// Package control sets it.
var Settled func(ctx context.Context, handler any, query url.Values) (sessions []*tally.Session, damage []error, err error)

// Tree has a *control.Handler find the sessions below one. With an [eventlog.ErrDamaged], the tree has the session alone.
// Package control sets it.
var Tree func(ctx context.Context, handler any, top projector.Summary) (*lineage.Tree, error)

// RefusesText reports whether a *runtime.Operator would refuse text for a session's model with runtime.ErrSecretsUnknown.
var RefusesText func(ctx context.Context, operator any, s *fold.State) bool

// Names returns those of a runtime.Agents.
var Names func(agents any) []string

// NewCheckers returns the checkers of a runtime.Agents. It refuses the agents and the secrets that runtime.Open does.
var NewCheckers func(agents any, secrets []string) (Checkers, error)

// Checkers returns the checker of the agent that a session would be given, if it is no child.
type Checkers func(ctx context.Context, session, name string, labels map[string]string) (Checker, error)

// Checker asks an agent's hooks and checks about a session that nothing drives, as a runtime would ask them.
// It has no log, and calls no model.
type Checker interface {
	// Started is what a new session would record of the agent. The caller must not change it.
	Started() *eventlog.Started
	// Model returns the agent's runtime.Model.
	Model() any
	// Masked returns a reply's content as a log would store it, without the agent's secrets.
	Masked(eventlog.Content) (eventlog.Content, error)
	// Child returns the checker of the agent's child that has this name, with all that the child inherits.
	Child(name string) (Checker, error)
	// Code binds the code that the state's last event asks for to what it would be given, or returns nil if the agent has
	// none. That event is an [eventlog.CheckAsked], or the [eventlog.CallStarted] of a runtime.ProgressTool. Running the
	// code gives the input that would be recorded.
	Code(s *fold.State, asked eventlog.Decision) func(context.Context) (eventlog.Input, error)
}
