// Package colours removes the codes with which programs colour their output on a terminal.
package colours

import (
	"regexp"
	"strings"
)

// codes also matches a code that the end of an excerpt has cut short.
var codes = regexp.MustCompile(`\x1b(\[[0-9;:]*(m|K|…?$)|\(B|…?$)`)

// Strip is for what a program has printed. It is not for a call's arguments, where every character counts.
func Strip(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return codes.ReplaceAllLiteralString(text, "")
}
