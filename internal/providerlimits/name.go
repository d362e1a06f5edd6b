// Package providerlimits rewrites tool names and schemas so that every provider accepts them. A tool that one provider
// refused would stay in the session, and fail each of its later requests.
package providerlimits

import (
	"crypto/sha256"
	"fmt"
	"regexp"
)

const maxName = 64

var invalidInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// Name returns a valid tool name unchanged. In any other name it replaces the invalid characters, and appends a hash of
// the original. The hash is added even when nothing collides, so that a rule or a recorded call still means the same
// tool after another has been added.
func Name(name string) string {
	plain := invalidInName.ReplaceAllString(name, "_")
	if plain == name && name != "" && len(name) <= maxName {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("_%x", sum[:3])
	return plain[:min(len(plain), maxName-len(suffix))] + suffix
}
