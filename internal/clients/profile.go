package clients

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Profile is what we know of one client's tools and habits. The zero value is a client of which nothing is known.
type Profile struct {
	// Reads names the tools that change nothing outside their own conversation.
	Reads []string
	// SubagentTools names the tools whose calls may start a subagent.
	SubagentTools []string
	// NoCallsInText is set if the client always records calls as blocks, so text that looks like a call is only text.
	NoCallsInText bool
	// ContinuesFiles is set if a file may hold results whose calls are in an earlier file. Such a result is then no
	// sign that the transcript hides calls.
	ContinuesFiles bool
	// RevertsToNewFile is set if undoing turns makes the client continue the session in a new file with the same id.
	RevertsToNewFile bool
	// UniqueIDs is set if a UUID names exactly one session. In other formats, the sessions of one run may share it.
	UniqueIDs bool
	// Copies says what stays the same when the client copies a reply into a resumed or forked session.
	Copies Copying

	// The remaining fields read the client's text after it was converted to another format, such as ATIF, which loses
	// the client's own markers. They are set for the clients that such converters support.

	// Split separates what the client added to a user message from what the person typed.
	Split Splitter
	// Outcome reads how a call ended from the text of its result. It returns "" if the text does not say.
	Outcome func(text string) eventlog.Outcome
	// SummaryPrefix begins the message that holds the summary of a compaction.
	SummaryPrefix string
}

// StartsSubagent reports whether a call to the tool may start a subagent.
func (p *Profile) StartsSubagent(tool string) bool { return slices.Contains(p.SubagentTools, tool) }

// Copying says how to recognise a reply that a client has copied into another session.
type Copying int

// The ways in which clients copy replies.
const (
	NeverCopies Copying = iota
	KeepsTimes          // A copy has the time of the original.
	KeepsUsage          // A copy has a new time, but the same usage, and its session names the one that it was copied from.
)

// Of returns the profile for a format's name, or the zero profile if there is none.
func Of(format string) Profile { return profiles[format] }

// profiles has an entry for each format of whose client we know something.
var profiles = map[string]Profile{
	ClaudeCode: {
		Reads: claudeCodeReads, SubagentTools: []string{"Agent", "Task", "Skill"},
		NoCallsInText: true, ContinuesFiles: true, UniqueIDs: true, Copies: KeepsTimes,
		Split: SplitClaude, Outcome: flaggedOutcome, SummaryPrefix: "This session is being continued from a previous conversation",
	},
	Codex: {
		Reads: codexReads, SubagentTools: []string{"spawn_agent"},
		RevertsToNewFile: true, UniqueIDs: true, Copies: KeepsUsage,
		Split: SplitCodex, Outcome: CodexOutcome,
	},
	ATIF:              {Reads: frameworkReads, Split: SplitChat, Outcome: flaggedOutcome},
	GeminiCLI:         {Reads: geminiReads, NoCallsInText: true, UniqueIDs: true},
	GeminiContents:    {Reads: chatReads},
	OTLP:              {Reads: frameworkReads},
	SWEAgent:          {Reads: sweAgentReads},
	OpenAIChat:        {Reads: chatReads},
	AnthropicMessages: {Reads: chatReads},
	OpenAIResponses:   {Reads: frameworkReads},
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
	frameworkReads = slices.Concat(chatReads, []string{"file_search", "read", "webfetch"})
)
