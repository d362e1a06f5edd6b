package socket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json"
)

// The ways in which a call fails. After any but ErrNotTaken, the server may have acted on the request.
var (
	ErrNotTaken = errors.New("the request was not taken")
	ErrLost     = errors.New("the connection was lost")
	ErrSilent   = errors.New("no answer")
)

// maxCalls is how many of a client's calls may wait for the start of their replies.
const maxCalls = 32

// Client calls one server. It is safe for concurrent use.
type Client struct {
	// Holder is the process that serves.
	Holder Holder

	address Address
	slots   chan struct{}

	mu     sync.Mutex
	idle   []*conn
	closed bool
}

// Dial connects to the server at an address. Even with an error, it returns what it learnt of the holder.
func Dial(ctx context.Context, address Address) (*Client, Holder, error) {
	c, holder, err := handshake(ctx, address)
	if err != nil {
		return nil, holder, err
	}
	return &Client{Holder: holder, address: address, slots: make(chan struct{}, maxCalls), idle: []*conn{c}}, holder, nil
}

func handshake(ctx context.Context, address Address) (c *conn, holder Holder, err error) {
	c, pid, err := address.connect(ctx)
	if err != nil {
		return nil, holder, err
	}
	stop := context.AfterFunc(ctx, c.interrupt)
	kind, hello, err := c.receive()
	switch {
	case !stop():
		err = ctx.Err()
	case errors.Is(err, ErrSilent):
	case err != nil:
		err = fmt.Errorf("it hung up, as it does past %d connections", maxConns)
	case kind != kindHello || json.Unmarshal(hello, &holder) != nil:
		err = errors.New("its greeting is malformed")
	}
	holder.PID = cmp.Or(pid, holder.PID) // the kernel's id is the one that is valid on this side of a container
	if err != nil {
		c.close()
		return nil, holder, err
	}
	return c, holder, nil
}

// Close lets the calls that are under way finish.
func (cl *Client) Close() {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	for _, c := range cl.idle {
		c.close()
	}
	cl.idle, cl.closed = nil, true
}

// Call sends a request and passes the parts of the reply to each, until that returns an error.
// each may take its time, and may make calls of its own.
func (cl *Client) Call(ctx context.Context, request []byte, each func(part []byte) error) error {
	select {
	case cl.slots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	freeSlot := sync.OnceFunc(func() { <-cl.slots })
	defer freeSlot()
	c, err := cl.take(ctx)
	if err != nil {
		return callError(ctx, ErrNotTaken, err)
	}
	stop := context.AfterFunc(ctx, c.interrupt)
	last, err := exchange(ctx, c, request, func(part []byte) error {
		freeSlot()
		return each(part)
	})
	cl.release(c, stop() && err == nil)
	freeSlot()
	if err != nil {
		return err
	}
	return each(last)
}

func exchange(ctx context.Context, c *conn, request []byte, each func([]byte) error) (last []byte, err error) {
	if err := c.send(kindRequest, request); err != nil {
		return nil, callError(ctx, ErrNotTaken, err) // a server acts only on a whole frame
	}
	for {
		switch kind, payload, err := c.receive(); {
		case err != nil:
			return nil, callError(ctx, ErrLost, err)
		case kind == kindLast:
			return payload, nil
		case kind == kindGoodbye:
			return nil, ErrNotTaken
		case kind != kindPart:
			return nil, fmt.Errorf("%w: a frame is malformed", ErrLost)
		default:
			if err := each(payload); err != nil {
				return nil, err
			}
		}
	}
}

func callError(ctx context.Context, outcome, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", outcome, cause)
}

func (cl *Client) take(ctx context.Context) (c *conn, err error) {
	cl.mu.Lock()
	closed := cl.closed
	if n := len(cl.idle); n > 0 {
		c, cl.idle = cl.idle[n-1], cl.idle[:n-1]
	}
	cl.mu.Unlock()
	switch {
	case closed:
		return nil, errors.New("the client is closed")
	case c != nil:
		return c, nil
	}
	c, holder, err := handshake(ctx, cl.address)
	if err == nil && (holder.PID != cl.Holder.PID || !holder.Since.Equal(cl.Holder.Since)) {
		c.close()
		return nil, errors.New("the file has a new holder")
	}
	return c, err
}

func (cl *Client) release(c *conn, reusable bool) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if reusable && !cl.closed && len(cl.idle) < maxCalls {
		cl.idle = append(cl.idle, c)
	} else {
		c.close()
	}
}
