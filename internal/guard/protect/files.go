package protect

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agentlog/agentlog/internal/controls/files"
	"github.com/agentlog/agentlog/internal/guard/setup"
	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/internal/shell"
	"github.com/agentlog/agentlog/internal/shell/trace"
)

// The patterns are well formed.
var (
	// sweeping programs remove or lock a folder with all that is in it, where a formatter or git checkout does not.
	sweeping, _ = shell.ParsePatterns("rm -r", "rm -R", "rm --recursive", "Remove-Item -Recurse", "find -delete", "find -exec",
		"git clean", "chmod -R", "chown -R", "rsync --delete")
	linking, _ = shell.ParsePatterns("ln", "link", "cp -l", "cp -s")
	locking, _ = shell.ParsePatterns("chmod", "chown")
)

// command is what matters of a whole command when one of its files is judged.
type command struct {
	touched              []files.File
	sweeps, links, locks bool
	// handed has the names of the files that are given to agentlog, whose reading commands change none.
	handed []string
}

// changedBy returns why a call with these files and this script may change the guard, or "".
func (p *protected) changedBy(touched []files.File, script *shell.Script) string {
	runs := func(patterns shell.Patterns) bool {
		matches, err := script.Runs(patterns)
		return matches || err != nil
	}
	c := command{touched: touched, sweeps: runs(sweeping), links: runs(linking), locks: runs(locking)}
	for _, program := range script.Invocations() {
		if args, ok := agentlogArguments(program, p.folder); ok {
			for _, arg := range args {
				c.handed = append(c.handed, path.Base(arg[strings.IndexByte(arg, '=')+1:]))
			}
		}
	}
	for _, f := range touched {
		if e, ok := p.reachedBy(f, &c); ok {
			return e.reason()
		}
	}
	return ""
}

// reachedBy returns the protected path that a command may change through one of its files.
func (p *protected) reachedBy(f files.File, c *command) (entry, bool) {
	switch {
	case !f.Write && (f.Unknown || f.Glob):
		return entry{}, false
	case !f.Write && c.links: // The command may go on to write through its new link.
		return p.at(absolute(f.Path, p.folder), true)
	case !f.Write && f.Guessed && !slices.Contains(c.handed, path.Base(f.Path)): // A program that we do not know may write it.
		e, ok := p.at(absolute(f.Path, p.folder), false)
		return e, ok && e.kind != programFile && e.kind != transcripts
	case !f.Write:
		return entry{}, false
	case f.Unknown:
		return p.endingIn(f)
	case f.Glob:
		return p.matching(f)
	}
	target := absolute(f.Path, p.folder)
	_, err := os.Readlink(target)
	// Removing or replacing a link takes away all that was reached through it. ln -n does that to a link to a folder.
	isLink, into := err == nil, c.copiesInto(f)
	replaces := !f.Guessed && (c.links && (isLink || !into) || isLink && !into)
	return p.at(target, f.Tree && !c.spares(f) || c.locks && f.Path != "." || replaces)
}

// spares reports whether a folder that counts as changed whole keeps the guard's files all the same. That is so of the
// working folder under a formatter or git checkout, and of a folder that something is only copied into.
func (c *command) spares(folder files.File) bool {
	return !c.sweeps && (folder.Path == "." || c.copiesInto(folder))
}

// copiesInto reports whether a file is the target of a copy or a move, and a folder to put things in.
func (c *command) copiesInto(target files.File) bool {
	isCopy := func(f files.File) bool { return f.Write && f.Guessed && path.Dir(f.Path) == target.Path }
	isMoved := func(f files.File) bool { return !f.Write && f.Tree && f.Path == target.Path }
	return slices.ContainsFunc(c.touched, isCopy) && !slices.ContainsFunc(c.touched, isMoved)
}

