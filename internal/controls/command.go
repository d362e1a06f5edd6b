package controls

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/toolcall"
)

// RunsCommand reports whether a call is a shell's, whatever its tool is named: whether a condition's command is set.
func RunsCommand(call eventlog.ToolCall) bool { return toolcall.HasCommand(call.Tool, call.Args) }
