package logrpc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/socket"
)

// An AppendFilter returns an error for an append that another process may not make without the session's lease.
type AppendFilter func(session string, after storage.Head, records []storage.Record) error

// server answers other processes.
type server struct {
	Service
	filter   AppendFilter
	received *receivedText
}

// Serve answers other processes on the socket beside the log's file, until the server is closed.
func Serve(at storage.Location, service Service, filter AppendFilter) (*socket.Server, error) {
	address, err := socket.Beside(at.Path)
	if err != nil {
		return nil, err
	}
	return socket.Serve(address, protocolVersion, server{service, filter, &receivedText{open: map[string]func() bool{}}}.handle)
}

func (s server) handle(ctx context.Context, message []byte, sendPart func([]byte) error) []byte {
	c := newCursor(message)
	req := c.request()
	if c.Err != nil {
		return failureReply(c.Err)
	}
	reply, err := s.answer(ctx, req, sendPart)
	if errors.Is(err, context.Canceled) { // the server is closing, or nobody is listening
		err = storage.ErrClosed
	}
	if err != nil {
		return failureReply(err)
	}
	return reply
}

func (s server) answer(ctx context.Context, req request, sendPart func([]byte) error) ([]byte, error) {
	reply := successReply()
	switch req.op {
	case opHead:
		head, err := s.Head(ctx, req.session)
		return appendHead(reply, head), err
	case opRead:
		return s.sendPages(ctx, req, sendPart)
	case opList:
		page, next, err := s.ListPage(ctx, req.from)
		return appendEntries(reply, page, next), err
	case opAppend:
		if err := s.filter(req.session, req.after, req.records); err != nil {
			return nil, err
		}
		// The append is not cancelled when the server closes, and Close waits for it. Otherwise a large append might
		// never fit within the short turn of an attached writer.
		return reply, s.Append(context.WithoutCancel(ctx), req.session, req.after, req.records)
	case opAppendLeased:
		return reply, s.AppendLeased(context.WithoutCancel(ctx), req.session, req.after, req.records)
	case opNoteAppend:
		return reply, s.NoteAppend(ctx, storage.Stream{Session: req.session, Head: req.after})
	case opCheckPlace:
		return reply, s.CheckPlace(ctx)
	case opPutLiveText:
		return reply, s.putLiveText(ctx, req.value)
	case opChanges:
		return nil, s.sendChanges(ctx, req.session, sendPart)
	case opLiveText:
		return nil, s.sendLiveText(ctx, sendPart)
	case opCacheGet:
		value, _ := s.CacheGet(ctx, req.name, req.session) // an error is a miss
		return append(reply, value...), nil
	case opCachePut:
		return reply, s.CachePut(ctx, req.name, req.session, req.value)
	case opCheck:
		return reply, s.Check(ctx)
	case opHeads:
		return reply, s.sendHeads(ctx, sendPart)
	case opErase:
		return reply, s.erase(ctx, req.value)
	case opWarning:
		return reply, s.CheckMeta(ctx)
	}
	return nil, fmt.Errorf("request %d %w", req.op, storage.ErrTooNew)
}

// sendPages sends each page as a part, and returns the last one as the final reply, so that a short session takes one
// frame.
func (s server) sendPages(ctx context.Context, req request, sendPart func([]byte) error) ([]byte, error) {
	last := successReply()
	var sendErr error
	err := s.ReadPages(ctx, req.session, req.from, func(page storage.RecordPage) bool {
		reply := appendRecordPage(successReply(), page)
		if page.Records[len(page.Records)-1].Head == page.End {
			last = reply
		} else {
			sendErr = sendPart(reply)
		}
		return sendErr == nil
	})
	return last, errors.Join(err, sendErr)
}

func (s server) sendHeads(ctx context.Context, sendPart func([]byte) error) error {
	streams, err := s.Heads(ctx)
	for page := range slices.Chunk(streams, storage.MaxPageSessions) {
		reply := successReply()
		for _, stream := range page {
			reply = appendStream(reply, stream)
		}
		if err := sendPart(reply); err != nil {
			return err
		}
	}
	return err
}

func (s server) sendChanges(ctx context.Context, session string, sendPart func([]byte) error) error {
	return s.Subscribe(ctx, session,
		func() error { return sendPart(successReply()) },
		func(moved storage.Stream) error { return sendPart(appendStream(successReply(), moved)) })
}
