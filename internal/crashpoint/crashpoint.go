// Package crashpoint connects the points that a tool marks with runtime.CrashPoint to the test that crashes it there.
package crashpoint

import (
	"context"
	"runtime"
)

type contextKey struct{}

// Pass marks a point. It does nothing unless the context comes from [Watch].
func Pass(ctx context.Context, name string) {
	if pass, watched := ctx.Value(contextKey{}).(func(string)); watched {
		pass(name)
	}
}

// Watch returns a context for one call of a tool, in which dies is asked at each point. If it returns true, the context
// ends and the goroutine exits, which no recover can prevent. Deferred functions still run, so the locks of a test's fake
// services are released. The caller must see to it that nothing more is stored, and calls stop when the tool is done.
func Watch(ctx context.Context, dies func(name string) bool) (watched context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	return context.WithValue(ctx, contextKey{}, func(name string) {
		if dies(name) {
			cancel()
			runtime.Goexit()
		}
	}), cancel
}
