// Package overflow reads the size of a context window from a server's error about a request that is too long.
package overflow

import (
	"regexp"
	"strconv"
	"strings"
)

// Advice is for a user whose own server has too small a window.
const Advice = "Give the model a larger window on its server (OLLAMA_CONTEXT_LENGTH for Ollama, -c for llama.cpp, " +
	"--max-model-len for vLLM), and resume."

// A number outside these bounds is something other than a window.
const minWindow, maxWindow = 128, 1_000_000_000

const number = `(\d+(?:,\d{3})*)`

// limits are the ways in which a refusal names the most tokens that a request may have. The first that matches counts.
var limits = []*regexp.Regexp{
	regexp.MustCompile(`\d(?: tokens)? > ` + number),
	regexp.MustCompile(number + ` maximum context length`),
	regexp.MustCompile(`(?:context (?:length|size|window|limit)|maximum (?:prompt|model) length|tokens allowed|configured limit)` +
		`(?: is| of| only|:)*[ (]+` + number),
	// No request can ever pass an account's limit for one minute.
	regexp.MustCompile(`\(i?tpm\): limit ` + number),
}

// WindowIn returns the window that a refusal names, or zero.
func WindowIn(message string) int {
	message = strings.ToLower(message)
	for _, limit := range limits {
		if found := limit.FindStringSubmatch(message); found != nil {
			tokens, _ := strconv.Atoi(strings.ReplaceAll(found[1], ",", "")) // A number that overflows comes out above maxWindow.
			return Plausible(tokens)
		}
	}
	return 0
}

// Plausible returns a window that a server has named, or zero if it cannot be one.
func Plausible(window int) int {
	if window < minWindow || window > maxWindow {
		return 0
	}
	return window
}
