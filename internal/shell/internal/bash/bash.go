// Package bash turns the syntax tree of a command into words, as far as they are known before it runs. It holds what
// all the readers of a command must agree on: the limits, the names of programs, and how unknown text is spelled.
package bash

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/pathtext"
)

const (
	// MaxLength is the longest argument that Linux passes to a shell. It also bounds the parser's recursion.
	MaxLength = 128 << 10
	// MaxNesting bounds wrappers and shells within shells.
	MaxNesting = 16
)

// Reading is one way in which a shell may understand a command.
type Reading struct {
	Text     string
	Language syntax.LangVariant
}

// CarriageReturn stands for a carriage return, which the parser takes for a space, and a shell for a letter.
const CarriageReturn = "\uE000"

var commentEndingInBackslash = regexp.MustCompile(`(#[^\n]*)\\\n`)

// OtherReadings covers the spellings on which the parser, bash and dash disagree about where a command ends.
// The parts of every reading count.
func OtherReadings(command string) (readings []Reading) {
	add := func(text string) {
		if text != command {
			readings = append(readings, Reading{text, syntax.LangBash})
		}
	}
	lettered := strings.ReplaceAll(command, "\r", CarriageReturn)
	if strings.Contains(command, "\\\n") {
		add(commentEndingInBackslash.ReplaceAllString(lettered, "$1\n"))
	} else {
		add(lettered)
	}
	if strings.Contains(command, "<<") {
		add(strings.ReplaceAll(lettered, "\\\n", ""))
	}
	if strings.Contains(command, `\`) { // the tool may be a Windows shell
		add(WindowsProgram.ReplaceAllStringFunc(command, pathtext.ForwardSlashes))
	}
	if strings.Contains(command, "&>") || strings.Contains(command, "$'") {
		readings = append(readings, Reading{strings.ReplaceAll(command, "&>", "& >"), syntax.LangPOSIX})
	}
	return readings
}

// IsDescriptor reports whether the target of >& or <& names a descriptor to copy or to close, and so no file.
func IsDescriptor(target string) bool { return strings.Trim(target, "0123456789-") == "" }
