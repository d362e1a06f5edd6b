package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/pathtext"
	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// RunsOnly reports whether the script runs something, and does nothing but run the patterns.
// It errs towards no, as suits a rule that allows: each part must begin with a pattern, word for word.
// Only harmless assignments, and git's harmless global options, may be added.
// The function inside says whether a path is in the working folder, seen from where the script starts.
func (s *Script) RunsOnly(patterns Patterns, inside func(path string) bool) bool {
	if s.opaque || len(s.parts) == 0 {
		return false
	}
	list := allowList{entries: patterns, inside: inside}
	list.mayLeave = !inside(".") || anyPart(s.parts, list.leaves)
	return list.allows(s.parts, nil, nil)
}

// allowList judges the parts of one script.
type allowList struct {
	entries Patterns
	inside  func(path string) bool
	// mayLeave is set if a part may run outside the folder, so that a relative path may lead anywhere.
	mayLeave bool
}

// allows reports whether every part is allowed. The parts inherit the assignments of the wrappers around them,
// except for those that the wrapper's entry spells out, as "sudo A=1 make" does.
func (l allowList) allows(parts []part, inherited []bash.Word, spelled []string) bool {
	return !slices.ContainsFunc(parts, func(p part) bool {
		assigned := slices.DeleteFunc(slices.Concat(inherited, p.assigned), func(w bash.Word) bool { return slices.Contains(spelled, w.Text) })
		var words []string // of the entries that match
		for _, entry := range l.entries {
			if entry.accepts(assigned) && l.beginsWith(p.words, entry.words) {
				words = append(words, entry.words...)
			}
		}
		allowed := len(words) > 0 || p.transparent && len(p.inner) > 0
		return !allowed || !l.allows(p.inner, assigned, words)
	})
}

// accepts reports whether a part makes the entry's assignments, and otherwise only harmless ones.
// The entry's own are required, or DRY_RUN=1 deploy would allow a real deploy.
func (entry pattern) accepts(assigned []bash.Word) bool {
	for _, want := range entry.assigned {
		if !slices.ContainsFunc(assigned, func(w bash.Word) bool { return w.Text == want }) {
			return false
		}
	}
	return !slices.ContainsFunc(assigned, func(w bash.Word) bool {
		overrides := slices.ContainsFunc(entry.assigned, func(want string) bool { return bash.VariableOf(want) == bash.VariableOf(w.Text) })
		return !slices.Contains(entry.assigned, w.Text) && (overrides || !isHarmless(w.Text))
	})
}

func (l allowList) beginsWith(words []bash.Word, entry []string) bool {
	if len(entry) == 0 || words[0].Text != entry[0] {
		return false
	}
	isGit := bash.ProgramName(entry[0]) == "git"
	args, wanted := words[1:], entry[1:]
	for global := isGit; len(wanted) > 0; {
		if len(args) == 0 {
			return false
		}
		// The entry's own global options go first, each with its value.
		n := 1
		if global && gitTakesValue(wanted[0]) {
			n = min(2, len(wanted))
		}
		if len(args) >= n && slices.EqualFunc(args[:n], wanted[:n], func(w bash.Word, want string) bool { return w.Text == want }) {
			global = global && args[0].IsOption()
			l.mayLeave = l.mayLeave || args[0].Text == "-C" // a later -C is relative to this one
			args, wanted = args[n:], wanted[n:]
		} else if n = l.harmlessGitOption(args); global && n > 0 {
			args = args[n:]
		} else {
			return false
		}
	}
	return true
}

// leaves reports whether a part may take the shell, or what it runs, out of the folder.
func (l allowList) leaves(p part) bool {
	if bash.FolderCommand(bash.ProgramName(p.words[0].Text)) != "" {
		return len(p.words) != 2 || !p.words[1].IsFixed() || !l.isInside(p.words[1].Text)
	}
	return len(p.inner) > 0 && !p.transparent // as env -C and find -execdir do
}

// isInside reports whether a path is sure to lead to the working folder or below it, wherever the script has moved to.
func (l allowList) isInside(dir string) bool {
	dir = pathtext.ForwardSlashes(dir)
	if dir == "" || strings.ContainsAny(dir[:1], "~-+") || slices.Contains(strings.Split(dir, "/"), "..") {
		return false
	}
	if strings.Contains(dir, ":") { // C:x is relative to wherever that drive was left
		return strings.Index(dir, ":/") == 1 && l.inside(dir)
	}
	return (path.IsAbs(dir) || !l.mayLeave) && l.inside(dir)
}