// at returns the entry that a path is, or lies in. If whole is set, an entry that lies in the path counts too.
func (p *protected) at(file string, whole bool) (entry, bool) {
	names := spellings(file)
	info, _ := os.Stat(file) // nil is the same as no file
	for _, e := range p.entries {
		for _, name := range names {
			if e.holds(name, whole) || whole && !e.spare && within(e.path, name) && e.info != nil {
				return e, true
			}
		}
		if e.kind != transcripts && os.SameFile(info, e.info) { // as a hard link is
			return e, true
		}
	}
	named := slices.ContainsFunc(names, func(name string) bool { return namesSettings(filepath.ToSlash(name), whole) })
	return entry{path: file, kind: settings}, named
}

// holds reports whether a path is the entry or a part of it.
func (e entry) holds(name string, whole bool) bool {
	switch e.kind {
	case transcripts: // Claude Code keeps the agent's own notes in the same folder.
		return within(name, e.path) && (filepath.Ext(name) == ".jsonl" || whole && filepath.Dir(name) == e.path)
	case logFile: // Its lock and its socket are named after it.
		return name == e.path || strings.HasPrefix(name, e.path+".")
	default:
		return within(name, e.path)
	}
}

// namesSettings reports whether a path or a glob ends in a client's settings, in whatever project. If whole is set,
// their folder counts too.
func namesSettings(pattern string, whole bool) bool {
	folder, name := path.Split(strings.ToLower(pattern))
	for _, client := range setup.Clients {
		matches := func(file string) bool { return doublestar.MatchUnvalidated(name, file) }
		if whole && name == setup.FolderName(client) ||
			path.Base(folder) == setup.FolderName(client) && slices.ContainsFunc(setup.SettingsNames(client), matches) {
			return true
		}
	}
	return false
}

// endingIn is for a file in a folder that is known only when the command runs, such as $ROOT/policy.yaml.
func (p *protected) endingIn(f files.File) (entry, bool) {
	tail := f.Path[max(strings.LastIndex(f.Path, trace.UnknownPart), 0):]
	tail = strings.TrimPrefix(tail, trace.UnknownPart)
	for _, e := range p.entries {
		// A name such as config.toml says too little without its folder.
		telling := strings.Count(tail, "/") > 1 || e.kind == policyFile && strings.HasPrefix(tail, "/")
		if telling && strings.HasSuffix(filepath.ToSlash(e.path), tail) {
			return e, true
		}
	}
	return entry{path: f.Path, kind: settings}, namesSettings(tail, f.Tree)
}

// matching is for a glob, which can only match files that exist.
func (p *protected) matching(f files.File) (entry, bool) {
	base, pattern := doublestar.SplitPattern(f.Path)
	base = realpath.Of(absolute(base, p.folder))
	for _, e := range p.entries {
		if within(base, e.path) && (e.kind != transcripts || mayMatchTranscript(pattern) && filepath.Base(base) != "memory") {
			return e, true
		}
		below, err := filepath.Rel(base, e.path)
		if err != nil || e.spare || !realpath.Within(e.path, base) || e.info == nil {
			continue
		}
		// A glob that removes folders reaches the entry through any folder above it.
		for name := filepath.ToSlash(below); name != "."; name = path.Dir(name) {
			if shellMatches(pattern, name) {
				return e, true
			} else if !f.Tree {
				break
			}
		}
	}
	return entry{path: f.Path, kind: settings}, namesSettings(f.Path, f.Tree)
}

func mayMatchTranscript(pattern string) bool {
	return doublestar.MatchUnvalidated(path.Base(pattern), "a.jsonl")
}

// shellMatches matches a glob as a shell does, whose * leaves out hidden files. A glob with ** may be find's, which does not.
func shellMatches(pattern, name string) bool {
	if !doublestar.MatchUnvalidated(pattern, name) {
		return false
	}
	parts, names := strings.Split(pattern, "/"), strings.Split(name, "/")
	for i := 0; i < len(parts) && len(parts) == len(names) && !strings.Contains(pattern, "**"); i++ {
		if strings.HasPrefix(names[i], ".") && !strings.HasPrefix(parts[i], ".") {
			return false
		}
	}
	return true
}
