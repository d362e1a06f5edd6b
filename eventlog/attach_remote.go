package eventlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog/internal/socket"
)

// remoteRoute reaches a log through the process that has it open.
type remoteRoute struct {
	place
	client *socket.Client
}

func newRemoteRoute(at place, client *socket.Client) (route, error) {
	switch holder := client.Holder; {
	case holder.Protocol > wireVersion:
		client.Close()
		return nil, fmt.Errorf("%s: %v has this log open, and talking to it %w", at.path, holder, ErrTooNew)
	case holder.Protocol < wireVersion:
		client.Close()
		return nil, at.unreachable(holder, errors.New("it runs an older release of agentlog"))
	}
	return remoteRoute{at, client}, nil
}

func (r remoteRoute) Close() error {
	r.client.Close()
	return nil
}

// call passes each part of the reply to read, if there is one. It returns [ErrClosed] only if it is safe to repeat.
func (r remoteRoute) call(ctx context.Context, req wireRequest, read func(*cursor) error) error {
	request := req.bytes()
	if len(request) > socket.MaxMessage {
		return fmt.Errorf("%s: a request of %d MiB is %w to send to %v", r.path, len(request)>>20, ErrTooLarge, r.client.Holder)
	}
	err := r.client.Call(ctx, request, func(part []byte) error {
		c := cursorOn(part)
		if err := c.failure(); err != nil || read == nil {
			return err
		}
		return read(c)
	})
	lost, silent := errors.Is(err, socket.ErrLost), errors.Is(err, socket.ErrSilent)
	if silent {
		err = r.unreachable(r.client.Holder, err)
	}
	switch {
	case lost && req.op == opAppend:
		return fmt.Errorf("the append to session %s may or may not have been stored: %w", req.session, err)
	case !silent && (lost || errors.Is(err, socket.ErrNotTaken)):
		return ErrClosed
	}
	return err
}

func (r remoteRoute) Head(ctx context.Context, session string) (head Head, err error) {
	err = r.call(ctx, wireRequest{op: opHead, session: session}, func(c *cursor) error {
		head = c.head()
		return c.Err
	})
	return head, err
}

func (r remoteRoute) Heads(ctx context.Context) (streams []Stream, err error) {
	err = r.call(ctx, wireRequest{op: opHeads}, func(c *cursor) error {
		for len(c.Data) > 0 && c.Err == nil {
			streams = append(streams, c.stream())
		}
		return c.Err
	})
	return streams, err
}

func (r remoteRoute) Append(ctx context.Context, session string, after Head, records []Record) error {
	return r.call(ctx, wireRequest{op: opAppend, session: session, after: after, records: records}, nil)
}

var errEnough = errors.New("the reader has had enough")

func (r remoteRoute) readPages(ctx context.Context, session string, after uint64, each func(recordPage) bool) error {
	err := r.call(ctx, wireRequest{op: opRead, session: session, from: after}, func(c *cursor) error {
		if len(c.Data) == 0 {
			return nil
		}
		page := c.recordPage()
		if err := errors.Join(c.Err, CheckChain(session, page.from, page.records...)); err != nil {
			return fmt.Errorf("session %s, as %v sent it: %w", session, r.client.Holder, err)
		}
		if !each(page) {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (r remoteRoute) listPage(ctx context.Context, from uint64) (page []entry, next uint64, err error) {
	err = r.call(ctx, wireRequest{op: opList, from: from}, func(c *cursor) error {
		page, next = c.entries()
		return c.Err
	})
	return page, next, err
}

func (r remoteRoute) subscribe(ctx context.Context, session string, ready func() error, moved func(Stream) error) error {
	return r.call(ctx, wireRequest{op: opChanges, session: session}, func(c *cursor) error {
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

func (r remoteRoute) cacheGet(ctx context.Context, name, session string) (value []byte, err error) {
	err = r.call(ctx, wireRequest{op: opCacheGet, name: name, session: session}, func(c *cursor) error {
		if len(c.Data) > 0 {
			value = c.Data
		}
		return nil
	})
	return value, err
}

func (r remoteRoute) cachePut(ctx context.Context, name, session string, value []byte) error {
	return r.call(ctx, wireRequest{op: opCachePut, name: name, session: session, value: value}, nil)
}

func (r remoteRoute) Check(ctx context.Context) error {
	return r.call(ctx, wireRequest{op: opCheck}, nil)
}

func (r remoteRoute) warning(ctx context.Context) error {
	return r.call(ctx, wireRequest{op: opWarning}, nil)
}
