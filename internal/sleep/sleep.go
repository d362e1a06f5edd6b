// Package sleep has a wait that a context can end.
package sleep

import (
	"context"
	"time"
)

// For waits until d has passed. If the context ends first, it returns the cause of that.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
