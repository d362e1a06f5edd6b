package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// In a turn, a scripted model reads the whole history and returns text and a call, and a tool returns more text.
// No two turns have the same text. After its turns, each session has one more model call, which answers.
const (
	replySize, argsSize, resultSize = 300, len(`{"path":"f000000.go"}`), 2048

	toolName, prompt, answer = "read_file", "go", "done"
)

// shape is how many sessions run side by side, and for how many turns each.
type shape struct {
	Sessions int `json:"sessions"`
	Turns    int `json:"turns"`
}

var (
	oneSession   = shape{Sessions: 1, Turns: 200}
	longSession  = shape{Sessions: 1, Turns: 2000}
	manySessions = shape{Sessions: 64, Turns: 50}
)

func (s shape) allTurns() int    { return s.Sessions * s.Turns }
func (s shape) textSize() int    { return s.allTurns() * (replySize + resultSize) }
func (s shape) payloadSize() int { return s.allTurns() * (replySize + argsSize + resultSize) }

// workload is the model and the tool of one run, which every engine calls.
type workload struct {
	shape
	text                  string
	modelCalls, toolCalls atomic.Int64
}

// reply has no call if it is the answer.
type reply struct {
	Text   string `json:"text"`
	CallID string `json:"call_id,omitempty"`
	Tool   string `json:"tool,omitempty"`
	Args   string `json:"args,omitempty"`
}

type toolArgs struct {
	Path string `json:"path"`
}

// model counts turns from 1. shown is how many messages of the history the caller has found not to be empty.
func (w *workload) model(session, turn, shown int) (reply, error) {
	w.modelCalls.Add(1)
	if want := 2*turn - 1; shown != want {
		return reply{}, fmt.Errorf("in turn %d the model was shown %d messages, not %d", turn, shown, want)
	}
	if turn > w.Turns {
		return reply{Text: answer}, nil
	}
	slot := w.slot(session, turn)
	return reply{Text: w.textOf(slot)[:replySize], CallID: fmt.Sprintf("call_%06d", slot), Tool: toolName, Args: fmt.Sprintf(`{"path":"f%06d.go"}`, slot)}, nil
}

func (w *workload) tool(args toolArgs) (string, error) {
	w.toolCalls.Add(1)
	slot, err := strconv.Atoi(strings.Trim(args.Path, "f.go"))
	if err != nil {
		return "", err
	}
	return w.textOf(slot)[replySize:], nil
}

func (w *workload) slot(session, turn int) int { return session*w.Turns + turn - 1 }

func (w *workload) textOf(slot int) string {
	return w.text[slot*(replySize+resultSize):][:replySize+resultSize]
}

// engine is set up on an empty store, for one workload.
type engine interface {
	// converse runs a session to its end, and returns its answer.
	converse(ctx context.Context, session int) (string, error)
	// storedResults reads back what the tool returned in a session.
	storedResults(ctx context.Context, session int) ([]string, error)
	Close() error
}

// rate is turns per second, from the start of the sessions to the last answer.
func (w *workload) rate(ctx context.Context, e engine) (float64, error) {
	runtime.GC() // or this run would pay for the garbage of the last
	sessions, running := errgroup.WithContext(ctx)
	start := time.Now()
	for session := range w.Sessions {
		sessions.Go(func() error {
			got, err := e.converse(running, session)
			if err == nil && got != answer {
				err = fmt.Errorf("session %d answered %q", session, got)
			}
			return err
		})
	}
	if err := sessions.Wait(); err != nil {
		return 0, err
	}
	rate := float64(w.allTurns()) / time.Since(start).Seconds()
	return rate, errors.Join(w.checkCalls(), w.checkStored(ctx, e))
}

// checkCalls finds any call that was left out or repeated.
func (w *workload) checkCalls() error {
	if models, tools := int(w.modelCalls.Load()), int(w.toolCalls.Load()); models != w.allTurns()+w.Sessions || tools != w.allTurns() {
		return fmt.Errorf("%d sessions of %d turns made %d model calls and %d tool calls", w.Sessions, w.Turns, models, tools)
	}
	return nil
}

// checkStored finds any result that is not in the store.
func (w *workload) checkStored(ctx context.Context, e engine) error {
	for session := range w.Sessions {
		results, err := e.storedResults(ctx, session)
		if err == nil {
			err = w.checkResults(session, results)
		}
		if err != nil {
			return fmt.Errorf("read back session %d: %w", session, err)
		}
	}
	return nil
}

func (w *workload) checkResults(session int, results []string) error {
	if len(results) != w.Turns {
		return fmt.Errorf("it has %d results, not %d", len(results), w.Turns)
	}
	for i, result := range results {
		if result != w.textOf(w.slot(session, i+1))[replySize:] {
			return errors.New("a result is not what the tool returned")
		}
	}
	return nil
}
