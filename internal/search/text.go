package search

import (
	"errors"
	"hash/maphash"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/colours"
	"github.com/agentlog/agentlog/internal/jsonobject"
)

const (
	// maxEscapings is how often a text may have been escaped, as when arguments hold a JSON document in a string.
	maxEscapings = 3
	// An excerpt has at most so many characters before the match, of it, and after it.
	charsBefore, charsMatched, charsAfter = 30, 200, 50
)

// Query is a text to look for. It is safe for concurrent use.
type Query struct {
	folded string
	seed   maphash.Seed
}

// New returns the query for a text, which is taken literally but for its case.
func New(text string) (*Query, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the text to search for is empty")
	}
	return &Query{folded: foldCase(text), seed: maphash.MakeSeed()}, nil
}

// Excerpt is a match with the text around it, on one line. It is not escaped for a terminal or a page.
type Excerpt struct{ Before, Text, After string }

func (e Excerpt) String() string { return e.Before + e.Text + e.After }

// find looks for the query in a text, and in what the text says once its JSON escapes are undone. Colour codes
// are left out first, except in arguments, or if the query itself has one.
func (q *Query) find(kind Kind, text string) (Excerpt, bool) {
	for depth := range maxEscapings + 1 {
		if kind != Arguments && !strings.Contains(q.folded, "\x1b") {
			text = colours.Strip(text)
		}
		escaped := strings.Contains(text, `\`)
		if at := strings.Index(foldCase(text), q.folded); at >= 0 {
			// In JSON, "a\node" does not say "node". It is searched as it is written only for a text with a backslash.
			if depth > 0 || !escaped || strings.Contains(q.folded, `\`) || !jsontext.Value(text).IsValid() {
				return excerptOf(text, at, len(q.folded)), true
			}
		}
		if !escaped {
			break
		}
		plain := unescape(text)
		if len(plain) == len(text) {
			break
		}
		text = plain
	}
	return Excerpt{}, false
}

// foldCase gives all the cases of a letter one spelling.
func foldCase(text string) string {
	return strings.ReplaceAll(strings.Map(foldRune, text), "ß", "ss") // Both have two bytes, so no offset moves.
}

func foldRune(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

var escapes = regexp.MustCompile(`(?:\\["\\/bfnrt]|\\u[[:xdigit:]]{4})+`)

// unescape undoes JSON's escapes wherever they stand, since a result may be JSON that was cut short or has a heading.
func unescape(text string) string {
	return escapes.ReplaceAllStringFunc(text, func(run string) string {
		plain, _ := jsonobject.Text(`"` + run + `"`)
		return plain
	})
}

// excerptOf cuts out a match, whose place is given in bytes of the folded text.
func excerptOf(text string, at, size int) Excerpt {
	start := unfoldedLength(text, at)
	end := start + unfoldedLength(text[start:], size)
	from := start
	for range charsBefore {
		_, width := utf8.DecodeLastRuneInString(text[:from])
		from -= width
	}
	before := strings.TrimLeft(oneLine(text[from:start]), " ")
	if from > 0 {
		before = "…" + before
	}
	return Excerpt{before, oneLine(clip(text[start:end], charsMatched)), strings.TrimRight(oneLine(clip(text[end:], charsAfter)), " ")}
}

// unfoldedLength returns how many bytes at the start of a text make so many bytes of its folded form.
func unfoldedLength(text string, folded int) int {
	for i, r := range text {
		if folded <= 0 {
			return i
		}
		folded -= utf8.RuneLen(foldRune(r))
	}
	return len(text)
}

func clip(text string, chars int) string {
	for i := range text {
		if chars--; chars < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

var spaces = regexp.MustCompile(`\s+`)

// oneLine returns a copy, so that an excerpt does not keep a whole transcript in memory.
func oneLine(text string) string { return spaces.ReplaceAllLiteralString(text, " ") }
