package clients

import (
	"slices"
	"strings"
)

// A well-known tool is a read if it changes nothing outside its own conversation. The others are left
// undeclared, so they count as writes unless a policy's effects say otherwise.
var (
	claudeCodeReads = []string{
		"AskUserQuestion", "BashOutput", "EnterPlanMode", "ExitPlanMode", "Glob", "Grep", "LS", "NotebookRead", "Read",
		"TaskGet", "TaskList", "TaskOutput", "TodoRead", "TodoWrite", "ToolSearch", "WebFetch", "WebSearch",
	}
	sweAgentReads = []string{"filemap", "find_file", "goto", "open", "scroll_down", "scroll_up", "search_dir", "search_file"}
	codexReads    = []string{
		"grep_files", "list_dir", "list_mcp_resource_templates", "list_mcp_resources", "read_file", "read_mcp_resource",
		"request_user_input", "tool_search", "update_plan", "view_image", "web_search",
	}
	geminiReads = []string{
		"activate_skill", "ask_user", "complete_task", "enter_plan_mode", "exit_plan_mode", "get_internal_docs", "glob",
		"google_web_search", "grep_search", "list_background_processes", "list_directory", "list_mcp_resources",
		"read_background_output", "read_file", "read_many_files", "read_mcp_resource", "search_file_content",
		"tracker_get_task", "tracker_list_tasks", "tracker_visualize", "update_topic", "web_fetch", "write_todos",
	}
	// Any harness may write plain chat messages, so only names that leave no doubt are listed.
	chatReads = []string{
		"Glob", "Grep", "LS", "Read", "WebFetch", "WebSearch",
		"glob", "grep", "list_dir", "list_directory", "list_files", "read_file", "read_files", "search_codebase",
		"search_files", "web_fetch", "web_search",
	}
	frameworkReads = slices.Concat(chatReads, []string{"file_search", "read", "webfetch"})
)

// CommandTool is a tool that gives a command line to a shell. That shell is bash, unless a field says otherwise.
type CommandTool struct {
	Name string
	// ChoosesShell is set if a call can name its shell in the argument shell.
	ChoosesShell bool
	// PowerShellOnWindows is set if the tool's default on Windows is PowerShell.
	PowerShellOnWindows bool
}

var (
	claudeCodeCommands = []CommandTool{{Name: "Bash"}} // It is bash on Windows too.
	codexCommands      = []CommandTool{
		{Name: "exec_command", ChoosesShell: true, PowerShellOnWindows: true},
		{Name: "shell_command", ChoosesShell: true, PowerShellOnWindows: true},
	}
	geminiCommands = []CommandTool{{Name: "run_shell_command", PowerShellOnWindows: true}}
)

// commandTools has every client's command tools by name, since a policy sees a call without knowing its client.
var commandTools = func() map[string]CommandTool {
	byName := map[string]CommandTool{}
	for _, p := range profiles {
		for _, tool := range p.Commands {
			byName[tool.Name] = tool
		}
	}
	return byName
}()

// ShellOf returns the shell that a tool gives its command to. requested is the call's argument shell, if it has one.
// A tool that is itself named PowerShell, as one of Claude Code's is, uses that shell on every system.
func ShellOf(tool, requested string, onWindows bool) string {
	switch known := commandTools[tool]; {
	case known.ChoosesShell && requested != "":
		return requested
	case known.PowerShellOnWindows && onWindows, strings.EqualFold(tool, "PowerShell"):
		return "powershell"
	}
	return "bash"
}
