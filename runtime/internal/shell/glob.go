package shell

import "strings"

// These marks keep, in an expanded argument, what its plain text would lose. They survive being cut out of an
// option, stored in a variable and parsed again by sh -c. Unicode reserves them for a program's internal use.
const (
	startDir  = "\uFDD0" // the folder in which the command starts
	anyText   = "\uFDD1" // an unquoted *
	anyChar   = "\uFDD2" // an unquoted ?
	openClass = "\uFDD3" // an unquoted [

	anyDepth = anyText + anyText
)

var (
	// mark makes a pattern of text, and unmark makes text of a pattern.
	mark   = strings.NewReplacer("*", anyText, "?", anyChar, "[", openClass).Replace
	unmark = strings.NewReplacer(anyText, "*", anyChar, "?", openClass, "[").Replace

	toDoublestar = strings.NewReplacer(placeholder, placeholder, anyText, "*", anyChar, "?", openClass, `\[`,
		`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace
)

func isUnknown(text string) bool { return strings.Contains(text, placeholder) }

func isPattern(text string) bool { return strings.ContainsAny(text, anyText+anyChar+openClass) }

// isLiteral reports whether an argument stands for its own text and nothing else.
func isLiteral(text string) bool {
	return !isUnknown(text) && !isPattern(text) && !strings.Contains(text, startDir)
}

// globOf spells a marked path as a doublestar pattern, or as plain text if it has no wildcard.
func globOf(marked string) (text string, isGlob bool) {
	var pattern strings.Builder
	isGlob = strings.ContainsAny(marked, anyText+anyChar)
	for rest := marked; rest != ""; {
		before, after, opened := strings.Cut(rest, openClass)
		pattern.WriteString(toDoublestar(before))
		class, length := classAt(after)
		if length > 0 {
			isGlob = true
			pattern.WriteString(class)
		} else if opened {
			pattern.WriteString(`\[`)
		}
		rest = after[length:]
	}
	if !isGlob {
		return unmark(marked), false
	}
	return pattern.String(), true
}

// classAt reads a character class from just after its opening bracket. The length is 0 if the class is not closed.
// A class that doublestar would read differently, such as [[:digit:]], is widened to any character.
func classAt(text string) (class string, length int) {
	segment, _, _ := strings.Cut(text, "/")
	if end := strings.Index(segment, ":]]"); end >= 0 {
		return "?", end + len(":]]")
	}
	first := len(segment) - len(strings.TrimLeft(segment, "!^")) + 1 // a ] in first place is a member
	if first >= len(segment) || !strings.Contains(segment[first:], "]") {
		return "", 0
	}
	end := first + strings.IndexByte(segment[first:], ']')
	members := unmark(segment[:end])
	if strings.ContainsAny(members, `\[]{}`) {
		return "?", end + 1
	}
	return "[" + members + "]", end + 1
}

// alternatives expands the braces of a pattern that a program reads itself, as in rg -g '*.{js,ts}', and marks it.
func alternatives(pattern string) []string {
	done, todo := []string{}, []string{strings.ReplaceAll(pattern, placeholder, anyText)}
	for steps := 0; len(todo) > 0; steps++ {
		if steps > 2*maxBraceWords || len(pattern) > maxPath {
			return []string{anyText}
		}
		next := todo[0]
		todo = todo[1:]
		open := strings.LastIndexByte(next, '{')
		choices, after, closed := strings.Cut(next[open+1:], "}")
		if open < 0 || !closed {
			done = append(done, mark(next))
			continue
		}
		for choice := range strings.SplitSeq(choices, ",") {
			todo = append(todo, next[:open]+choice+after)
		}
	}
	return done
}
