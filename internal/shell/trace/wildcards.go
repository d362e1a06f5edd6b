package trace

import (
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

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
	unmark = replacingMarks(anyText, "*", anyChar, "?", openClass, "[")

	// withoutMarks keeps a command's own text from being taken for a mark.
	withoutMarks = replacingMarks(startDir, "\uFFFD", anyText, "\uFFFD", anyChar, "\uFFFD", openClass, "\uFFFD")

	toDoublestar = strings.NewReplacer(bash.Unknown, bash.Unknown, anyText, "*", anyChar, "?", openClass, `\[`,
		`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace
)

// mayHaveMarks looks for the byte that they all begin with.
func mayHaveMarks(text string) bool { return strings.IndexByte(text, startDir[0]) >= 0 }

// replacingMarks takes pairs of a mark and its replacement. Most texts have no mark, and need no copy.
func replacingMarks(pairs ...string) func(string) string {
	replacer := strings.NewReplacer(pairs...)
	return func(text string) string {
		if !mayHaveMarks(text) {
			return text
		}
		return replacer.Replace(text)
	}
}

func isUnknown(text string) bool { return strings.Contains(text, bash.Unknown) }

// mayBeSeveral reports whether an argument may stand for any number of arguments, as a pattern or an unknown one does.
func mayBeSeveral(text string) bool {
	return isUnknown(text) || strings.ContainsAny(text, anyText+anyChar+openClass)
}

// isLiteral reports whether an argument stands for its own text and nothing else.
func isLiteral(text string) bool {
	return !mayBeSeveral(text) && !strings.Contains(text, startDir)
}

// globOf spells a marked path as a doublestar pattern, or as plain text if it has no wildcard.
func globOf(marked string) (text string, isGlob bool) {
	if !mayHaveMarks(marked) {
		return marked, false
	}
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
