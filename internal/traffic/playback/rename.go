package playback

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/sorting"
)

// change is a value of the recording, and the one that this run has in its place.
type change struct{ was, now string }

// pairing matches values of the recording with those of this run, one to one.
type pairing struct{ now, was map[string]string }

func newPairing() pairing { return pairing{map[string]string{}, map[string]string{}} }

// bind pairs two values. It reports false if either is paired with another already.
func (p pairing) bind(was, now string) bool {
	if cmp.Or(p.now[was], now) != now || cmp.Or(p.was[now], was) != was {
		return false
	}
	p.now[was], p.was[now] = now, was
	return true
}

// renames has this run's values, by those of the recording that they replace.
type renames map[string]string

// wordsIn yields each place where a text has a value that is not part of a longer word.
func wordsIn(text, value string) iter.Seq[int] {
	isWord := func(at int) bool {
		return at >= 0 && at < len(text) && ('0' <= text[at] && text[at] <= '9' || 'a' <= text[at]|0x20 && text[at]|0x20 <= 'z')
	}
	return func(yield func(int) bool) {
		for from := 0; value != ""; from++ {
			at := strings.Index(text[from:], value)
			if at < 0 {
				return
			}
			if from += at; !isWord(from-1) && !isWord(from+len(value)) && !yield(from) {
				return
			}
		}
	}
}

// A short number is replaced only where it is said to be a port or a handle, since it could also be an amount.
var (
	shortNumber = regexp.MustCompile(`^\d{1,5}$`)
	saysPort    = regexp.MustCompile(`(?i)(?:\w:|\]:| :|port\W+|session.?id\W+|-p )$`)
)

// apply replaces the recording's values in a text. key is the name of the field that has the text, if any.
func (r renames) apply(key, text string) string {
	const labelSize = 16
	longestAt := map[int]string{}
	for was := range r {
		for at := range wordsIn(text, was) {
			label := text[max(at-labelSize, 0):at]
			if len(was) > len(longestAt[at]) && (!shortNumber.MatchString(was) || saysPort.MatchString(cmp.Or(label, key+": "))) {
				longestAt[at] = was
			}
		}
	}
	if len(longestAt) == 0 {
		return text
	}
	var out strings.Builder
	from := 0
	for _, at := range sorting.Collect(maps.Keys(longestAt), cmp.Compare) {
		if at >= from {
			out.WriteString(text[from:at] + r[longestAt[at]])
			from = at + len(longestAt[at])
		}
	}
	return out.String() + text[from:]
}

// applyToJSON replaces the recording's values in a document, and in the documents that its strings hold. Everything
// else keeps its bytes. It returns what is not JSON as it is.
func (r renames) applyToJSON(document []byte) []byte {
	var (
		out  []byte
		key  string
		from int
	)
	d := jsontext.NewDecoder(bytes.NewReader(document), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for len(r) > 0 {
		kind := d.PeekKind()
		if kind != '"' && kind != '0' {
			if _, err := d.ReadToken(); err != nil {
				break
			}
			continue
		}
		within, read := d.StackIndex(d.StackDepth())
		raw, err := d.ReadValue()
		if err != nil {
			break
		}
		if within == '{' && read%2 == 0 {
			key = unquote(raw)
		} else if value := r.applyToValue(key, raw); value != nil {
			end := int(d.InputOffset())
			out, from = append(append(out, document[from:end-len(raw)]...), value...), end
		}
	}
	return append(out, document[from:]...)
}

// applyToValue returns a string or a number with the recording's values replaced, or nil if it has none.
func (r renames) applyToValue(key string, raw jsontext.Value) jsontext.Value {
	if raw.Kind() == '0' {
		if now := jsontext.Value(r.apply(key, string(raw))); !bytes.Equal(now, raw) && now.IsValid() {
			return now
		}
		return nil
	}
	was := unquote(raw)
	now := r.apply(key, was)
	if isDocument(was) && jsontext.Value(was).IsValid() {
		now = string(r.applyToJSON([]byte(was)))
	}
	if now == was {
		return nil
	}
	quoted, _ := jsontext.AppendQuote(nil, now) // Invalid UTF-8 is replaced, as any client would do.
	return quoted
}

func unquote(raw jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(nil, raw) // The decoder has checked it.
	return string(text)
}
