package eventlog

import "strings"

// Setup is the part of an agent that may change while a session lasts.
type Setup struct {
	Model    string `json:"model,omitempty"`
	Fallback string `json:"fallback,omitempty"`
	Reviewer string `json:"reviewer,omitempty"`
	// Settings, FallbackSettings and ReviewerSettings are those of the models above, as far as they tell them.
	Settings         Settings `json:"settings,omitempty"`          //nolint:modernize // the log's codec leaves out an empty struct by this tag
	FallbackSettings Settings `json:"fallback_settings,omitempty"` //nolint:modernize // as above
	ReviewerSettings Settings `json:"reviewer_settings,omitempty"` //nolint:modernize // as above
	// Provider, FallbackProvider and ReviewerProvider serve the models above, as far as those tell.
	Provider         Provider `json:"provider,omitempty"`          //nolint:modernize // as above
	FallbackProvider Provider `json:"fallback_provider,omitempty"` //nolint:modernize // as above
	ReviewerProvider Provider `json:"reviewer_provider,omitempty"` //nolint:modernize // as above
	// Program is set if Model is the host's own code. Its steps cost nothing, and are no turns to a budget.
	Program bool      `json:"program,omitempty"`
	Prompt  string    `json:"prompt,omitempty"`
	Tools   []ToolDef `json:"tools,omitempty"`
	// Instructions repeats the end of Prompt that came with the tools, such as what an MCP server says of its own.
	Instructions string `json:"instructions,omitempty"`
	// Folder is where the tools work, if any of them says.
	Folder *Folder `json:"folder,omitempty"`
	// Checks are the points at which the agent has code to ask.
	Checks []Point `json:"checks,omitempty"`
	// Revisions is how many times in a row a reply may be rejected, or finished work sent back.
	Revisions int `json:"revisions,omitempty"`
	// Recipe is the host program's own note of how to make the agent again. The runtime does not read it.
	Recipe string `json:"recipe,omitempty"`
	// Listings are the built-in prices and windows of the models above, for those that have some.
	Listings []Listing `json:"listings,omitempty"`
}

// Sandbox is the weakest that any of the tools has, or is empty if none runs commands.
func (s *Setup) Sandbox() (weakest Sandbox) {
	for i := range s.Tools {
		if sandbox := s.Tools[i].Sandbox; sandbox != "" && (weakest == "" || weakest == SandboxLandlock) {
			weakest = sandbox
		}
	}
	return weakest
}

const paragraphBreak = "\n\n"

// SetPrompt makes the prompt of the agent's own and the instructions that come with its tools.
func (s *Setup) SetPrompt(own, instructions string) {
	if own != "" && instructions != "" {
		own += paragraphBreak
	}
	s.Prompt, s.Instructions = own+instructions, instructions
}

// OwnPrompt is the prompt without the instructions that came with the tools.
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
