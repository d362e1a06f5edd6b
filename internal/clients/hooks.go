package clients

import (
	"regexp"
	"strings"
)

// codexRunDetails begins the output of Codex's shell. It differs on every run of a command.
var codexRunDetails = regexp.MustCompile(`\AChunk ID: \w+\nWall time: [\d.]+ seconds\n`)

// WithoutRunDetails removes from a result the id and the duration that Codex puts before it, so that two runs of a
// command with the same output are seen to be equal. It reports false if the text has none.
func WithoutRunDetails(text string) (string, bool) {
	if !strings.HasPrefix(text, "Chunk ID: ") {
		return text, false
	}
	n := len(codexRunDetails.FindString(text))
	return text[n:], n > 0
}
