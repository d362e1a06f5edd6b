package mcp

import (
	"context"
	"testing"
	"time"
)

// Call lets tests see a tool's error itself, and choose its context. A runtime allows neither.
func (c *Client) Call(ctx context.Context, tool, args string) (string, error) {
	content, err := c.call(ctx, listedTool{Name: tool}, []byte(args))
	return content.Text(), err
}

// CallAsTask is Call for a tool that must be run as a task.
func (c *Client) CallAsTask(ctx context.Context, tool, args string) (string, error) {
	listed := listedTool{Name: tool}
	listed.Execution.TaskSupport = "required"
	content, err := c.call(ctx, listed, []byte(args))
	return content.Text(), err
}

// SetDiscoveryTimeout is for a test that does not run in parallel.
func SetDiscoveryTimeout(t *testing.T, d time.Duration) {
	usual := discoveryTimeout
	t.Cleanup(func() { discoveryTimeout = usual })
	discoveryTimeout = d
}
