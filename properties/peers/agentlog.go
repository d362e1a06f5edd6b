package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// ours is agentlog, on any log.
type ours struct {
	log   eventlog.Log
	rt    *runtime.Runtime
	close func() error
}

func agentFor(w *workload) runtime.Agent {
	model := func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		session, err := strconv.Atoi(request.Session)
		if err != nil {
			return runtime.Reply{}, err
		}
		shown := 0
		for _, m := range request.Messages {
			if len(m.Content) > 0 {
				shown++
			}
		}
		r, err := w.model(session, request.Turn, shown)
		content := eventlog.Text(r.Text)
		if r.Tool != "" {
			content = append(content, eventlog.Block{Call: &eventlog.ToolCall{ProviderID: r.CallID, Tool: r.Tool, Args: r.Args}})
		}
		return runtime.Reply{Content: content}, err
	}
	// A tool that is not declared a read is a write, the kind that needs the most care.
	write := runtime.Func(toolName, "", func(_ context.Context, _ runtime.Call, args toolArgs) (string, error) { return w.tool(args) })
	return runtime.Agent{Name: "bench", Model: script.ModelFunc(model), Policy: policy.MustParse("default: allow"), Tools: []runtime.Tool{write}}
}

func (o ours) converse(ctx context.Context, session int) (string, error) {
	result, err := o.rt.Send(ctx, strconv.Itoa(session), prompt)
	if err == nil && result.StopReason != eventlog.StopFinalAnswer {
		err = fmt.Errorf("session %d is %s: %s %s", session, result.Status, result.StopReason, result.Detail)
	}
	return result.Text, err
}

func (o ours) storedResults(ctx context.Context, session int) (results []string, err error) {
	for e, err := range eventlog.Events(o.log.Read(ctx, strconv.Itoa(session), 0)) {
		if err != nil {
			return nil, err
		}
		if returned, ok := e.Body.(*eventlog.ToolReturned); ok {
			for _, block := range returned.Content {
				results = append(results, block.Text)
			}
		}
	}
	return results, nil
}

// replay reads the session, checks its chain, and decides every step again.
func (o ours) replay(ctx context.Context, session int) (time.Duration, error) {
	id, start := strconv.Itoa(session), time.Now()
	if result := replay.Exact(id, eventlog.Events(o.log.Read(ctx, id, 0))); result.Verdict != replay.Unchanged {
		return 0, fmt.Errorf("the replay is %s", result.Verdict)
	}
	return time.Since(start), nil
}

func (o ours) Close() error { return o.close() }
