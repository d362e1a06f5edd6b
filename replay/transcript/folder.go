package transcript

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

var absolutePath = regexp.MustCompile(`^([/\\]|[A-Za-z]:[/\\])`)

// workIn notes the working folder of the turns from here on. The first one is the session's.
func (c *conversation) workIn(path scalar) { c.moveTo(eventlog.Folder{Path: string(path)}) }

// codexEnvironment is what Codex tells its model of the working folder. Its first versions record it nowhere else.
var codexEnvironment = regexp.MustCompile(`^\s*<environment_context>\s*(?:<cwd>([^<\n]+)</cwd>|Current working directory: ([^\n]+))`)

func (r *codexReader) readEnvironment(blocks eventlog.Content) {
	for _, b := range blocks {
		if match := codexEnvironment.FindStringSubmatch(b.Text); match != nil && r.header.Cwd == "" {
			r.workIn(scalar(match[1] + match[2]))
		}
	}
}

// claudeWorktree is a copy of the project in which Claude Code has a session or a subagent work.
var claudeWorktree = regexp.MustCompile(`[/\\]\.claude[/\\]worktrees[/\\][^/\\]+`)

// project labels the session with the last name in the path of its working folder. Work in a worktree belongs to the
// project that holds it.
func (c *conversation) project(path scalar) {
	dir := string(path)
	if at := claudeWorktree.FindStringIndex(dir); at != nil {
		dir = dir[:at[0]]
	}
	dir = strings.TrimRight(dir, `/\`)
	c.label("project", scalar(dir[strings.LastIndexAny(dir, `/\`)+1:]))
}

// changeDir notes where the agent's shell is. That does not move the working folder, which the user chose: otherwise
// an agent could take its scope along with a cd.
func (c *conversation) changeDir(dir scalar) {
	if c.folder != nil && dir == scalar(cmp.Or(c.folder.Current, c.folder.Path)) { // Most lines find it where it was.
		return
	}
	if c.folder == nil || dir == scalar(c.folder.Path) {
		c.workIn(dir)
		return
	}
	if !absolutePath.MatchString(string(dir)) {
		return
	}
	folder := eventlog.Folder{Path: c.folder.Path, Current: string(dir)}
	below, inside := strings.CutPrefix(folder.Current, folder.Path)
	if worktree := claudeWorktree.FindString(below); inside && worktree != "" && strings.HasPrefix(below, worktree) {
		folder.Aliases = []string{folder.Path + worktree}
	}
	c.moveTo(folder)
}

func (c *conversation) moveTo(folder eventlog.Folder) {
	if !absolutePath.MatchString(folder.Path) || c.folder != nil && c.folder.Path == folder.Path && c.folder.Current == folder.Current {
		return
	}
	if c.folder = &folder; c.start.Folder == nil {
		c.start.Folder = c.folder
	}
}
