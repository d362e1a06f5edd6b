package clients

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Profile is what we know of one client's tools and habits. The zero value is a client of which nothing is known.
type Profile struct {
	// Reads names the tools that change nothing outside their own conversation.
	Reads []string
	// Commands are the tools that give a command line to a shell.
	Commands []CommandTool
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
	// HookCanAsk is set if a hook can have the client ask its user about a call, and HookCanHalt if it can end the run.
	HookCanAsk, HookCanHalt bool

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
		Reads: claudeCodeReads, Commands: claudeCodeCommands, SubagentTools: []string{"Agent", "Task", "Skill"},
		NoCallsInText: true, ContinuesFiles: true, UniqueIDs: true, Copies: KeepsTimes, HookCanAsk: true, HookCanHalt: true,
		Split: SplitClaude, Outcome: flaggedOutcome, SummaryPrefix: "This session is being continued from a previous conversation",
	},
	Codex: {
		Reads: codexReads, Commands: codexCommands, SubagentTools: []string{"spawn_agent"},
		RevertsToNewFile: true, UniqueIDs: true, Copies: KeepsUsage,
		Split: SplitCodex, Outcome: CodexOutcome,
	},
	ATIF:              {Reads: frameworkReads, Split: SplitChat, Outcome: flaggedOutcome},
	GeminiCLI:         {Reads: geminiReads, Commands: geminiCommands, NoCallsInText: true, UniqueIDs: true},
	GeminiContents:    {Reads: chatReads},
	OTLP:              {Reads: frameworkReads},
	SWEAgent:          {Reads: sweAgentReads},
	OpenAIChat:        {Reads: chatReads},
	AnthropicMessages: {Reads: chatReads},
	OpenAIResponses:   {Reads: frameworkReads},
}
