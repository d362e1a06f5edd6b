package livetext

import (
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/agentlog/agentlog/internal/storage/runs"
)

// The kinds of piece on the wire. A piece of a kind that a later release adds is passed over.
const (
	kindText = iota
	kindReasoning
	kindEnd
)

// pieceOverhead is more than a piece takes besides its text: a session's id has up to 200 bytes.
const pieceOverhead = 256

// Encode packs pieces into messages of up to size bytes, which must be at least 1 KiB. Each can be decoded by itself,
// and no character is split between two of them.
func Encode(pieces []Piece, size int) (messages [][]byte) {
	for _, p := range pieces {
		for more := true; more; more = p.Text != "" {
			if len(messages) == 0 || size-len(messages[len(messages)-1]) < 2*pieceOverhead {
				messages = append(messages, nil)
			}
			message, kind := &messages[len(messages)-1], uint64(partOf(p.Reasoning))
			if p.Ends {
				kind = kindEnd
			}
			text := cut(p.Text, size-len(*message)-pieceOverhead)
			for _, n := range []uint64{kind, p.After, uint64(p.Offset)} {
				*message = binary.AppendUvarint(*message, n)
			}
			*message = runs.AppendSized(runs.AppendSized(*message, []byte(p.Session)), []byte(text))
			p.Offset, p.Text = p.Offset+len(text), p.Text[len(text):]
		}
	}
	return messages
}

// Decode returns the pieces of a message, as far as it is well formed.
func Decode(message []byte) (pieces []Piece) {
	for c := (runs.Cursor{Data: message}); len(c.Data) > 0; {
		kind, after, offset, session, text := c.Uvarint(), c.Uvarint(), c.Uvarint(), c.Sized(), c.Sized()
		if c.Err != nil || offset > math.MaxInt32 || len(session) == 0 {
			break
		}
		if kind <= kindEnd {
			pieces = append(pieces, Piece{string(session), after, kind == kindReasoning, int(offset), string(text), kind == kindEnd})
		}
	}
	return pieces
}

// cut returns up to size bytes of the start of a text, and ends between two characters.
func cut(text string, size int) string {
	if len(text) <= size {
		return text
	}
	for end := size; end > size-utf8.UTFMax; end-- {
		if utf8.RuneStart(text[end]) {
			return text[:end]
		}
	}
	return text[:size]
}
