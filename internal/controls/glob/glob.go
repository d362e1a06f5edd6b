// Package glob matches whole names. A pattern has *, ? and [a-z], and a slash is a character like any other.
package glob

import (
	"fmt"
	"path"
	"strings"
	"unicode"
)

// Check refuses what people write for several names, which would otherwise quietly match none.
func Check(pattern string) error {
	if pattern == "" || strings.ContainsAny(pattern, " ,|{}") {
		return fmt.Errorf("%.60q is not one name or glob", pattern)
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return fmt.Errorf("%.60q is not a valid glob", pattern)
	}
	return nil
}

// Match is false for a pattern that is not valid.
func Match(pattern, name string) bool {
	if pattern != "" && name != "" && unicode.IsLetter(rune(pattern[0])) && pattern[0] != name[0] { // This is how most names fail.
		return false
	}
	matched, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}
