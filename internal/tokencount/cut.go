package tokencount

import "unicode/utf8"

// Prefix returns as much of the start of a text as fits in the given number of tokens.
func Prefix(text string, tokens int) string {
	end, weight, before := 0, 0, byte(' ')
	for ; end < len(text); end++ {
		if weight += weightOf(before, text[end]); weight > 100*tokens {
			break
		}
		before = text[end]
	}
	for 0 < end && end < len(text) && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// Ends returns the start and the end of a text, which together fit in the given number of tokens. If the whole text
// fits, tail is empty.
func Ends(text string, tokens int) (head, tail string) {
	if len(Prefix(text, tokens)) == len(text) {
		return text, ""
	}
	head = Prefix(text, tokens-tokens/3)
	start, weight := len(text), 0
	for ; start > max(len(head), 1); start-- {
		if weight += weightOf(text[start-2], text[start-1]); weight > 100*(tokens/3) {
			break
		}
	}
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return head, text[start:]
}

// Excerpt shortens a text to about the given number of tokens by leaving out its middle, and marks the gap.
func Excerpt(text string, tokens int) string {
	head, tail := Ends(text, tokens)
	if len(head) == len(text) {
		return text
	}
	return head + " […] " + tail
}
