package replay

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agentlog/agentlog/internal/spelling"
)

const (
	// maxMaskedBytes bounds a text. It leaves room for a private key.
	maxMaskedBytes = 8 << 10
	// maxStandIns bounds the search for a stand-in that the session does not hold already.
	maxStandIns = 1000
)

// maskedText is one text to mask. Its stand-in has the same length in every encoding, the same punctuation and the same
// classes of character. So JSON stays JSON, and token estimates stay the same, as do the clips and compactions that
// follow from them.
type maskedText struct {
	text, standIn string
	spellings     *spelling.Set
}

func newMaskedText(text string) (*maskedText, error) {
	switch {
	case !utf8.ValidString(text) || len(text) > maxMaskedBytes:
		return nil, fmt.Errorf("want up to %d bytes of UTF-8", maxMaskedBytes)
	case !strings.ContainsFunc(text, func(r rune) bool { return alphabetOf(r) != nil }):
		return nil, errors.New("it has no letter or digit")
	}
	return &maskedText{text: text, spellings: spelling.New(text)}, nil
}

// These are the alphabets of stand-ins. digits lacks 0, so that no number comes to begin with one. wides are for runes
// of two, three and four bytes.
var (
	lowers, uppers, digits = []rune("xyzwvutsrqponmlk"), []rune("XYZWVUTSRQPONMLK"), []rune("987654321")
	wides                  = [][]rune{[]rune("øðþæ"), []rune("某甲乙丙丁"), []rune("𝑥𝑦𝑧𝑤")}
)

// alphabetOf returns the runes that may replace r. It returns nil for spaces and punctuation, which stay.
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

// choose takes the first stand-in that is free. A stand-in depends only on the text's shape, and so reveals nothing
// else.
func (h *maskedText) choose(free func(standIn string) bool) (string, error) {
	for n := range maxStandIns {
		whole, rest := []rune(h.text), n
		for i, r := range slices.Backward(whole) {
			if alphabet := alphabetOf(r); alphabet != nil {
				whole[i], rest = alphabet[rest%len(alphabet)], rest/len(alphabet)
			}
		}
		if h.standIn = string(whole); free(h.standIn) {
			return h.standIn, nil
		}
	}
	return "", errors.New("it is too short to have a stand-in that the session does not hold already")
}

// cover writes the stand-in into masked wherever original has the text, and counts those places.
func (h *maskedText) cover(original string, masked []byte) int {
	return h.spellings.Overwrite(masked, original, h.standIn)
}
