package controls

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/toolcall"
	"github.com/agentlog/agentlog/internal/fold"
)

// RunsCommand has moved.
//
//go:fix inline
func RunsCommand(call eventlog.ToolCall) bool { return toolcall.HasCommand(call.Tool, call.Args) }

// Remake has been renamed.
//
//go:fix inline
func Remake(agentPolicy string, amendments []fold.Amendment) (string, []string, error) {
	return ReapplyAmendments(agentPolicy, amendments)
}

// Lack has been renamed.
//
//go:fix inline
type Lack = MissingData
