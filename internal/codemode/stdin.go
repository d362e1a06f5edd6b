package codemode

import (
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
)

// TypesText reports whether a call is one of Codex's write_stdin that types text, which the running program may take for
// a command. A call that only waits for output, or presses a key such as Enter or Ctrl-C, types none.
func TypesText(tool, args string) bool {
	if tool != "write_stdin" {
		return false
	}
	var call struct {
		Chars string `json:"chars"`
	}
	isText := func(r rune) bool { return !unicode.IsControl(r) && !unicode.IsSpace(r) }
	return json.Unmarshal([]byte(args), &call) != nil || strings.ContainsFunc(call.Chars, isText)
}
