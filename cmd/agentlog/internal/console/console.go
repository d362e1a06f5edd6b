package console

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// ErrTerminated means that a signal ended the run, and left the session to be resumed.
var ErrTerminated = errors.New("terminated")

// Console is one run of one session.
type Console struct {
	Runtime            *runtime.Runtime
	Log                eventlog.Log
	Session, Workspace string
	// By is recorded with each of the person's answers.
	By string
	// Text gets the model's words as they stream in, and Progress gets everything else.
	Text, Progress io.Writer
	// Keyboard is nil if there is nobody to ask.
	Keyboard *os.File

	feed  *feed
	lines *lineReader
	asked question // the latest question
}

// Run calls begin, which gives the session its work, and returns once the session can go no further.
func (c *Console) Run(ctx context.Context, begin func(context.Context) error) error {
	signals := make(chan os.Signal, 2)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // nohup ignores SIGHUP.
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	// A closed pipe must not end the run. signal.Ignore would do that too, but the agent's commands would inherit it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := ctx.Err(); err != nil { // From here on, an interrupt pauses the session.
		return err
	}
	ctx, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer stop(nil)

	if err := c.startFeed(ctx); err != nil {
		return err
	}
	c.lines = &lineReader{from: c.Keyboard}
	background.Go(func() { c.feed.follow(ctx) })
	if err := begin(ctx); err != nil {
		return err
	}
	background.Go(func() { c.handleSignals(ctx, signals, stop) })
	err := c.drive(ctx)
	return cmp.Or(context.Cause(ctx), err)
}

func (c *Console) startFeed(ctx context.Context) error {
	from, err := fold.Load(ctx, c.Log, c.Session)
	if errors.Is(err, eventlog.ErrNotFound) {
		from = fold.New(c.Session)
	} else if err != nil {
		return err
	}
	all := &feedTree{display: &display{text: c.Text, progress: c.Progress}, runtime: c.Runtime, shown: map[string]uint64{}}
	below, err := projector.Descendants(ctx, c.Log, c.Session, from.Children())
	for _, sum := range below {
		all.shown[sum.Session] = sum.Head.Seq
	}
	c.feed = all.feed(from, 0, sessionview.LiveFrom(from))
	if err != nil {
		return err
	}
	c.feed.notice(screen.Quiet("session "), screen.Name(c.Session), screen.Quiet(" in "+c.Workspace))
	// The session was already waiting to retry before this run.
	if attempts := from.Attempts(); time.Until(attempts.Until.Time()) >= time.Second {
		c.feed.notice(screen.Caution("Waiting "+time.Until(attempts.Until.Time()).Round(time.Second).String()+" to retry. "),
			screen.Quiet(attempts.Error))
	}
	return nil
}

// drive waits for the session to stop, and asks about its pending calls, until there is nothing left to ask.
func (c *Console) drive(ctx context.Context) error {
	for {
		// A worker has taken the session up. The feed shows its work.
		if _, err := c.Runtime.Wait(ctx, c.Session); errors.Is(err, eventlog.ErrBusy) {
			time.Sleep(200 * time.Millisecond)
			continue
		} else if err != nil {
			return err
		}
		s, err := fold.Load(ctx, c.Log, c.Session)
		if err != nil {
			return err
		}
		c.feed.catchUp(ctx, s.Head().Seq)
		// Nobody at the keyboard is asked for a result from outside. The run ends, and says how to give one.
		pending := slices.DeleteFunc((*projector.State)(s).Pending(), func(p projector.Pending) bool { return p.Reason == projector.WaitCompletion })
		switch {
		case s.NeedsDriver(): // Someone has given the session more work meanwhile.
		case c.Keyboard == nil || s.Status() != projector.StatusWaiting || len(pending) == 0:
			return nil
		default:
			if goOn, err := c.ask(ctx, pending[0], s.Head().Seq); err != nil || !goOn {
				return err
			}
		}
	}
}

// handleSignals pauses the session on the first interrupt, and cancels it on the second. A third, or any other signal,
// ends the run at once.
func (c *Console) handleSignals(ctx context.Context, signals <-chan os.Signal, stop context.CancelCauseFunc) {
	steps := []struct {
		notice  string
		request func(context.Context, string, ...runtime.RequestOption) error
	}{
		{"Pausing at the next safe point. Ctrl-C again cancels.", c.Runtime.Pause},
		{"Cancelling.", c.Runtime.Cancel},
	}
	for ; ; steps = steps[1:] {
		select {
		case <-ctx.Done():
			return
		case got := <-signals:
			if got != os.Interrupt || len(steps) == 0 {
				stop(ErrTerminated)
				return
			}
		}
		c.feed.notice(screen.Caution(steps[0].notice))
		if err := steps[0].request(ctx, c.Session, runtime.By(c.By), runtime.Because("Ctrl-C")); err != nil {
			stop(err)
			return
		}
	}
}
