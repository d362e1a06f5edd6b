package runtime

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
)

// Decide has moved.
//
//go:fix inline
func Decide(s *fold.State, p *controls.Policy) []eventlog.Decision { return decide.Next(s, p) }
