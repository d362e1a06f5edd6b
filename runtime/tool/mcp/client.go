// Package mcp gives an agent the tools of a Model Context Protocol server, over stdio or streamable HTTP.
//
// What a server says of its tools is only a hint, so none declares an effect: each is a write unless the policy's
// effects say otherwise. A call that may have reached the server is never sent again from here. If its answer
// is lost, the error wraps [runtime.ErrInDoubt], and the runtime settles it.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

const (
	defaultTimeout = 5 * time.Minute
	// timeoutMargin lets a call time out here first, where it is known whether it was sent.
	timeoutMargin = 10 * time.Second
	// connectTimeout leaves time for a launcher such as npx to download the server.
	connectTimeout = 2 * time.Minute
	pingTimeout    = 10 * time.Second

	// A command that keeps dying is started again maxRestarts times, and from then on once in each restartEvery.
	maxRestarts  = 5
	restartEvery = time.Minute
)

var errClosed = errors.New("the client is closed")

// Client is a connection to one server. It is safe for concurrent use, by any number of sessions.
type Client struct {
	server   Server
	version  string // of the protocol, to ask for
	tools    []runtime.Tool
	restarts *rate.Limiter

	life     context.Context // ends on Close
	end      context.CancelFunc
	retiring sync.WaitGroup

	turn chan struct{} // a lock on link that, unlike a mutex, a context can give up waiting for
	link *link         // nil while there is no connection
}

// Connect starts or reaches a server, and lists its tools. ctx bounds only that.
// The caller closes the client, after the runtime that uses its tools.
func Connect(ctx context.Context, server Server) (*Client, error) {
	if err := server.check(); err != nil {
		return nil, eventlog.Invalid(fmt.Errorf("%s: %w", server.label(), err))
	}
	server = server.clone()
	server.Timeout = cmp.Or(server.Timeout, defaultTimeout)
	c := &Client{server: server, turn: make(chan struct{}, 1), restarts: rate.NewLimiter(rate.Every(restartEvery), maxRestarts)}
	listed, err := c.dial(ctx)
	if err != nil {
		return nil, server.mask(fmt.Errorf("%s: %w", server.label(), err))
	}
	c.life, c.end = context.WithCancel(context.Background())
	c.tools = c.define(listed)
	return c, nil
}

// dial makes the link. A server that has once failed the newest handshake gets the older one from then on.
func (c *Client) dial(ctx context.Context) (listed []listedTool, err error) {
	c.link, listed, err = dial(ctx, c.server, c.version)
	if errors.Is(err, errNoDiscovery) {
		if c.link, listed, err = dial(ctx, c.server, beforeDiscovery); err == nil {
			c.version = beforeDiscovery
		}
	}
	return listed, err
}

// Tools returns the tools that the server had when it was connected, in the order of their names there.
// An agent that has any of them gets the server's instructions in its prompt. A tool that cannot be called is left out,
// with a warning to the default logger of package slog.
func (c *Client) Tools() []runtime.Tool { return slices.Clone(c.tools) }

// Close ends the connection, and a command with all that it started. Calls in flight are left in doubt.
func (c *Client) Close() error {
	c.end()
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.retire()
	c.retiring.Wait()
	return nil
}

// connected returns a working link other than stale, which may be nil. It adds the caller to the link's calls in
// flight.
func (c *Client) connected(ctx context.Context, stale *link) (*link, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
	}
	if c.life.Err() != nil {
		return nil, errClosed
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if c.link != nil && c.link != stale && !c.link.broken() {
		c.link.calls.Add(1)
		return c.link, nil
	}
	c.retire()
	if c.server.URL == "" {
		c.retiring.Wait() // the old process may hold a lock or a port
		if !c.restarts.Allow() {
			return nil, errors.New("the server keeps dying, and is not started again for up to a minute")
		}
	}
	if _, err := c.dial(ctx); err != nil {
		return nil, err
	}
	c.link.calls.Add(1)
	return c.link, nil
}

// retire closes the link in the background, since closing one to a server that is gone can take seconds.
func (c *Client) retire() {
	if link := c.link; link != nil {
		c.retiring.Go(func() {
			if link.tap.overHTTP { // each call has its own response, which may yet come
				link.calls.Wait()
			}
			link.close()
		})
	}
	c.link = nil
}
