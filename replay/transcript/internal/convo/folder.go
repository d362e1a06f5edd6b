package convo

import (
	"cmp"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/pathtext"
)

// isAbsolute reports whether a path is absolute on any system, since a transcript may come from another.
func isAbsolute(path string) bool {
	return strings.HasPrefix(path, "/") || strings.HasPrefix(path, `\`) || pathtext.HasDrive(path)
}

// SetFolder sets the working folder of the turns from here on. The first one is also the session's.
func (c *Conversation) SetFolder(path loose.Scalar) { c.moveTo(eventlog.Folder{Path: string(path)}) }

// SetProject labels the session with the last name in the path of its working folder. Work in a worktree belongs to the
// project that holds it.
func (c *Conversation) SetProject(path loose.Scalar) {
	dir := strings.TrimRight(clients.ProjectFolder(string(path)), `/\`)
	c.SetLabel("project", loose.Scalar(dir[strings.LastIndexAny(dir, `/\`)+1:]))
}

// ChangeDir records where the agent's shell is. That does not move the working folder, which the user chose. Otherwise
// an agent could widen its own scope with a cd.
func (c *Conversation) ChangeDir(dir loose.Scalar) {
	if c.Folder != nil && dir == loose.Scalar(cmp.Or(c.Folder.Current, c.Folder.Path)) { // Most lines find it where it was.
		return
	}
	if c.Folder == nil || dir == loose.Scalar(c.Folder.Path) {
		c.SetFolder(dir)
		return
	}
	if !isAbsolute(string(dir)) {
		return
	}
	folder := eventlog.Folder{Path: c.Folder.Path, Current: string(dir)}
	if worktree := clients.Worktree(folder.Path, folder.Current); worktree != "" {
		folder.Aliases = []string{worktree}
	}
	c.moveTo(folder)
}

func (c *Conversation) moveTo(folder eventlog.Folder) {
	if !isAbsolute(folder.Path) || c.Folder != nil && c.Folder.Path == folder.Path && c.Folder.Current == folder.Current {
		return
	}
	if c.Folder = &folder; c.Start.Folder == nil {
		c.Start.Folder = c.Folder
	}
}
