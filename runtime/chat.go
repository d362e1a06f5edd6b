package runtime

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/chat"
	"github.com/agentlog/agentlog/runtime/internal/commit"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// ChatKind is what a [ChatUpdate] says. A later release may add kinds.
type ChatKind string

// The kinds. The pieces of each reply are followed by one ChatReply or one ChatDiscard.
const (
	ChatText         = ChatKind(chat.Text)         // Text is the next piece of a reply
	ChatReply        = ChatKind(chat.Reply)        // the reply stands, and Reply is the whole of its pieces
	ChatDiscard      = ChatKind(chat.Discard)      // take back the pieces, whose whole is Reply: it failed or was rejected
	ChatCallStarted  = ChatKind(chat.CallStarted)  // Call has started, or goes on after a wait
	ChatCallWaiting  = ChatKind(chat.CallWaiting)  // Call waits for what its Pending says
	ChatCallFinished = ChatKind(chat.CallFinished) // Call has its Outcome. One that was denied never started
	ChatResult       = ChatKind("result")          // Result is what [Runtime.Send] would return. It is the last update
)

// ChatUpdate is one step of the answer to a message. Its Kind says which other field is set.
type ChatUpdate struct {
	Kind   ChatKind
	Text   string
	Reply  string
	Call   ChatCall
	Result Result
}

// ChatCall is a tool call that the model made in its answer.
type ChatCall struct {
	// Args is JSON text. Tool and Args are as the model wrote them, so a call that never started may have anything there.
	ID, Tool, Args string
	// Pending is set while the call waits. It has the call itself, or the calls that its child waits for.
	Pending []projector.Pending
	// Outcome and Result are set once the call has finished. Result is what the model is shown, after [Hooks.AfterTool].
	Outcome eventlog.Outcome
	Result  eventlog.Content
}

// Live says which replies [Runtime.Chat] yields while they are being written. It yields the others whole, once they
// stand.
type Live int

// The choices.
const (
	// LiveUnlessChecked, the default, holds text back if the agent has a [Hooks.BeforeCommit], a [Hooks.TaskEnd] or an
	// [Agent.CheckGoal], so that nobody reads what those reject.
	LiveUnlessChecked = Live(chat.LiveUnlessChecked)
	// LiveAlways also yields text that those may yet reject.
	LiveAlways = Live(chat.LiveAlways)
	// LiveNever is for an output that cannot take text back, since no [ChatDiscard] ever comes.
	LiveNever = Live(chat.LiveNever)
)

// LiveText says which replies [Runtime.Chat] yields while they are being written. It has no effect on Send or Post.
func LiveText(live Live) SendOption { return func(m *message) { m.Live = int(live) } }

// Chat is [Runtime.Send] that also yields the answer as it comes: the text of each reply, what becomes of each call,
// and last a [ChatResult] or an error. The message is sent each time that an iteration begins.
//
// It yields only what the model did after it had heard the message, and a repeat under [Once] yields the first answer
// again. Text always comes out whole, even if the model does not stream or the caller is slow. Reasoning is left out,
// and so is what children say. A slow caller slows nobody. If the caller stops, or ctx ends, the session goes on.
func (rt *Runtime) Chat(ctx context.Context, session, text string, options ...SendOption) iter.Seq2[ChatUpdate, error] {
	return func(yield func(ChatUpdate, error) bool) {
		c := &chatting{rt: rt, session: session, yield: yield}
		result, err := c.run(ctx, text, options)
		switch {
		case err == nil:
			if c.tell(c.teller.Finish(result.Text)) == nil {
				yield(ChatUpdate{Kind: ChatResult, Result: result}, nil)
			}
		case errors.Is(err, errCallerStopped):
		case c.teller == nil || c.tell(c.teller.Abandon()) == nil:
			yield(ChatUpdate{}, err)
		}
	}
}

var errCallerStopped = errors.New("the caller has stopped")

// chatting is one iteration of a Chat.
type chatting struct {
	rt      *Runtime
	session string
	teller  *chat.Teller
	yield   func(ChatUpdate, error) bool
}

