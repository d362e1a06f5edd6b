package runtime

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/runtime/policy"
)

// Decide has moved.
//
//go:fix inline
func Decide(s *fold.State, p *controls.Policy) []eventlog.Decision { return decide.Next(s, p) }

// Dispatched has moved.
//
//go:fix inline
func Dispatched() Option { return runtimeext.Dispatched() }

// LimitsFrom has moved.
//
//go:fix inline
func LimitsFrom(p *policy.Policy) Option { return runtimeext.LimitsFrom((*controls.Policy)(p)) }
