package console

import (
	"context"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/runtime"
)

// feedTree is what the feeds of a session and its descendants share.
type feedTree struct {
	*display
	runtime *runtime.Runtime

	mu    sync.Mutex
	shown map[string]uint64 // by session, the last event that has been shown
}

// markShown records that an event is being shown. It reports false if it has been shown before.
func (t *feedTree) markShown(session string, seq uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := t.shown[session]
	t.shown[session] = max(last, seq)
	return seq > last
}

// feed prints a session's updates. Each child that the session waits for gets a feed of its own.
type feed struct {
	*feedTree
	session  string
	depth    int
	timeline *timeline.Timeline
	live     *sessionview.Live
	streamed strings.Builder
	children map[string]*childFeed

	mu    sync.Mutex
	at    uint64
	moved chan struct{} // closed and replaced whenever at advances; nil once the feed has ended
}

type childFeed struct {
	*feed
	stop func()
}

// feed returns a feed for the events that follow a state.
func (t *feedTree) feed(from *fold.State, depth int, live *sessionview.Live) *feed {
	return &feed{
		feedTree: t, session: from.Session(), depth: depth, timeline: timeline.From(from), live: live,
		children: map[string]*childFeed{}, at: from.Head().Seq, moved: make(chan struct{}),
	}
}

func (f *feed) follow(ctx context.Context) {
	for update, err := range f.runtime.Subscribe(ctx, f.session, f.at) {
		if err != nil {
			f.notice(screen.Bad("The session cannot be followed: " + err.Error()))
			break
		}
		if update.Event.Body != nil {
			f.show(ctx, update.Event)
			f.moveTo(update.Event.Seq, make(chan struct{}))
		} else if f.depth == 0 && !update.Delta.Reasoning {
			f.streamed.WriteString(update.Delta.Text)
			f.write(update.Delta.Text)
		}
	}
	for _, child := range f.children {
		child.stop()
	}
	f.endLine()
	f.moveTo(f.at, nil)
}

func (f *feed) moveTo(seq uint64, next chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.moved)
	f.at, f.moved = seq, next
}

// show prints one event. A child's events are printed after the start of the call that made it, and before its report.
func (f *feed) show(ctx context.Context, e eventlog.Event) {
	step := f.timeline.Add(e)
	switch body := e.Body.(type) {
	case *eventlog.ModelAsked:
		f.streamed.Reset()
	case *eventlog.ModelReplied:
		if f.depth == 0 && (step.Purpose() == "" || step.Purpose() == eventlog.PurposeInterim) {
			f.finishReply(body.Content)
		}
	case *eventlog.ChildReported:
		if child := f.children[body.Child]; child != nil {
			child.catchUp(ctx, body.Seq)
			child.stop()
			delete(f.children, body.Child)
		}
	}
	page := f.live.Lines(&step)
	if !f.markShown(f.session, e.Seq) {
		return
	}
	switch {
	case page.Empty():
	case f.depth == 0:
		f.print(page)
	default:
		f.printChild(f.session, f.depth, page)
	}
	if started, ok := e.Body.(*eventlog.CallStarted); ok && started.Child != "" && f.children[started.Child] == nil {
		f.children[started.Child] = f.followChild(ctx, started.Child)
	}
}

// followChild reads a child from its start, since the wording of an event depends on the events before it.
func (f *feed) followChild(ctx context.Context, id string) *childFeed {
	ctx, cancel := context.WithCancel(ctx)
	child := f.feed(fold.New(id), f.depth+1, sessionview.LiveChild())
	var following sync.WaitGroup
	following.Go(func() { child.follow(ctx) })
	return &childFeed{child, func() {
		cancel()
		following.Wait()
	}}
}

// finishReply writes the part of a reply that was not streamed. If deltas were missed in the middle, it writes the
// whole text again.
func (f *feed) finishReply(reply eventlog.Content) {
	var whole strings.Builder
	for _, block := range reply {
		whole.WriteString(block.Text)
	}
	rest, continues := strings.CutPrefix(whole.String(), f.streamed.String())
	if !continues {
		f.endLine()
	}
	f.write(rest)
	f.endLine()
}

// waitChannel returns a channel that is closed when the feed next advances. It returns nil if the feed has already
// shown event seq, or has ended.
func (f *feed) waitChannel(seq uint64) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.at >= seq {
		return nil
	}
	return f.moved
}

// catchUp waits until the feed has shown event seq.
func (f *feed) catchUp(ctx context.Context, seq uint64) {
	for moved := f.waitChannel(seq); moved != nil && ctx.Err() == nil; moved = f.waitChannel(seq) {
		select {
		case <-moved:
		case <-ctx.Done():
		}
	}
}
