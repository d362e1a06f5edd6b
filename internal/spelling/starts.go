package spelling

import "strings"

// starts is a quick filter for the places where a match may begin. It never passes over one where a match does.
type starts struct {
	// pairs has, for a byte and the one after it, what they may be the start of.
	pairs [256][256]start
	// triples has a bit for the hash of each pattern's first three bytes. It is read only where none of them is escaped.
	triples [1 << 10]uint64
}

type start uint8

const (
	never   start = iota
	plain         // a pattern's first two bytes
	wrapped       // the first symbol of base64, and a space
	always        // an escape, or a pattern that is too short to tell more of
)

// special has the bytes at which a comparison byte for byte stops being enough.
var special = func() (table [256]bool) {
	for _, b := range []byte(escapeStarts + spaces) {
		table[b] = true
	}
	return table
}()

func (s *starts) add(p *pattern) {
	for _, first := range p.bytesAt(0) {
		s.addEscapesOf(first)
		if len(p.symbols) == 1 {
			s.noteAll(first)
			continue
		}
		s.note(first, escapeStarts, always)
		if p.base64 {
			s.note(first, spaces, wrapped)
		}
		for _, second := range p.bytesAt(1) {
			if len(p.symbols) == 2 || special[second] {
				s.note(first, string([]byte{second}), always)
				continue
			}
			s.note(first, string([]byte{second}), plain)
			for _, third := range p.bytesAt(2) {
				hash := hashOf(first, second, third)
				s.triples[hash/64] |= 1 << (hash % 64)
			}
		}
	}
}

// addEscapesOf notes how an escape of a pattern's first byte may begin.
func (s *starts) addEscapesOf(first byte) {
	s.note('%', hexDigits, always)
	s.note('\\', "u"+escapeStarts, always)
	if i := strings.IndexByte(shortEscaped, first); i >= 0 {
		s.note('\\', shortEscapes[i:i+1], always)
	} else if !isAlphanumeric(rune(first)) {
		s.note('\\', string([]byte{first}), always)
	}
	switch first {
	case ' ':
		s.noteAll('+')
	case '\\', '%', '+':
		s.noteAll(first)
	}
}

func (s *starts) note(first byte, seconds string, kind start) {
	for i := range len(seconds) {
		s.pairs[first][seconds[i]] = max(s.pairs[first][seconds[i]], kind)
	}
}

func (s *starts) noteAll(first byte) {
	for second := range s.pairs[first] {
		s.pairs[first][second] = always
	}
}

func hashOf(a, b, c byte) uint32 {
	const golden = 2654435761 // Knuth's multiplier
	return (uint32(a)<<16 | uint32(b)<<8 | uint32(c)) * golden >> 16
}

// next returns the first place from at on where a match may begin. Near the end of a text, one always may.
func (s *starts) next(text string, at int) int {
	for ; at+2 < len(text); at++ {
		first, second := text[at], text[at+1]
		kind := s.pairs[first][second]
		if kind == never {
			continue
		}
		third := text[at+2]
		hash := hashOf(first, second, third)
		if kind == always || special[third] || kind == wrapped && s.pairs[first][third] != never ||
			kind == plain && s.triples[hash/64]&(1<<(hash%64)) != 0 {
			break
		}
	}
	return at
}
