package console

import (
	"context"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

// tree is what the feeds of a session and its descendants share.
type tree struct {
	*display
	runtime *runtime.Runtime

	mu    sync.Mutex
	shown map[string]uint64 // of each session, the last event that is no news
}

// isNews is true once of each event.
func (t *tree) isNews(session string, seq uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := t.shown[session]
	t.shown[session] = max(last, seq)
	return seq > last
}

// feed shows a session's updates, and through feeds of their own, those of the children that it waits for.
type feed struct {
	*tree
	session  string
	depth    int
	live     *sessionview.Live
	streamed strings.Builder
	children map[string]*childFeed

	mu    sync.Mutex
	at    uint64
	moved chan struct{} // closed and replaced when at rises; nil once the feed has ended
}

type childFeed struct {
	*feed
	stop func()
}

func (t *tree) feed(session string, depth int, live *sessionview.Live, at uint64) *feed {
	return &feed{tree: t, session: session, depth: depth, live: live, children: map[string]*childFeed{}, at: at, moved: make(chan struct{})}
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

// show has what a child did come after the start of its call, and before its report.
func (f *feed) show(ctx context.Context, e eventlog.Event) {
	switch body := e.Body.(type) {
	case *eventlog.ModelAsked:
		f.streamed.Reset()
	case *eventlog.ModelReplied:
		if f.depth == 0 && !f.live.OnErrand() {
			f.complete(body.Content)
		}
	case *eventlog.ChildReported:
		if child := f.children[body.Child]; child != nil {
			child.catchUp(ctx, body.Seq)
			child.stop()
			delete(f.children, body.Child)
		}
	}
	page := f.live.Event(e)
	if !f.isNews(f.session, e.Seq) {
		return
	}
	switch {
	case page.Empty():
	case f.depth == 0:
		f.print(page)
	default:
		f.printOf(f.session, f.depth, page)
	}
	if started, ok := e.Body.(*eventlog.CallStarted); ok && started.Child != "" && f.children[started.Child] == nil {
		f.children[started.Child] = f.followChild(ctx, started.Child)
	}
}

// followChild reads from the start, since an event is shown in the light of those before it.
func (f *feed) followChild(ctx context.Context, id string) *childFeed {
	ctx, cancel := context.WithCancel(ctx)
	child := f.feed(id, f.depth+1, sessionview.LiveChild(), 0)
	var following sync.WaitGroup
	following.Go(func() { child.follow(ctx) })
	return &childFeed{child, func() {
		cancel()
		following.Wait()
	}}
}

// complete writes what the deltas lacked, or the whole text again if some were missed in the middle.
func (f *feed) complete(reply eventlog.Content) {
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

// past returns a channel that is closed when the feed moves on, or nil if it has shown seq already or has ended.
func (f *feed) past(seq uint64) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.at >= seq {
		return nil
	}
	return f.moved
}

func (f *feed) catchUp(ctx context.Context, seq uint64) {
	for moved := f.past(seq); moved != nil && ctx.Err() == nil; moved = f.past(seq) {
		select {
		case <-moved:
		case <-ctx.Done():
		}
	}
}
