package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Place says where a command runs.
type Place struct {
	// Folder is the session's working folder. It is empty if the session did not record one.
	Folder string
	// Start is the folder that the call asks to start in, if it names one.
	Start string
}

// RunsOnly reports whether the script runs something, and does nothing but run the patterns.
// It errs towards no, as suits a rule that allows: each part must begin with a pattern, word for word.
// Only harmless assignments, and git's harmless global options, may be added.
func (s *Script) RunsOnly(patterns []string, at Place) (bool, error) {
	entries, err := parsePatterns(patterns)
	if err != nil || s.opaque || len(s.parts) == 0 {
		return false, err
	}
	list := allowList{entries: entries, folder: at.Folder}
	list.strays = !list.isInside(cmp.Or(at.Start, ".")) || anyPart(s.parts, list.leaves)
	return list.allows(s.parts, nil, nil), nil
}

// allowList judges the parts of one script.
type allowList struct {
	entries []pattern
	folder  string
	// strays is set if a part may run outside the folder, so that a relative path may lead anywhere.
	strays bool
}

// allows reports whether every part is allowed. The parts inherit the assignments of the wrappers around them,
// except for those that the wrapper's entry spells out, as "sudo A=1 make" does.
func (l allowList) allows(parts []part, inherited []word, spelled []string) bool {
	return !slices.ContainsFunc(parts, func(p part) bool {
		assigned := slices.DeleteFunc(slices.Concat(inherited, p.assigned), func(w word) bool { return slices.Contains(spelled, w.text) })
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
func (entry pattern) accepts(assigned []word) bool {
	for _, want := range entry.assigned {
		if !slices.ContainsFunc(assigned, func(w word) bool { return w.text == want }) {
			return false
		}
	}
	return !slices.ContainsFunc(assigned, func(w word) bool {
		overrides := slices.ContainsFunc(entry.assigned, func(want string) bool { return variableOf(want) == variableOf(w.text) })
		return !slices.Contains(entry.assigned, w.text) && (overrides || !isHarmless(w.text))
	})
}

func (l allowList) beginsWith(words []word, entry []string) bool {
	if len(entry) == 0 || words[0].text != entry[0] {
		return false
	}
	isGit := programName(entry[0]) == "git"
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
		if len(args) >= n && slices.EqualFunc(args[:n], wanted[:n], func(w word, want string) bool { return w.text == want }) {
			global = global && args[0].isOption()
			l.strays = l.strays || args[0].text == "-C" // a later -C is relative to this one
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
	if folderCommands[programName(p.words[0].text)] != "" {
		return len(p.words) != 2 || !p.words[1].isFixed() || !l.isInside(p.words[1].text)
	}
	return len(p.inner) > 0 && !p.transparent // as env -C and find -execdir do
}

// isInside reports whether a path is the folder or below it, going by its text alone.
func (l allowList) isInside(dir string) bool {
	dir = forwardSlashes(dir)
	if dir == "" || strings.ContainsAny(dir[:1], "~-+") || slices.Contains(strings.Split(dir, "/"), "..") {
		return false
	}
	if !path.IsAbs(dir) && !strings.Contains(dir, ":") {
		return !l.strays
	}
	return l.folder != "" && strings.HasPrefix(path.Clean(dir)+"/", strings.TrimSuffix(forwardSlashes(l.folder), "/")+"/")
}
