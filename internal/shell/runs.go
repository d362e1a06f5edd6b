package shell

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
	"github.com/agentlog/agentlog/internal/shell/internal/wrapper"
	"github.com/agentlog/agentlog/internal/shell/windows"
)

// Runs reports whether any part runs one of the patterns. It errs towards yes, as suits a rule that forbids:
// the program may have any directory, options may come between the pattern's words, and the pattern's own
// options may stand anywhere. A program that is known only when the command runs matches if the rest does.
// A pattern's assignments may be made anywhere in the script.
// If nothing matches and a part cannot be read, the answer is an error.
func (s *Script) Runs(patterns Patterns) (bool, error) {
	onlyAssigns := func(want pattern) bool { return len(want.words) == 0 && s.assigns(want.assigned) }
	if slices.ContainsFunc(patterns, onlyAssigns) || anyPart(s.parts, func(p part) bool { return s.resembles(p, patterns) }) {
		return true, nil
	}
	if anyPart(s.parts, func(p part) bool { return p.words[0].Text == windows.Unreadable }) {
		return false, errUnreadable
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
		makes := func(w bash.Word) bool {
			return matchesWord(w, want) || !w.Known && bash.VariableOf(w.Text) == bash.VariableOf(want)
		}
		if !slices.ContainsFunc(s.assigned, makes) {
			return false
		}
	}
	return true
}

// resembles reports whether a part, or a script or module that it interprets, may be what one of the patterns names.
func (s *Script) resembles(p part, patterns Patterns) bool {
	program := bash.ProgramName(p.words[0].Text)
	if s.callResembles(program, p.words[1:], patterns) {
		return true
	}
	script := wrapper.Interpreted(program, p.words[1:])
	if len(script) == 0 {
		return false
	}
	program = bash.ProgramName(script[0].Text)
	return program != bash.Unknown && s.callResembles(program, script[1:], patterns)
}

func (s *Script) callResembles(program string, args []bash.Word, patterns Patterns) bool {
	otherName := cmp.Or(windows.CmdletFor(program), wrapper.WithoutVersion(program))
	return slices.ContainsFunc(patterns, func(want pattern) bool {
		mayBeProgram := program == want.program || otherName == want.program || program == bash.Unknown && len(want.words) > 1
		return len(want.words) > 0 && mayBeProgram && hasArguments(want.program, args, want.words[1:]) && s.assigns(want.assigned)
	})
}

func hasArguments(program string, args []bash.Word, wanted []string) bool {
	var operands []string
	for _, want := range wanted {
		switch {
		case windows.HasOption(program, args, want):
		case !(bash.Word{Text: want}).IsOption():
			operands = append(operands, want)
		case !hasOption(args, want) && !abbreviates(program, args, want):
			return false
		}
	}
	return hasOperands(args, operands)
}

// hasOperands reports whether the arguments begin with the operands, if options and their values are left aside.
// An operand with a wildcard may come anywhere after the one before it, as +main does in git push origin +main.
func hasOperands(args []bash.Word, operands []string) bool {
	found := 0
	for i := 0; i < len(args) && found < len(operands); i++ {
		_, isWildcard := wildcard(operands[found])
		mayBeValue := i > 0 && args[i-1].IsOption() && !strings.Contains(args[i-1].Text, "=")
		if matchesWord(args[i], operands[found]) {
			found++
		} else if args[i].Known && !args[i].IsOption() && !mayBeValue && (!isWildcard || found == 0) {
			return false
		}
	}
	return found == len(operands)
}

// maxCluster is the length of the longest cluster of short options, such as -rf. A longer word is taken for a long
// option with one dash, such as find's -exec.
const maxCluster = len("-xyz")

func hasOption(args []bash.Word, option string) bool {
	if slices.ContainsFunc(args, func(w bash.Word) bool { return matchesWord(w, option) || strings.HasPrefix(w.Text, option+"=") }) {
		return true
	}
	if option[1] == '-' || len(option) > maxCluster {
		return false
	}
	for _, letter := range option[1:] {
		if !slices.ContainsFunc(args, func(w bash.Word) bool { return w.HasLetter(letter) }) {
			return false
		}
	}
	return true
}

// abbreviates reports whether an argument is the start of a long option, for the programs that accept one, as in
// git reset --har. A start that is an option itself, as --force is beside --force-with-lease, does not count.
func abbreviates(program string, args []bash.Word, option string) bool {
	return (program == "git" || program == "rm") && slices.ContainsFunc(args, func(w bash.Word) bool {
		given, _, _ := strings.Cut(w.Text, "=")
		rest, ok := strings.CutPrefix(option, given)
		return ok && len(given) > len("--") && given[:2] == "--" && given != "--all" && !strings.HasPrefix(rest, "-")
	})
}

// errUnreadable is the answer to whether a script runs something, when only a part that cannot be read might.
var errUnreadable = errors.New("a part of the command is encoded, computed or incomplete, so what it runs is not known")
