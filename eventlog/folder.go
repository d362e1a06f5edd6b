package eventlog

// Folder is where a session works. Its paths are absolute, and spelled as the session's own machine spells them.
type Folder struct {
	// Path is the working folder, from which the relative paths in a policy start.
	Path string `json:"path"`
	// Aliases are other paths to the same files: the target of a link, or a worktree that stands in for the folder.
	Aliases []string `json:"aliases,omitempty"`
	// Current is where the relative paths in a call start, if the agent's shell has moved away from Path.
	Current string `json:"current,omitempty"`
}
