package control

import (
	"cmp"
	"context"
	"fmt"
	goruntime "runtime"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/semaphore"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/internal/subscribe"
)

const (
	maxStreams = 512
	// feedSize is how many bytes a feed keeps, and about how many a client is given at a time.
	feedSize = 1 << 20
)

// position is a place in a session's stream: after the event seq, and after that many of the deltas that follow it.
type position struct {
	seq    uint64
	deltas int
}

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.seq, q.seq), cmp.Compare(p.deltas, q.deltas))
}

// frame is one event or delta, encoded for sending, with the position that follows it.
type frame struct {
	position
	text []byte
	// closes is set for an event that ends a reply, so that the earlier deltas are no longer needed.
	closes bool
}

// feed encodes a session's updates once for all of its clients. If each client encoded its own, they would take CPU
// time from the session's driver.
type feed struct {
	clients int // under the lock of feeds
	stop    context.CancelFunc
	stopped chan struct{}

	mu     sync.Mutex
	base   position // before the first frame. A client that is further back reads the log
	frames []frame
	size   int
	moved  chan struct{} // closed, and replaced, at each change
	err    error
}

type feeds struct {
	log      eventlog.Log
	operator *runtime.Operator
	// readers limits how many clients read the log at once, so that they leave CPU time for the drivers.
	readers *semaphore.Weighted

	mu        sync.Mutex
	bySession map[string]*feed
	streams   int
}

func newFeeds(log eventlog.Log, operator *runtime.Operator) *feeds {
	return &feeds{log: log, operator: operator, readers: semaphore.NewWeighted(int64(goruntime.GOMAXPROCS(0)+1) / 2), bySession: map[string]*feed{}}
}

// join returns the feed of a session whose log has reached at least head. The caller must call leave when it is done.
func (fs *feeds) join(session string, head uint64) (*feed, error) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.streams == maxStreams {
		return nil, refusal(codeUnavailable, "there are %d streams open already", maxStreams)
	}
	f := fs.bySession[session]
	if f == nil || f.hasStopped() {
		ctx, stop := context.WithCancel(context.Background())
		f = &feed{stop: stop, stopped: make(chan struct{}), base: position{seq: head}, moved: make(chan struct{})}
		fs.bySession[session] = f
		go f.follow(ctx, fs.operator, session, f.base)
	}
	fs.streams, f.clients = fs.streams+1, f.clients+1
	return f, nil
}

func (fs *feeds) leave(session string, f *feed) {
	fs.mu.Lock()
	fs.streams, f.clients = fs.streams-1, f.clients-1
	last := f.clients == 0
	if last && fs.bySession[session] == f {
		delete(fs.bySession, session)
	}
	fs.mu.Unlock()
	if last {
		f.stop()
		<-f.stopped
	}
}

func (f *feed) hasStopped() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err != nil
}

func (f *feed) follow(ctx context.Context, operator *runtime.Operator, session string, at position) {
	defer close(f.stopped)
	for update, err := range operator.Subscribe(ctx, session, at.seq) {
		text := appendDropped(nil, update.Dropped)
		switch {
		case err != nil:
		case update.Event.Body != nil:
			at = position{seq: update.Record.Seq}
			text, err = appendEvent(text, session, update.Record)
		default:
			at.deltas++
			text, err = appendNamed(text, "delta", deltaDocument{update.Delta.Text, update.Delta.Reasoning})
		}
		if f.add(frame{at, text, subscribe.ClosesReply(update.Event.Body)}, err); err != nil {
			return
		}
	}
}

// replyBefore returns the deltas of the unfinished reply that come before a position. A client that starts in the
// middle of a reply would otherwise miss them.
func (f *feed) replyBefore(at position) (text []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, earlier := range f.frames {
		if earlier.closes {
			text = nil
		} else if earlier.deltas > 0 && earlier.compare(at) < 0 {
			text = append(text, earlier.text...)
		}
	}
	return text
}

func (f *feed) add(next frame, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err = err; err == nil {
		f.frames, f.size = append(f.frames, next), f.size+len(next.text)
	}
	for f.size > feedSize && len(f.frames) > 1 {
		f.base, f.size = f.frames[0].position, f.size-len(f.frames[0].text)
		f.frames[0], f.frames = frame{}, f.frames[1:]
	}
	close(f.moved)
	f.moved = make(chan struct{})
}

// batch is what a client is to be sent next.
type batch struct {
	frames []frame
	// behind is set if the feed has already dropped the events that the client needs next. Otherwise, moved is closed
	// when the feed has more.
	behind bool
	moved  <-chan struct{}
}

func (f *feed) since(at position) (batch, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	b := batch{behind: at.seq < f.base.seq, moved: f.moved}
	if b.behind {
		return b, nil
	}
	if at.compare(f.base) < 0 {
		b.frames = append(b.frames, frame{position: f.base, text: appendDropped(nil, f.base.deltas-at.deltas)})
	}
	i, found := slices.BinarySearchFunc(f.frames, at, frame.compare)
	if found {
		i++
	}
	if b.frames = append(b.frames, f.frames[i:]...); len(b.frames) > 0 {
		return b, nil
	}
	return b, f.err
}

// fromLog reads the next events for a client that is behind the feed. The client misses some deltas, but the events
// hold those replies in full.
func (fs *feeds) fromLog(ctx context.Context, session string, at position) (read frame, err error) {
	if err := fs.readers.Acquire(ctx, 1); err != nil {
		return read, err
	}
	defer fs.readers.Release(1)
	for record, err := range fs.log.Read(ctx, session, at.seq) {
		text := read.text
		if err == nil {
			text, err = appendEvent(text, session, record)
		}
		if err != nil && read.text != nil { // send what was read before the error
			break
		} else if err != nil {
			return read, err
		}
		if read = (frame{position: position{seq: record.Seq}, text: text}); len(text) >= feedSize {
			break
		}
	}
	if read.text == nil {
		return read, fmt.Errorf("session %s has lost its events after %d: %w", session, at.seq, eventlog.ErrDamaged)
	}
	return read, nil
}

type deltaDocument struct {
	Text      string `json:"text"`
	Reasoning bool   `json:"reasoning"`
}

// appendEvent encodes a server-sent event with no name, so that a client also receives the kinds that later releases
// add. The JSON has no raw line break, so it fits one data line.
func appendEvent(to []byte, session string, record eventlog.Record) ([]byte, error) {
	text, err := json.Marshal(eventlog.Line{Session: session, Record: record}, asText)
	return fmt.Appendf(to, "id: %d\ndata: %s\n\n", record.Seq, text), err
}

func appendNamed[Document any](to []byte, name string, document Document) ([]byte, error) {
	text, err := json.Marshal(document, asText)
	return fmt.Appendf(to, "event: %s\ndata: %s\n\n", name, text), err
}

func appendDropped(to []byte, deltas int) []byte {
	if deltas == 0 {
		return to
	}
	return fmt.Appendf(to, "event: dropped\ndata: {\"deltas\":%d}\n\n", deltas)
}
