// Package canonical spells equal JSON values in the same way, so that they can be compared or hashed as text.
// Text that is not JSON is returned as it is.
package canonical

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON returns a value in the canonical form of RFC 8785, in which 1.0 is 1. Unlike in that standard, large integers
// keep their digits, since they are often ids. The options may relax what counts as JSON.
func JSON(text string, options ...jsontext.Options) string {
	// In valid JSON only these two escapes have another spelling, and respelling a long string is slow.
	keepStrings := len(options) == 0 && !strings.Contains(text, `\u`) && !strings.Contains(text, `\/`)
	if keepStrings && strings.HasPrefix(text, `"`) && strings.HasSuffix(text, `"`) {
		return text
	}
	value := jsontext.Value(text)
	all := []jsontext.Options{jsontext.CanonicalizeRawInts(false), jsontext.PreserveRawStrings(keepStrings)}
	if value.Canonicalize(append(all, options...)...) != nil {
		return text
	}
	return string(value)
}
