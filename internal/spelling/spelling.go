// Package spelling finds texts in other text, however they are spelled there.
//
// A text is found as it stands, and under any mix of backslash escapes, as in JSON, and percent-encoding, as in a URL.
// Hex digits may be in either case, and escapes may be nested. It is also found inside base64, standard or for URLs,
// wherever it begins in the encoded bytes. That base64 may be wrapped into lines, and may itself be escaped.
package spelling

import (
	"iter"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/sorting"
)

// Set is a set of texts to look for. It is safe for concurrent use. A nil Set finds nothing.
type Set struct {
	// byFirst has the patterns by the first byte of what they match, once that is unescaped.
	byFirst [256][]*pattern
	// starts lets a search pass over most of a text at once.
	starts  starts
	longest int
}

// New returns the set of the texts that are not empty, or nil if there are none.
func New(texts ...string) *Set {
	texts = sorting.Distinct(texts)
	if texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" }); len(texts) == 0 {
		return nil
	}
	s := new(Set)
	for _, text := range texts {
		for _, p := range patternsOf(text) {
			s.longest = max(s.longest, len(p.symbols))
			s.starts.add(p)
			for _, first := range p.bytesAt(0) {
				s.byFirst[first] = append(s.byFirst[first], p)
			}
		}
	}
	return s
}

// match is what a search found at one place.
type match struct {
	start, end int
	// pattern is the one that reaches furthest, or nil if none is complete.
	pattern *pattern
	// unfinished is set if more text could bring a match here, or a longer one.
	unfinished bool
}

// search yields, in order, each place where a match or an unfinished one begins. Matches may overlap.
func (s *Set) search(text string) iter.Seq[match] {
	return func(yield func(match) bool) {
		if s == nil {
			return
		}
		m := &matcher{text: text}
		for at := s.starts.next(text, 0); at < len(text); at = s.starts.next(text, at+1) {
			if found := s.matchAt(m, at); (found.pattern != nil || found.unfinished) && !yield(found) {
				return
			}
		}
	}
}

func (s *Set) matchAt(m *matcher, at int) match {
	found, tried := match{start: at}, -1
	m.ranOut = false
	for c, ok := m.read(at); ok; c, ok = m.unescape(c) {
		if first := c.firstByte(); int(first) != tried {
			tried = int(first)
			for _, p := range s.byFirst[first] {
				if end, matches := m.match(p, at); matches && end > found.end {
					found.end, found.pattern = end, p
				}
			}
		}
	}
	found.unfinished = m.ranOut
	return found
}

// Find returns where the first of the set's texts stands in text.
func (s *Set) Find(text string) (start, end int, found bool) {
	for m := range s.search(text) {
		if m.pattern != nil {
			return m.start, m.end, true
		}
	}
	return 0, 0, false
}

// In reports whether text holds any of the set's texts.
func (s *Set) In(text string) bool {
	_, _, found := s.Find(text)
	return found
}

// maxGrowth is how many times longer than itself Across expects a text to be when it is spelled.
// It allows for every byte to be written as \u00XX, inside JSON that is nested three deep.
const maxGrowth = 16

// Across returns a match that a cut in text would split.
func (s *Set) Across(text string, cut int) (start, end int, found bool) {
	if s == nil {
		return 0, 0, false
	}
	reach := s.longest * maxGrowth
	from := max(0, cut-reach)
	for m := range s.search(text[from:min(len(text), cut+reach)]) {
		if from+m.start >= cut {
			break
		}
		if from+m.end > cut {
			return from + m.start, from + m.end, true
		}
	}
	return 0, 0, false
}

// Replace puts mark in the place of each of the set's texts. Those that overlap share one mark.
func (s *Set) Replace(text, mark string) string {
	stream := Stream{held: text}
	return stream.End(s, mark)
}

// Stream does what [Set.Replace] does, for a text that comes in pieces. Every call must have the same set and mark.
type Stream struct {
	held string
	// covered is how many bytes at the start of held are behind a mark that has been passed on.
	covered int
}

// Add returns the text that is now safe to pass on. It holds back an end that may be the start of a match.
func (st *Stream) Add(s *Set, mark, piece string) string {
	st.held += piece
	return st.release(s, mark, true)
}

// End returns what was held back.
func (st *Stream) End(s *Set, mark string) string { return st.release(s, mark, false) }

func (st *Stream) release(s *Set, mark string, more bool) string {
	var out strings.Builder
	text, done, keep := st.held, st.covered, len(st.held)
	for m := range s.search(text) {
		if m.unfinished && more {
			keep = m.start
			break
		}
		if m.pattern != nil && m.start >= done {
			out.WriteString(text[done:m.start])
			out.WriteString(mark)
		}
		done = max(done, m.end)
	}
	st.held, st.covered = text[keep:], max(0, done-keep)
	rest := text[min(done, keep):keep]
	if out.Len() == 0 {
		return rest
	}
	out.WriteString(rest)
	return out.String()
}
