package replay

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// maxHidden bounds a text, and so its pattern. It is room for a private key.
	maxHidden = 8 << 10
	// maxStandIns bounds the search for a stand-in that the session does not hold already.
	maxStandIns = 1000
)

// hidden is one text to mask. Its stand-in has the same length in every spelling, the same punctuation and the same
// classes of character, so JSON stays JSON, and the estimates of tokens, and with them clips and compactions, stay put.
type hidden struct {
	text    string
	pattern *regexp.Regexp // has no groups, which a search would copy for each partial match
	grouped *regexp.Regexp // takes a match apart, with a group for each rune that is replaced
	standIn []rune         // has what replaces each
}

func hide(text string) (*hidden, error) {
	switch {
	case !utf8.ValidString(text) || len(text) > maxHidden:
		return nil, fmt.Errorf("want up to %d bytes of UTF-8", maxHidden)
	case !strings.ContainsFunc(text, func(r rune) bool { return alphabetOf(r) != nil }):
		return nil, errors.New("it has no letter or digit")
	}
	var plain, groups strings.Builder
	for _, r := range text {
		spellings := strings.Join(spellingsOf(r), "|")
		plain.WriteString("(?:" + spellings + ")")
		groups.WriteString(either(alphabetOf(r) != nil, "(", "(?:") + spellings + ")")
	}
	pattern, err := regexp.Compile(plain.String())
	grouped, groupedErr := regexp.Compile("^" + groups.String())
	if err != nil || groupedErr != nil {
		return nil, errors.New("it is too long to search for")
	}
	return &hidden{text: text, pattern: pattern, grouped: grouped}, nil
}

var shortEscapes = map[rune]string{' ': `\+`, '\n': `\\+n`, '\r': `\\+r`, '\t': `\\+t`, '\b': `\\+b`, '\f': `\\+f`}

// spellingsOf gives patterns for a rune as it is, and as JSON and URLs escape it, also when one is within the other.
func spellingsOf(r rune) []string {
	var inJSON, inURL string
	for _, unit := range utf16.Encode([]rune{r}) {
		inJSON += fmt.Sprintf(`\\+u(?i:%04x)`, unit)
	}
	for _, b := range []byte(string(r)) {
		inURL += fmt.Sprintf(`%%(?:25)*(?i:%02x)`, b)
	}
	spellings := []string{inJSON, inURL, either(alphabetOf(r) == nil, `\\*`, "") + regexp.QuoteMeta(string(r))}
	if short, has := shortEscapes[r]; has {
		spellings = append(spellings, short)
	}
	return spellings
}

// The alphabets of stand-ins. No number comes to begin with 0, and the last are for runes of two, three and four bytes.
var (
	lowers, uppers, digits = []rune("xyzwvutsrqponmlk"), []rune("XYZWVUTSRQPONMLK"), []rune("987654321")
	wides                  = [][]rune{[]rune("øðþæ"), []rune("某甲乙丙丁"), []rune("𝑥𝑦𝑧𝑤")}
)

// alphabetOf is nil for spaces and punctuation, which stay.
func alphabetOf(r rune) []rune {
	switch {
	case r >= utf8.RuneSelf:
		return wides[utf8.RuneLen(r)-2]
	case 'a' <= r && r <= 'z':
		return lowers
	case 'A' <= r && r <= 'Z':
		return uppers
	case '0' <= r && r <= '9':
		return digits
	}
	return nil
}

// choose takes the first stand-in that is free. It depends on the shape of the text alone, and so tells no more than that.
func (h *hidden) choose(free func(standIn string) bool) (string, error) {
	for n := range maxStandIns {
		whole, rest := []rune(h.text), n
		h.standIn = nil
		for i, r := range slices.Backward(whole) {
			if alphabet := alphabetOf(r); alphabet != nil {
				whole[i], rest = alphabet[rest%len(alphabet)], rest/len(alphabet)
				h.standIn = append(h.standIn, whole[i])
			}
		}
		slices.Reverse(h.standIn)
		if free(string(whole)) {
			return string(whole), nil
		}
	}
	return "", errors.New("it is too short to have a stand-in that the session does not hold already")
}

// cover overwrites, in masked, each place where the original has the text, and counts them.
func (h *hidden) cover(original string, masked []byte) int {
	matches := h.pattern.FindAllStringIndex(original, -1)
	for _, match := range matches {
		found, over := original[match[0]:match[1]], masked[match[0]:match[1]]
		groups := h.grouped.FindStringSubmatchIndex(found)
		for i, r := range h.standIn {
			from, to := groups[2*i+2], groups[2*i+3]
			copy(over[from:to], respell(found[from:to], r))
		}
	}
	return len(matches)
}

var hexEscape = regexp.MustCompile(`(?i)(\\+u)[0-9a-f]{4}|(%(?:25)*)[0-9a-f]{2}`)

// respell writes a rune in the way that another of the same size was written.
func respell(spelled string, r rune) string {
	var codes []string
	switch spelled[0] {
	case '\\':
		for _, unit := range utf16.Encode([]rune{r}) {
			codes = append(codes, fmt.Sprintf("%04x", unit))
		}
	case '%':
		for _, b := range []byte(string(r)) {
			codes = append(codes, fmt.Sprintf("%02X", b))
		}
	default:
		return string(r)
	}
	var text strings.Builder
	for i, escape := range hexEscape.FindAllStringSubmatch(spelled, -1) {
		text.WriteString(escape[1] + escape[2] + codes[i])
	}
	return text.String()
}
