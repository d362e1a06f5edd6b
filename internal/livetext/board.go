// Package livetext carries the text of the replies that are being written to subscribers in other processes.
//
// Each open log has a [Board], which holds what there is so far of each reply. A runtime puts its masked deltas there.
// The log's transport, a socket or PostgreSQL's notifications, reads them and puts them on the boards of the other
// processes, whose subscribers read them in turn. A [Reader] keeps only how far it has come, so a slow one makes no
// queue and holds nobody up, and one that comes late starts at the reply's beginning.
//
// None of this is durable or certain to arrive. The event that records a reply has the whole of it.
package livetext

import (
	"slices"
	"sync"
)

const (
	// maxText is how much of a reply's text is carried, and as much again of its reasoning.
	maxText = 1 << 20
	// maxReplies bounds a board, whatever another process sends.
	maxReplies = 16384
)

// Piece is some of the reply that a session asked for at the sequence number After.
type Piece struct {
	Session   string
	After     uint64
	Reasoning bool
	// Offset is how many bytes of the reply's text, or of its reasoning, come before Text.
	Offset int
	Text   string
	// Ends says, in place of a text, that the reply is no longer being written.
	Ends bool
}

// Board holds the replies that are being written. Its zero value is ready for use, and is safe for concurrent use.
type Board struct {
	// Demand, if it is set before the board is used, is called as each subscriber starts to listen to a session. The
	// transport then fetches that session's text until release is called. Neither may block.
	Demand func(session string) (release func())

	mu      sync.Mutex
	replies map[string]*reply
	readers map[string][]*Reader // by session, with those for all sessions under ""
}

type reply struct {
	after  uint64
	writer any       // nil if it is in another process
	parts  [2][]byte // the text and the reasoning
}

func partOf(reasoning bool) int {
	if reasoning {
		return 1
	}
	return 0
}

// Put adds a piece. writer identifies who in this process writes the reply, and is nil for a piece from another
// process. What is there already is passed over, and so is a piece that would leave a gap.
func (b *Board) Put(writer any, p Piece) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.replies[p.Session]
	if p.Ends {
		if r != nil && r.after <= p.After {
			b.remove(p.Session)
		}
		return
	}
	if r == nil && len(b.replies) < maxReplies || r != nil && r.after < p.After {
		if b.replies == nil {
			b.replies = map[string]*reply{}
		}
		r = &reply{after: p.After, writer: writer}
		b.replies[p.Session] = r
	}
	if r == nil || r.after != p.After {
		return
	}
	part := &r.parts[partOf(p.Reasoning)]
	if known := len(*part) - p.Offset; known >= 0 && known < len(p.Text) && len(*part) < maxText {
		*part = append(*part, cut(p.Text[known:], maxText)...)
		b.changed(p.Session)
	}
}

// Forget drops what other processes have sent of a session's reply, or of all replies if session is empty.
func (b *Board) Forget(session string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.each(session, func(session string, r *reply) {
		if r.writer == nil {
			b.remove(session)
		}
	})
}

// each calls do with a session's reply, or with every reply if session is empty.
func (b *Board) each(session string, do func(string, *reply)) {
	if session == "" {
		for session, r := range b.replies {
			do(session, r)
		}
	} else if r := b.replies[session]; r != nil {
		do(session, r)
	}
}

func (b *Board) remove(session string) {
	delete(b.replies, session)
	b.changed(session)
}

func (b *Board) changed(session string) {
	for _, key := range []string{session, ""} {
		for _, reader := range b.readers[key] {
			reader.mark(session)
		}
	}
}

// Listen returns a subscriber's reader of a session. It leaves out the replies of one writer, whose deltas the
// subscriber gets directly.
func (b *Board) Listen(session string, except any) *Reader {
	r := b.read(session, func(_ string, writer any) bool { return writer != except })
	if b.Demand != nil {
		r.release = b.Demand(session)
	}
	return r
}

// Tap returns a transport's reader of the replies that are written in this process, for the sessions that are wanted.
// wanted is called with the board locked.
func (b *Board) Tap(wanted func(session string) bool) *Reader {
	return b.read("", func(session string, writer any) bool { return writer != nil && wanted(session) })
}

func (b *Board) read(session string, takes func(string, any) bool) *Reader {
	r := &Reader{board: b, session: session, takes: takes, ready: make(chan struct{}, 1), changed: map[string]bool{}, taken: map[string]*progress{}}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.readers == nil {
		b.readers = map[string][]*Reader{}
	}
	b.readers[session] = append(b.readers[session], r)
	b.each(session, func(session string, _ *reply) { r.mark(session) })
	return r
}

// Reader follows some of a board's replies.
type Reader struct {
	board   *Board
	session string
	takes   func(session string, writer any) bool
	release func()
	ready   chan struct{}

	// These are under the board's lock. They have only the replies on the board, and those of which some has been taken.
	changed map[string]bool
	taken   map[string]*progress
}

// progress is how much a reader has taken of a reply.
type progress struct {
	after uint64
	parts [2]int
}

func (r *Reader) mark(session string) {
	if reply := r.board.replies[session]; r.taken[session] == nil && (reply == nil || !r.takes(session, reply.writer)) {
		delete(r.changed, session)
		return
	}
	r.changed[session] = true
	select {
	case r.ready <- struct{}{}:
	default:
	}
}

// Ready has a value whenever there may be something to take.
func (r *Reader) Ready() <-chan struct{} { return r.ready }

// Take returns what is new since it was last called.
func (r *Reader) Take() (pieces []Piece) {
	r.board.mu.Lock()
	defer r.board.mu.Unlock()
	for session := range r.changed {
		reply, taken := r.board.replies[session], r.taken[session]
		if reply == nil || !r.takes(session, reply.writer) {
			if delete(r.taken, session); taken != nil {
				pieces = append(pieces, Piece{Session: session, After: taken.after, Ends: true})
			}
			continue
		}
		if taken == nil || taken.after != reply.after {
			taken = &progress{after: reply.after}
			r.taken[session] = taken
		}
		for _, reasoning := range []bool{true, false} {
			part, from := reply.parts[partOf(reasoning)], &taken.parts[partOf(reasoning)]
			if *from < len(part) {
				pieces = append(pieces, Piece{Session: session, After: reply.after, Reasoning: reasoning, Offset: *from, Text: string(part[*from:])})
				*from = len(part)
			}
		}
	}
	clear(r.changed)
	return pieces
}

// Rewind has the reader take a session's reply again from its beginning, or every reply if session is empty.
func (r *Reader) Rewind(session string) {
	r.board.mu.Lock()
	defer r.board.mu.Unlock()
	r.board.each(session, func(session string, _ *reply) {
		delete(r.taken, session)
		r.mark(session)
	})
}

// Close takes the reader off its board.
func (r *Reader) Close() {
	b := r.board
	b.mu.Lock()
	if b.readers[r.session] = slices.DeleteFunc(b.readers[r.session], func(other *Reader) bool { return other == r }); len(b.readers[r.session]) == 0 {
		delete(b.readers, r.session)
	}
	b.mu.Unlock()
	if r.release != nil {
		r.release()
	}
}
