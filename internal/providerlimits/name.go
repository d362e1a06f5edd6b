// Package portable holds the rules for what every provider takes: tool names, schemas and images.
// Anything that one refuses would stay in a session, and fail each of its later requests.
package providerlimits

import (
	"crypto/sha256"
	"fmt"
	"regexp"
)

const maxName = 64

var unportable = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// Name leaves a valid tool name alone. Any other is mended and gets a hash of what it was, whether or not it would
// collide, so that a rule or a recorded call means the same tool after another has been added.
func Name(name string) string {
	plain := unportable.ReplaceAllString(name, "_")
	if plain == name && name != "" && len(name) <= maxName {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("_%x", sum[:3])
	return plain[:min(len(plain), maxName-len(suffix))] + suffix
}
