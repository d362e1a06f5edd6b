package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controlfile"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/runtime"
)

// call runs a tool.
func (c *Client) call(ctx context.Context, tool listedTool, args json.RawMessage) (eventlog.Content, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.server.Timeout, fmt.Errorf("it timed out after %v", c.server.Timeout))
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()

	var controls []string
	if len(c.server.Command) > 0 { // a server on this machine may edit files too
		controls = controlfile.InUse()
	}
	changedControls, _ := controlfile.Watch(controls, procmark.Of(ctx).Call) // a service may have no state folder to save them in
	result, err := c.send(ctx, tool, args)
	changed := changedControls()
	if err != nil {
		return nil, c.server.mask(fmt.Errorf("%s: %w", c.server.label(), err))
	}
	content, err := c.server.contentOf(result)
	for i := range content {
		content[i].Text = credential.MaskPrinted(content[i].Text, eventlog.Masked)
	}
	for _, file := range changed {
		content = append(content, eventlog.Text("["+controlfile.Note(file)+"]")...)
	}
	return content, c.server.mask(err)
}

// send makes the call. It tries a new link only if the first proves to have been dead, so that the call certainly was
// not acted on.
func (c *Client) send(ctx context.Context, tool listedTool, args json.RawMessage) ([]byte, error) {
	var stale *link
	for {
		l, err := c.connected(ctx, stale)
		if err != nil {
			return nil, notSent(err)
		}
		if command, ok := l.carrier.(*child); ok {
			command.mark(ctx)
		}
		e, err := l.tap.watch(ctx, func(ctx context.Context) error {
			if tool.needsTask() {
				ctx = context.WithValue(ctx, keepKey{}, c.server.Timeout+timeoutMargin)
			}
			_, err := l.session.CallTool(ctx, &sdk.CallToolParams{Name: tool.Name, Arguments: args})
			return err
		})
		if answer := e.answered(); tool.needsTask() && answer != nil && answer.Error == nil {
			defer l.calls.Done()
			return l.awaitTask(ctx, answer.Result)
		}
		dead := stale == nil && l.wasDead(ctx, e, err)
		l.calls.Done()
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		switch answer := e.answered(); {
		case answer != nil && answer.Error != nil:
			return nil, fmt.Errorf("it answered with an error: %w", answer.Error)
		case answer != nil:
			return answer.Result, nil
		case e.sent.Load():
			return nil, l.inDoubt(err)
		case dead:
			stale = l
		case e.status.Load() != 0:
			return nil, fmt.Errorf("it turned the call away with HTTP status %d: %w", e.status.Load(), err)
		default:
			return nil, notSent(err)
		}
	}
}

func notSent(why error) error { return fmt.Errorf("the call was not sent, and did not run: %w", why) }

func (l *link) inDoubt(why error) error {
	err := fmt.Errorf("no answer came, so %w: %w", runtime.ErrInDoubt, why)
	if l.broken() && !l.tap.overHTTP {
		return l.failed(err)
	}
	return err
}

// wasDead reports whether a request was certainly not acted on, for a reason that a new link would cure.
func (l *link) wasDead(ctx context.Context, e *exchange, err error) bool {
	if err == nil || e.sent.Load() || ctx.Err() != nil {
		return false
	}
	switch e.status.Load() {
	case 0:
		_, unreachable := errors.AsType[*url.Error](err) // the session may outlast that
		return !unreachable
	case http.StatusNotFound: // the protocol's way to say that a session is forgotten
		return l.session.ID() != ""
	case http.StatusBadRequest: // many servers say it this way, but some report a failed tool so too
		return l.session.ID() != "" && l.refusesPing(ctx)
	}
	return false
}

func (l *link) refusesPing(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	e, _ := l.tap.watch(ctx, func(ctx context.Context) error { return l.session.Ping(ctx, nil) })
	return e.status.Load() == http.StatusBadRequest || e.status.Load() == http.StatusNotFound
}