func (c *chatting) run(ctx context.Context, text string, options []SendOption) (Result, error) {
	m, err := c.rt.newMessage(text, options)
	if err = errors.Join(err, operator.CheckSessionID(c.session)); err != nil {
		return Result{}, err
	}
	if live := Live(m.Live); live < LiveUnlessChecked || live > LiveNever {
		return Result{}, eventlog.Invalid(fmt.Errorf("LiveText wants LiveUnlessChecked, LiveAlways or LiveNever, not %d", live))
	}
	log, pool := c.rt.recorder.Log, c.rt.pool
	before, err := commit.LoadOrNew(ctx, log, c.session)
	if err != nil {
		return Result{}, err
	}
	from, await, err := pool.Ask(ctx, c.session, m)
	if err != nil {
		return Result{}, err
	}
	if c.teller, err = chat.NewAnswerTeller(ctx, log, before, func(*fold.State) uint64 { return from }, chat.Live(m.Live)); err != nil {
		c.teller = nil
		return Result{}, err
	}
	for {
		failure, err := c.followUntil(ctx, func(ctx context.Context) error {
			_, err := await(ctx)
			return err
		})
		if err != nil {
			return Result{}, err
		}
		// The result is taken from the state that was told, so that it agrees with the updates.
		if result, done, err := pool.Answer(ctx, c.teller.State, from); err != nil || done {
			return Result(result), err
		}
		if failure != nil {
			return Result{}, failure
		}
		await = pool.Again(c.session, from) // it was at rest, and has moved on while the caller was busy
	}
}

// followUntil tells the session until await returns, and then tells what else the log has. failure is await's error.
func (c *chatting) followUntil(ctx context.Context, await func(context.Context) error) (failure, err error) {
	waiting, stop := context.WithCancel(ctx)
	awaited := make(chan error, 1)
	go func() {
		defer stop()
		awaited <- await(waiting)
	}()
	defer stop() // also if the caller's loop panics
	if err = c.follow(waiting); err != nil {
		return nil, err
	}
	failure = <-awaited // after an answer it returns at once, and the session is then free for another runtime
	if c.teller.Answered() {
		return nil, nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return failure, c.catchUp(ctx)
}

// catchUp tells what the log has. If that leaves the session at rest it looks again, since the caller may have approved
// a call on being told of it.
func (c *chatting) catchUp(ctx context.Context) error {
	for s := c.teller.State; ; {
		before := s.Head()
		for e, err := range eventlog.Events(c.rt.recorder.Log.Read(ctx, c.session, before.Seq)) {
			if err == nil {
				err = c.take(e)
			}
			if err != nil || c.teller.Answered() {
				return err
			}
		}
		if s.Head() == before || s.NeedsDriver() {
			return nil
		}
	}
}

// follow tells the session's updates until the message is answered or ctx ends.
func (c *chatting) follow(ctx context.Context) error {
	c.teller.Resubscribed()
	for update, err := range c.rt.Subscribe(ctx, c.session, c.teller.State.Head().Seq) {
		switch {
		case err != nil:
		case update.Event.Body != nil:
			err = c.take(update.Event)
		case !update.Delta.Reasoning:
			err = c.tell(c.teller.Delta(update.Delta.Text))
		}
		if err != nil || c.teller.Answered() {
			return err
		}
	}
	return nil
}

func (c *chatting) take(e eventlog.Event) error {
	updates, err := c.teller.Event(e)
	if err != nil {
		return err
	}
	return c.tell(updates)
}

func (c *chatting) tell(updates []chat.Update) error {
	for _, u := range updates {
		update := ChatUpdate{Kind: ChatKind(u.Kind), Reply: u.Text, Call: ChatCall(u.Call)}
		if u.Kind == chat.Text {
			update.Text, update.Reply = u.Text, ""
		}
		if !c.yield(update, nil) {
			return errCallerStopped
		}
	}
	return nil
}
