package shell

import (
	"cmp"
	"slices"
	"strings"
)

// Runs reports whether any part runs one of the patterns. It errs towards yes, as suits a rule that forbids:
// the program may have any directory, options may come between the pattern's words, and the pattern's own
// options may stand anywhere. A program that is known only when the command runs matches if the rest does.
// A pattern's assignments may be made anywhere in the script.
// If nothing matches and a part cannot be read, the answer is an error.
func (s *Script) Runs(patterns []string) (bool, error) {
	wanted, err := parsePatterns(patterns)
	if err != nil {
		return false, err
	}
	for _, want := range wanted {
		if s.assigns(want.assigned) && (len(want.words) == 0 || anyPart(s.parts, func(p part) bool { return p.resembles(want.words) })) {
			return true, nil
		}
	}
	if anyPart(s.parts, func(p part) bool { return p.words[0].text == unreadable }) {
		return false, ErrUnreadable
	}
	return false, nil
}

// anyPart reports whether a test holds for any of the parts, or for anything that they run.
func anyPart(parts []part, test func(part) bool) bool {
	return slices.ContainsFunc(parts, func(p part) bool { return test(p) || anyPart(p.inner, test) })
}

// assigns reports whether the script may make all of the assignments.
func (s *Script) assigns(wanted []string) bool {
	for _, want := range wanted {
		makes := func(w word) bool { return w.fits(want) || !w.known && variableOf(w.text) == variableOf(want) }
		if !slices.ContainsFunc(s.assigned, makes) {
			return false
		}
	}
	return true
}

func (p part) resembles(pattern []string) bool {
	program, wanted := programName(p.words[0].text), programName(pattern[0])
	if program != wanted && cmp.Or(cmdletAliases[program], program) != wanted && (program != placeholder || len(pattern) == 1) {
		return false
	}
	args := p.words[1:]
	var operands []string
	for _, want := range pattern[1:] {
		switch {
		case givesWindowsOption(wanted, args, want):
		case !(word{text: want}).isOption():
			operands = append(operands, want)
		case !givesOption(args, want) && !abbreviates(wanted, args, want):
			return false
		}
	}
	return givesOperands(args, operands)
}

// givesOperands reports whether the arguments begin with the operands, if options and their values are left aside.
// An operand with a wildcard may come anywhere after the one before it, as +main does in git push origin +main.
func givesOperands(args []word, operands []string) bool {
	found := 0
	for i := 0; i < len(args) && found < len(operands); i++ {
		_, isWildcard := wildcard(operands[found])
		mayBeValue := i > 0 && args[i-1].isOption() && !strings.Contains(args[i-1].text, "=")
		if args[i].fits(operands[found]) {
			found++
		} else if args[i].known && !args[i].isOption() && !mayBeValue && (!isWildcard || found == 0) {
			return false
		}
	}
	return found == len(operands)
}

// maxCluster tells a cluster such as -rf from one long option with one dash, such as find's -exec.
const maxCluster = len("-xyz")

func givesOption(args []word, option string) bool {
	if slices.ContainsFunc(args, func(w word) bool { return w.fits(option) || strings.HasPrefix(w.text, option+"=") }) {
		return true
	}
	if option[1] == '-' || len(option) > maxCluster {
		return false
	}
	for _, letter := range option[1:] {
		if !slices.ContainsFunc(args, func(w word) bool { return w.hasLetter(letter) }) {
			return false
		}
	}
	return true
}

// abbreviates reports whether an argument is the start of a long option, for the programs that accept one, as in
// git reset --har. A start that is an option itself, as --force is beside --force-with-lease, does not count.
func abbreviates(program string, args []word, option string) bool {
	return (program == "git" || program == "rm") && slices.ContainsFunc(args, func(w word) bool {
		given, _, _ := strings.Cut(w.text, "=")
		rest, ok := strings.CutPrefix(option, given)
		return ok && len(given) > len("--") && given[:2] == "--" && given != "--all" && !strings.HasPrefix(rest, "-")
	})
}
