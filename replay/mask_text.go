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
	// maxHidden bounds a text. It is room for a private key.
	maxHidden = 8 << 10
	// maxStandIns bounds the search for a stand-in that the session does not hold already.
	maxStandIns = 1000
)

// hidden is one text to mask. Its stand-in has the same length in every spelling, the same punctuation and the same
// classes of character, so JSON stays JSON, and the estimates of tokens, and with them clips and compactions, stay put.
type hidden struct {
	text, standIn string
	spellings     *spelling.Set
}

func hide(text string) (*hidden, error) {
	switch {
	case !utf8.ValidString(text) || len(text) > maxHidden:
		return nil, fmt.Errorf("want up to %d bytes of UTF-8", maxHidden)
	case !strings.ContainsFunc(text, func(r rune) bool { return alphabetOf(r) != nil }):
		return nil, errors.New("it has no letter or digit")
	}
	return &hidden{text: text, spellings: spelling.New(text)}, nil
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

// cover overwrites, in masked, each place where the original has the text, and counts them.
func (h *hidden) cover(original string, masked []byte) int {
	return h.spellings.Overwrite(masked, original, h.standIn)
}
