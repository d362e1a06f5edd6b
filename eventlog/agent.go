package eventlog

import "strings"

// Setup is the part of an agent that may change while a session lasts.
type Setup struct {
	Model    string `json:"model,omitempty"`
	Fallback string `json:"fallback,omitempty"`
	Reviewer string `json:"reviewer,omitempty"`
	// Settings, FallbackSettings and ReviewerSettings are the settings of the three models, if the models report them.
	Settings         Settings `json:"settings,omitempty"`          //nolint:modernize // the log's codec leaves out an empty struct by this tag
	FallbackSettings Settings `json:"fallback_settings,omitempty"` //nolint:modernize // as above
	ReviewerSettings Settings `json:"reviewer_settings,omitempty"` //nolint:modernize // as above
	// Provider, FallbackProvider and ReviewerProvider say who serves the three models, if the models report that.
	Provider         Provider `json:"provider,omitempty"`          //nolint:modernize // as above
	FallbackProvider Provider `json:"fallback_provider,omitempty"` //nolint:modernize // as above
	ReviewerProvider Provider `json:"reviewer_provider,omitempty"` //nolint:modernize // as above
	// Program is set if Model is the host's own code. Its steps cost nothing, and do not count as turns against a
	// budget.
	Program bool      `json:"program,omitempty"`
	Prompt  string    `json:"prompt,omitempty"`
	Tools   []ToolDef `json:"tools,omitempty"`
	// Instructions is the last part of Prompt, which came with the tools, such as an MCP server's instructions.
	Instructions string `json:"instructions,omitempty"`
	// Folder is the tools' working folder, if any tool reports one.
	Folder *Folder `json:"folder,omitempty"`
	// Checks are the points at which the agent has a hook or a check of its own.
	Checks []Point `json:"checks,omitempty"`
	// Revisions is how many times in a row a reply may be rejected, or finished work sent back.
	Revisions int `json:"revisions,omitempty"`
	// TalksWhileWaiting is set if a message that comes while calls wait gets an interim reply.
	TalksWhileWaiting bool `json:"talks_while_waiting,omitempty"`
	// HasSecrets is set if the agent came with secrets of its own, which only a process that has the agent can mask.
	HasSecrets bool `json:"has_secrets,omitempty"`
	// Recipe is the host program's own note of how to make the agent again. The runtime does not read it.
	Recipe string `json:"recipe,omitempty"`
	// Listings are the built-in prices and windows of the models above, for those that have some.
	Listings []Listing `json:"listings,omitempty"`
}

// Sandbox returns the weakest sandbox among the tools. It is empty if no tool runs commands.
func (s *Setup) Sandbox() (weakest Sandbox) {
	for i := range s.Tools {
		if sandbox := s.Tools[i].Sandbox; sandbox != "" && (weakest == "" || weakest == SandboxLandlock) {
			weakest = sandbox
		}
	}
	return weakest
}

const paragraphBreak = "\n\n"

// SetPrompt sets Prompt to the agent's own prompt followed by the instructions that come with its tools.
func (s *Setup) SetPrompt(own, instructions string) {
	if own != "" && instructions != "" {
		own += paragraphBreak
	}
	s.Prompt, s.Instructions = own+instructions, instructions
}

// OwnPrompt returns the prompt without the instructions that came with the tools.
func (s *Setup) OwnPrompt() string {
	if s.Instructions == "" {
		return s.Prompt
	}
	return strings.TrimSuffix(strings.TrimSuffix(s.Prompt, s.Instructions), paragraphBreak)
}

// Folder is where a session works. Its paths are absolute, and spelled as the session's own machine spells them.
type Folder struct {
	// Path is the working folder, from which the relative paths in a policy start.
	Path string `json:"path"`
	// Aliases are other paths to the same files: the target of a link, or a worktree that stands in for the folder.
	Aliases []string `json:"aliases,omitempty"`
	// Current is where the relative paths in a call start, if the agent's shell has moved away from Path.
	Current string `json:"current,omitempty"`
}
