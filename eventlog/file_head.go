package eventlog

import (
	"context"
	"slices"
	"strings"
	"sync"
)

// headMemo is the head of the system stream that was asked for last, since every session asks for the kill switch's after each commit.
type headMemo struct {
	mu sync.Mutex // held while the head is read, so that it cannot be kept after a later commit has been acknowledged
	Stream
}

// Head implements [Log].
func (f *File) Head(ctx context.Context, session string) (Head, error) {
	if f.snapshot != nil || !strings.HasPrefix(session, SystemPrefix) || ctx.Err() != nil || f.life.Err() != nil {
		return f.readHead(ctx, session)
	}
	f.memo.mu.Lock()
	defer f.memo.mu.Unlock()
	if f.memo.Session != session {
		head, err := f.readHead(ctx, session)
		if err != nil {
			return Head{}, err
		}
		f.memo.Stream = Stream{session, head}
	}
	return f.memo.Head, nil
}

func (f *File) readHead(ctx context.Context, session string) (Head, error) {
	var e entry
	err := f.view(ctx, func(s *store) (err error) {
		e, err = s.find(session)
		return err
	})
	return e.Head, unlessPruned(err)
}

func (m *headMemo) forget(committed []*appendRequest) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.ContainsFunc(committed, func(req *appendRequest) bool { return req.session == m.Session }) {
		m.Stream = Stream{}
	}
}
