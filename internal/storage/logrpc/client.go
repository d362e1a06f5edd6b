package logrpc

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/socket"
)

// Client is the [Service] of the process that has the log open.
type Client struct {
	at   storage.Location
	conn *socket.Client
}

var errOlderRelease = errors.New("it runs an older release of agentlog")

// NewClient takes over a connection from [Dial]. It closes the connection if the protocol versions differ.
func NewClient(at storage.Location, conn *socket.Client) (*Client, error) {
	switch holder := conn.Holder; {
	case holder.Protocol > protocolVersion:
		conn.Close()
		return nil, fmt.Errorf("%s: %v has this log open, and talking to it %w", at.Name, holder, storage.ErrTooNew)
	case holder.Protocol < protocolVersion:
		conn.Close()
		return nil, Unreachable(at, holder, errOlderRelease)
	}
	return &Client{at, conn}, nil
}

// Close closes the connections.
func (cl *Client) Close() error {
	cl.conn.Close()
	return nil
}

// call sends a request and passes each part of the reply to read, which may be nil. It returns ErrClosed only if the
// request is safe to repeat.
func (cl *Client) call(ctx context.Context, req request, read func(*cursor) error) error {
	message := req.bytes()
	if len(message) > socket.MaxMessage {
		return fmt.Errorf("%s: a request of %d MiB is %w to send to %v", cl.at.Name, len(message)>>20, storage.ErrTooLarge, cl.conn.Holder)
	}
	err := cl.conn.Call(ctx, message, func(part []byte) error {
		c := newCursor(part)
		if err := c.failure(); err != nil || read == nil {
			return err
		}
		return read(c)
	})
	lost, silent := errors.Is(err, socket.ErrLost), errors.Is(err, socket.ErrSilent)
	if silent {
		err = Unreachable(cl.at, cl.conn.Holder, err)
	}
	switch {
	case lost && (req.op == opAppend || req.op == opAppendLeased):
		return fmt.Errorf("the append to session %s may or may not have been stored: %w", req.session, err)
	case !silent && (lost || errors.Is(err, socket.ErrNotTaken)):
		return storage.ErrClosed
	}
	return err
}

// Head implements [Service].
func (cl *Client) Head(ctx context.Context, session string) (head storage.Head, err error) {
	err = cl.call(ctx, request{op: opHead, session: session}, func(c *cursor) error {
		head = c.head()
		return c.Err
	})
	return head, err
}

// Heads implements [Service].
func (cl *Client) Heads(ctx context.Context) (streams []storage.Stream, err error) {
	err = cl.call(ctx, request{op: opHeads}, func(c *cursor) error {
		for len(c.Data) > 0 && c.Err == nil {
			streams = append(streams, c.stream())
		}
		return c.Err
	})
	return streams, err
}

// Append implements [Service].
func (cl *Client) Append(ctx context.Context, session string, after storage.Head, records []storage.Record) error {
	return cl.call(ctx, request{op: opAppend, session: session, after: after, records: records}, nil)
}

// AppendLeased implements [Service].
func (cl *Client) AppendLeased(ctx context.Context, session string, after storage.Head, records []storage.Record) error {
	err := cl.call(ctx, request{op: opAppendLeased, session: session, after: after, records: records}, nil)
	if errors.Is(err, storage.ErrTooNew) {
		return Unreachable(cl.at, cl.conn.Holder, errOlderRelease)
	}
	return err
}

// NoteAppend implements [Service].
func (cl *Client) NoteAppend(ctx context.Context, stored storage.Stream) error {
	return cl.call(ctx, request{op: opNoteAppend, session: stored.Session, after: stored.Head}, nil)
}

// CheckPlace implements [Service].
func (cl *Client) CheckPlace(ctx context.Context) error {
	return cl.call(ctx, request{op: opCheckPlace}, nil)
}

var errStopReading = errors.New("the reader has had enough")

// ReadPages implements [Service].
func (cl *Client) ReadPages(ctx context.Context, session string, after uint64, each func(storage.RecordPage) bool) error {
	err := cl.call(ctx, request{op: opRead, session: session, from: after}, func(c *cursor) error {
		if len(c.Data) == 0 {
			return nil
		}
		page := c.page()
		if err := errors.Join(c.Err, storage.CheckChain(session, page.From, page.Records...)); err != nil {
			return fmt.Errorf("session %s, as %v sent it: %w", session, cl.conn.Holder, err)
		}
		if !each(page) {
			return errStopReading
		}
		return nil
	})
	if errors.Is(err, errStopReading) {
		return nil
	}
	return err
}

// ListPage implements [Service].
func (cl *Client) ListPage(ctx context.Context, from uint64) (page []storage.ListedStream, next uint64, err error) {
	err = cl.call(ctx, request{op: opList, from: from}, func(c *cursor) error {
		page, next = c.entries()
		return c.Err
	})
	return page, next, err
}

// Subscribe implements [Service].
func (cl *Client) Subscribe(ctx context.Context, session string, ready func() error, moved func(storage.Stream) error) error {
	return cl.call(ctx, request{op: opChanges, session: session}, func(c *cursor) error {
		if len(c.Data) == 0 {
			return ready()
		}
		stream := c.stream()
		if c.Err != nil {
			return c.Err
		}
		return moved(stream)
	})
}

// CacheGet implements [Service].
func (cl *Client) CacheGet(ctx context.Context, name, session string) (value []byte, err error) {
	err = cl.call(ctx, request{op: opCacheGet, name: name, session: session}, func(c *cursor) error {
		if len(c.Data) > 0 {
			value = c.Data
		}
		return nil
	})
	return value, err
}

// CachePut implements [Service].
func (cl *Client) CachePut(ctx context.Context, name, session string, value []byte) error {
	return cl.call(ctx, request{op: opCachePut, name: name, session: session, value: value}, nil)
}

// Check implements [Service].
func (cl *Client) Check(ctx context.Context) error {
	return cl.call(ctx, request{op: opCheck}, nil)
}

// CheckMeta implements [Service].
func (cl *Client) CheckMeta(ctx context.Context) error {
	return cl.call(ctx, request{op: opWarning}, nil)
}
