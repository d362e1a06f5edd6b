package observed

import (
	"regexp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/codemode"
)

var callInText = regexp.MustCompile(`</(function|tool_call|tool_use|invoke|execute_command|execute_bash|write_to_file)>|\[TOOL_CALLS\]`)

// HasCallInText reports whether a text has the tags in which a model writes calls when its harness has no function
// calling.
func HasCallInText(text string) bool { return callInText.MatchString(text) }

// HidesCalls reports whether a call runs a script that may make calls which a policy cannot read in it.
func HidesCalls(call *eventlog.ToolCall) bool {
	script, _ := codemode.Read(call.Tool, call.Args)
	return script.Hidden
}
