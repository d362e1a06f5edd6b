package transcript

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// profile is what we know of a client's tools and habits. Shared code asks the profile, and never which client it is.
type profile struct {
	reads []string
	// noCallsInText is set if the client's calls are always blocks, so text that looks like a call is only text.
	noCallsInText bool
	// continuesFiles is set if a file may have results whose calls are in an earlier file, which is no sign of hidden calls.
	continuesFiles bool

	// The rest is for the client's text where it was converted to another format, which has lost the client's own marks.
	split   splitter
	outcome func(text string) eventlog.Outcome // It returns "" if the text does not say.
	summary string                             // The summary of a compaction begins so.
}

// The formats of Gemini, as a session's origin names them.
const (
	formatGemini    = "gemini-contents"
	formatGeminiCLI = "gemini-cli"
)

// profiles has an entry for each origin's format that we know something of.
var profiles = map[string]profile{
	formatClaude: {
		reads: claudeCodeReads, noCallsInText: true, continuesFiles: true,
		split: splitClaude, outcome: flaggedOutcome, summary: "This session is being continued from a previous conversation",
	},
	formatCodex:     {reads: codexReads, split: splitCodex, outcome: codexOutcome},
	formatATIF:      {reads: episodeReads, split: splitChat, outcome: flaggedOutcome},
	formatGeminiCLI: {reads: geminiReads, noCallsInText: true},
	formatGemini:    {reads: chatReads},
	formatOTLP:      {reads: episodeReads},
	formatSWE:       {reads: sweAgentReads},
	formatOpenAI:    {reads: chatReads},
	formatAnthropic: {reads: chatReads},
	formatResponses: {reads: episodeReads},
}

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
	episodeReads = slices.Concat(chatReads, []string{"file_search", "read", "webfetch"})
)
