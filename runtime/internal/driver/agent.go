package driver

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/internal/effect"
	"github.com/agentlog/agentlog/runtime/internal/operator"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// Agents are those whose sessions a pool drives.
type Agents struct {
	// Names has the default for a new session first.
	Names []string
	// Vary is set if Resolve may give sessions different agents, with secrets of their own.
	Vary bool
	// Resolve returns the agent of a session that is no child. It must not change or keep the labels.
	Resolve func(ctx context.Context, session, name string, labels map[string]string) (*Agent, error)
}

// Agent is an agent as its sessions are driven: checked, and with its secrets masked in all that is recorded.
type Agent struct {
	Name   string
	Setup  eventlog.Setup
	Policy *controls.Policy // nil if the agent is gone
	// RecordedPolicy is the text of Policy as a session records it.
	RecordedPolicy string
	Models         effect.Models
	Code           Code
	// Masker has the secrets of the runtime, of the agent and its children, and of the session's tenant.
	Masker *secret.Masker
}

// Code binds an agent's tools and hooks to the state that they are asked about. Its methods read the state at once, and
// what they return runs later, on another goroutine.
type Code interface {
	// Tool returns the function that serves a call, or nil if the agent has no such tool.
	Tool(s *fold.State, call *fold.Call) effect.ToolFunc
	// Check returns the effect that answers at a point. call is empty if the point is not about a call.
	Check(s *fold.State, point eventlog.Point, call string) effect.Effect
	// Child returns the agent that works for a call. p is the policy of the parent's session.
	Child(s *fold.State, call *fold.Call, p *controls.Policy) (Child, error)
}

// Child is an agent that works for a call of its parent's.
type Child struct {
	Agent *Agent
	// InheritsPolicy is set if the agent has no policy of its own, and so follows its parent's.
	InheritsPolicy bool
	// Brief makes the child's work from the call's arguments.
	Brief func(context.Context) (Brief, error)
}

// Brief is the work that a call gives to a child.
type Brief struct {
	HandedOver *eventlog.HandedOver
	Message    *operator.Message
}

// Started is the first event of a new session of the agent's, before a message adds to it.
func (a *Agent) Started() *eventlog.Started {
	return &eventlog.Started{Agent: a.Name, Setup: a.Setup, Policy: a.Policy.String()}
}
