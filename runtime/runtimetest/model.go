// Package runtimetest has scripted models, for testing agents without a model API.
// Each is named "scripted", so that no session it recorded passes for a real model's.
package runtimetest

import (
	"context"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

// ModelFunc is a scripted model that is a function of the request.
type ModelFunc func(ctx context.Context, request runtime.Request) (runtime.Reply, error)

// Name implements [runtime.Model].
func (ModelFunc) Name() string { return "scripted" }

// Reply implements [runtime.Model]. It streams each text of the reply as one delta.
func (f ModelFunc) Reply(ctx context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	reply, err := f(ctx, request)
	for _, block := range reply.Content {
		if block.Text != "" {
			emit(runtime.Delta{Text: block.Text})
		}
	}
	return reply, err
}

// Script is a model that gives its nth reply in turn n of any session. It fails past its last reply, and if it is asked
// for anything but a turn, such as a summary. It keeps no state, so it picks up where it was after a restart.
func Script(replies ...runtime.Reply) ModelFunc {
	return func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		if request.Purpose != "" {
			return runtime.Reply{}, fmt.Errorf("the script has no %s", request.Purpose)
		}
		if request.Turn > len(replies) {
			return runtime.Reply{}, fmt.Errorf("the script has no reply for turn %d", request.Turn)
		}
		return replies[request.Turn-1], nil
	}
}

// Say is a reply of text alone, which is a final answer.
func Say(text string) runtime.Reply { return runtime.Reply{Content: eventlog.Text(text)} }

// Call is a reply that calls one tool. args is JSON text.
func Call(tool, args string) runtime.Reply {
	return runtime.Reply{Content: eventlog.Content{{Call: &eventlog.ToolCall{Tool: tool, Args: args}}}}
}

// Together joins the content of replies into one, such as text followed by several calls.
func Together(replies ...runtime.Reply) (joined runtime.Reply) {
	for _, reply := range replies {
		joined.Content = append(joined.Content, reply.Content...)
	}
	return joined
}

// Using returns the reply with its token usage set.
func Using(input, output int64, reply runtime.Reply) runtime.Reply {
	reply.Usage = &eventlog.Usage{Input: input, Output: output}
	return reply
}
