package pathtext

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// MaxAlternatives bounds what the braces of one glob may expand to.
const MaxAlternatives = 256

var braces = regexp.MustCompile(`\{([^{}]*)\}`)

// Alternatives expands the {a,b} of a glob. It reports false if the glob is not valid, or has too many.
func Alternatives(glob string) ([]string, bool) {
	if len(glob) > maxGlob || !doublestar.ValidatePattern(glob) {
		return nil, false
	}
	globs := []string{glob}
	for i := 0; i < len(globs) && len(globs) <= MaxAlternatives; {
		at := braces.FindStringSubmatchIndex(globs[i])
		if at == nil {
			i++
			continue
		}
		var expanded []string
		for choice := range strings.SplitSeq(globs[i][at[2]:at[3]], ",") {
			expanded = append(expanded, globs[i][:at[0]]+choice+globs[i][at[1]:])
		}
		globs = slices.Replace(globs, i, i+1, expanded...)
	}
	return globs, len(globs) <= MaxAlternatives
}

// maxGlob is the length of the longest glob.
const maxGlob = 4096
