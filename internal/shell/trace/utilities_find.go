package trace

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
	"github.com/agentlog/agentlog/internal/shell/internal/wrapper"
)

// finder reads the expression of find. At each point it knows a list of patterns, of which the name of a file that
// gets there must match one. An empty list stands for any name.
type finder struct {
	*call
	folders []string
	rest    []string
	// acts is set once there is an action, since find then prints nothing unasked.
	acts    bool
	printed []string
	shallow bool
	// tested is set once there is a test that may pass over a regular file.
	tested bool
}

func find(c *call) {
	f := finder{call: c, rest: c.args}
	for len(f.rest) > 0 && listed("-H -L -P -E", f.rest[0]) {
		f.next()
	}
	for len(f.rest) > 0 && !strings.HasPrefix(f.rest[0], "-") && !listed("( !", f.rest[0]) {
		f.folders = append(f.folders, f.next())
	}
	if len(f.folders) == 0 {
		f.folders = []string{"."}
	}
	if i := slices.Index(f.rest, "-maxdepth"); i >= 0 && i+1 < len(f.rest) {
		f.shallow = f.rest[i+1] == "1"
	}
	if names := f.alternatives(nil, 0); !f.acts {
		f.printed = f.matches(names)
	}
	if len(f.printed) > 0 {
		c.output = strings.Join(f.printed, "\n") + "\n"
	}
}

func (f *finder) next() (arg string) {
	if len(f.rest) > 0 {
		arg, f.rest = f.rest[0], f.rest[1:]
	}
	return arg
}

func (f *finder) matches(names []string) []string {
	patterns := f.patternsBelow(f.folders, names)
	for i, pattern := range patterns {
		if f.shallow {
			patterns[i] = strings.Replace(pattern, "/"+anyDepth+"/", "/", 1)
		}
	}
	return patterns
}

// alternatives reads alternatives up to a closing parenthesis, and returns the names for which one of them may hold.
func (f *finder) alternatives(given []string, depth int) (names []string) {
	current, anyName, negated := given, false, false
	for {
		switch arg := f.next(); {
		case arg == "!" || arg == "-not":
			negated = !negated
			continue
		case arg == "-o" || arg == "-or" || arg == ",":
			names, anyName, current = append(names, current...), anyName || len(current) == 0, given
			f.work -= len(current)
		case arg == ")" && depth > 0 || arg == "" && len(f.rest) == 0 || f.exhausted():
			if anyName || len(current) == 0 {
				return nil
			}
			return append(names, current...)
		default:
			if narrowed := f.primary(arg, current, depth); len(narrowed) > 0 && len(current) == 0 && !negated {
				current = narrowed
			}
		}
		negated = false
	}
}

// primary reads one test or action, and returns the names that it narrows the search to.
func (f *finder) primary(arg string, current []string, depth int) []string {
	switch {
	case arg == "(":
		f.work -= fileCost // this bounds the recursion
		return f.alternatives(current, depth+1)
	case listed("-name -iname -path -ipath -wholename", arg):
		pattern := mark(f.next())
		f.tested = f.tested || pattern != anyText
		return findNames(arg, pattern)
	case arg == "-type":
		f.tested = f.next() != "f" || f.tested
	case arg == "-mindepth" || arg == "-maxdepth":
		f.next()
	case wrapper.BeginsFindAction(arg):
		f.allFiles = !f.tested
		f.exec(strings.HasSuffix(arg, "dir"), current)
		f.allFiles, f.tested = false, true
	case arg == "-delete":
		f.acts, f.allFiles = true, !f.tested
		f.touch(remove, f.matches(current)...)
		f.allFiles = false
	case arg == "-print" || arg == "-print0":
		f.acts, f.printed = true, append(f.printed, f.matches(current)...)
	case arg == "-printf" || arg == "-ls":
		f.acts, f.printed = true, append(f.printed, bash.Unknown)
	case listed("-fprint -fprint0 -fprintf -fls", arg):
		f.acts = true
		f.touch(write, f.next())
	case !listed("-depth -xdev -mount -a -and", arg):
		f.tested = true
	}
	return nil
}

func findNames(test, pattern string) []string {
	if !strings.HasSuffix(test, "name") || test == "-wholename" {
		// In a path a star also matches slashes, so only what follows the last one says anything about the name.
		pattern = pattern[strings.LastIndexByte(pattern, '/')+1:]
		pattern = pattern[max(strings.LastIndex(pattern, anyText), 0):]
	}
	if pattern == anyText || pattern == "" {
		return nil
	}
	if strings.HasPrefix(test, "-i") {
		return slices.Compact([]string{pattern, strings.ToLower(pattern)})
	}
	return []string{pattern}
}

func (f *finder) exec(inItsFolder bool, current []string) {
	var command []string
	for len(f.rest) > 0 {
		arg := f.next()
		if wrapper.EndsFindAction(arg) {
			break
		}
		command = append(command, arg)
	}
	child, names := f.frame.child(), f.matches(current)
	if inItsFolder {
		for i, name := range names {
			names[i] = locate(child.state.dir(), name)
		}
		child.state = child.state.chdir(bash.Unknown)
	}
	f.acts, f.printed = true, append(f.printed, bash.Unknown)
	f.runWith(command, "{}", names, child)
}
