package eventlog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog/internal/socket"
)

// An admission says why another process may not make an append.
type admission func(session string, after Head, records []Record) error

// admitAll is for a holder that drives no sessions, and so has none to protect.
func admitAll(string, Head, []Record) error { return nil }

// refuseDecisions keeps deciding to the holder of a session's lease. An observed decision is only a record
// of one. A new session is safe whatever it holds: the append conflicts if any driver has claimed it.
func refuseDecisions(session string, after Head, records []Record) error {
	if after == (Head{}) {
		return nil
	}
	for _, r := range records {
		e, err := r.Decode()
		if err != nil {
			return fmt.Errorf("append to session %s: %w", session, err)
		}
		if _, decides := e.Body.(Decision); decides && !e.Observed {
			return fmt.Errorf("session %s is %w: event %d (%s) is a decision, which only the process that has the log open may append",
				session, ErrBusy, r.Seq, e.Body.Kind())
		}
	}
	return nil
}

// fileServer answers other processes.
type fileServer struct {
	*File
	admit admission
}

func (f *File) serve(admit admission) (*socket.Server, error) {
	address, err := socket.Beside(f.resolved)
	if err != nil {
		return nil, err
	}
	return socket.Serve(address, wireVersion, fileServer{f, admit}.handle)
}

func (s fileServer) handle(ctx context.Context, request []byte, part func([]byte) error) []byte {
	c := cursorOn(request)
	req := c.wireRequest()
	if c.Err != nil {
		return failureReply(c.Err)
	}
	reply, err := s.answer(ctx, req, part)
	if errors.Is(err, context.Canceled) { // the server is closing, or nobody is listening
		err = ErrClosed
	}
	if err != nil {
		return failureReply(err)
	}
	return reply
}

func (s fileServer) answer(ctx context.Context, req wireRequest, part func([]byte) error) ([]byte, error) {
	reply := successReply()
	switch req.op {
	case opHead:
		head, err := s.Head(ctx, req.session)
		return appendHead(reply, head), err
	case opRead:
		return s.sendPages(ctx, req, part)
	case opList:
		page, next, err := s.listPage(ctx, req.from)
		return appendEntries(reply, page, next), err
	case opAppend:
		if err := s.admit(req.session, req.after, req.records); err != nil {
			return nil, err
		}
		// Close waits for it. Otherwise a large append might never fit in the turn of a passing holder.
		return reply, s.Append(context.WithoutCancel(ctx), req.session, req.after, req.records)
	case opChanges:
		return nil, s.sendChanges(ctx, req.session, part)
	case opCacheGet:
		return append(reply, s.cache.Get(ctx, req.name, req.session)...), nil
	case opCachePut:
		s.cache.Put(ctx, req.name, req.session, req.value)
		return reply, nil
	case opCheck:
		return reply, s.Check(ctx)
	case opHeads:
		return reply, s.sendHeads(ctx, part)
	case opWarning:
		return reply, s.tornError()
	}
	return nil, fmt.Errorf("request %d %w", req.op, ErrTooNew)
}

// sendPages keeps the final page for the last part, so that a short session takes one frame.
func (s fileServer) sendPages(ctx context.Context, req wireRequest, part func([]byte) error) ([]byte, error) {
	last := successReply()
	var sendErr error
	err := s.readPages(ctx, req.session, req.from, func(page recordPage) bool {
		reply := appendRecordPage(successReply(), page)
		if page.records[len(page.records)-1].Head == page.end {
			last = reply
		} else {
			sendErr = part(reply)
		}
		return sendErr == nil
	})
	return last, errors.Join(err, sendErr)
}

func (s fileServer) sendHeads(ctx context.Context, part func([]byte) error) error {
	streams, err := s.Heads(ctx)
	for page := range slices.Chunk(streams, pageSessions) {
		reply := successReply()
		for _, stream := range page {
			reply = appendStream(reply, stream)
		}
		if err := part(reply); err != nil {
			return err
		}
	}
	return err
}

func (s fileServer) sendChanges(ctx context.Context, session string, part func([]byte) error) error {
	return s.subscribe(ctx, session,
		func() error { return part(successReply()) },
		func(moved Stream) error { return part(appendStream(successReply(), moved)) })
}
