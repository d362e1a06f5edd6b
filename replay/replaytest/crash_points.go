package replaytest

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/crashpoint"
	"github.com/agentlog/agentlog/runtime"
)

// maxPasses bounds the crashes at a point that one call passes again and again, as in a loop.
const maxPasses = 10

// point is one passing of a [runtime.CrashPoint]. Call ids are the same in every run, so a point is too, in whatever
// order concurrent calls run.
type point struct {
	call, tool, name string
	pass             int // of this name in this call, from 1
}

// points lists the points that the tools of one process pass, and kills the process at one of them.
type points struct {
	fatal point // zero if there is none
	died  atomic.Bool

	mu     sync.Mutex
	passed []point
}

// watch is a [runtimeext.Settings.EditAgent].
func (p *points) watch(agent any, _ bool) {
	tools := agent.(*runtime.Agent).Tools
	for i, tool := range tools {
		tools[i] = tool.Around(p.around)
	}
}

func (p *points) around(ctx context.Context, call runtime.Call, run func(context.Context) (eventlog.Content, error)) (eventlog.Content, error) {
	passes := map[string]int{}
	ctx, stop := crashpoint.Watch(ctx, func(name string) bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		passes[name]++
		here := point{call.ID, call.Tool, name, passes[name]}
		if here.pass <= maxPasses && !slices.Contains(p.passed, here) {
			p.passed = append(p.passed, here)
		}
		if here == p.fatal {
			p.died.Store(true)
		}
		return p.died.Load()
	})
	defer stop()
	return run(ctx)
}

func (p *points) list() []point {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.passed)
}
