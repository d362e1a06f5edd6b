package runtime_test

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

const goodHandoff = `{"progress": "Read some pages.", "open_tasks": ["Read on."], "constraints": [], "lessons": ["Skip the index."]}`

// filler is about so many tokens, and differs by its seed.
func filler(seed, tokens int) string {
	return fmt.Sprint("page ", seed, strings.Repeat(" lorem", tokens*100/119))
}

// worker is a scripted model for a long task, which keeps what it is asked.
type worker struct {
	// turn gives the reply of a turn, and auxCall the answer to anything else.
	turn     func(n int) runtime.Reply
	auxCall  func(runtime.Request) (runtime.Reply, error)
	requests []runtime.Request
}

// working has the model call page with another number for so many turns, and then answer. Page n has size(n) tokens.
func (r *rig) working(turns int, size func(n int) int) *worker {
	r.add(runtime.Func("page", "", func(_ context.Context, _ runtime.Call, args anyArgs) (string, error) {
		return filler(args.N, size(args.N)), nil
	}, runtime.Read))
	w := &worker{
		turn: func(n int) runtime.Reply {
			if n > turns {
				return say("done")
			}
			return call("page", fmt.Sprintf(`{"n":%d}`, n))
		},
		auxCall: func(request runtime.Request) (runtime.Reply, error) {
			return say(map[eventlog.Purpose]string{
				eventlog.PurposeSummary: "Some pages were read.", eventlog.PurposeHandoff: goodHandoff, eventlog.PurposeReview: `{"on_track": true}`,
			}[request.Purpose]), nil
		},
	}
	r.agent.Model = runtimetest.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		w.requests = append(w.requests, request)
		if request.Purpose != "" {
			return w.auxCall(request)
		}
		return w.turn(request.Turn), nil
	})
	r.Cleanup(func() {
		if result := replay.Backtest("s", eventlog.Events(r.log.Read(context.Background(), "s", 0)), replay.Edited()); result.Verdict == replay.Changed {
			r.Errorf("its own policy would change it: %+v", result.Findings)
		}
	})
	return w
}

func each(tokens int) func(int) int { return func(int) int { return tokens } }

// except gives some turns other replies.
func (w *worker) except(replies map[int]runtime.Reply) {
	usual := w.turn
	w.turn = func(n int) runtime.Reply {
		if reply, ok := replies[n]; ok {
			return reply
		}
		return usual(n)
	}
}

// shown is all the text of the last request of a turn.
func (w *worker) shown(turn int) string {
	for _, request := range slices.Backward(w.requests) {
		if request.Turn == turn && request.Purpose == "" {
			return textOf(request)
		}
	}
	return ""
}

func (w *worker) auxCalls() (auxCalls []runtime.Request) {
	return slices.DeleteFunc(slices.Clone(w.requests), func(r runtime.Request) bool { return r.Purpose == "" })
}

func textOf(request runtime.Request) string {
	var texts []string
	for _, m := range request.Messages {
		for _, b := range m.Content {
			switch {
			case b.Call != nil:
				texts = append(texts, b.Call.Tool+" "+b.Call.Args)
			case b.Result != nil:
				texts = append(texts, b.Result.Content.Text())
			default:
				texts = append(texts, b.Text)
			}
		}
	}
	return strings.Join(texts, "\n")
}

// holds expects a text to have each of the parts, and none of those that begin with "!".
func (r *rig) holds(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if part, absent := strings.CutPrefix(part, "!"); strings.Contains(text, part) == absent {
			r.Errorf("having %q is %t of:\n%s", part, absent, tokencount.Excerpt(text, 600))
		}
	}
}

func (r *rig) expectWithin(room int) {
	r.Helper()
	for _, asked := range recorded[*eventlog.ModelAsked](r) {
		if asked.Estimate > room {
			r.Fatalf("request %d has about %d tokens", asked.Request, asked.Estimate)
		}
	}
}

func (r *rig) methods() (methods []string) {
	for _, c := range recorded[*eventlog.Compacted](r) {
		methods = append(methods, string(c.Method))
	}
	return slices.Compact(methods)
}

// corrections is each ruling of a drift control's, with the turns that had been taken.
func (r *rig) corrections() (made []string) {
	turns := 0
	for _, body := range recorded[eventlog.Body](r) {
		switch b := body.(type) {
		case *eventlog.ReplyCommitted:
			turns++
		case *eventlog.Ruled:
			if control, drifts := strings.CutPrefix(b.Control, "drift."); drifts {
				made = append(made, fmt.Sprint(turns, " ", control, " ", b.Verdict))
			}
		}
	}
	return made
}

func described(findings []replay.Finding) (texts []string) {
	for _, f := range findings {
		texts = append(texts, fmt.Sprintf("%d %s %s>%s %s", f.Turn, f.Control, f.Was, f.Now, f.Evidence))
	}
	return texts
}
