package filelog

import (
	"context"
	"iter"

	"github.com/agentlog/agentlog/internal/storage"
)

// firstPageSessions makes the first page of a listing small, since many callers want only the newest sessions.
const firstPageSessions = 512

// Sessions implements [storage.Engine].
func (f *File) Sessions(ctx context.Context) iter.Seq2[storage.Stream, error] {
	return storage.ListSessions(f.Name, func(from uint64) ([]storage.ListedStream, uint64, error) { return f.ListPage(ctx, from) })
}

// ListPage implements [logrpc.Service].
func (f *File) ListPage(ctx context.Context, from uint64) (page []storage.ListedStream, next uint64, err error) {
	var entries []entry
	err = f.view(ctx, func(s *store) (err error) {
		entries, next, err = s.entries(from)
		return err
	})
	page = make([]storage.ListedStream, len(entries))
	for i, e := range entries {
		page[i] = storage.ListedStream{Stream: e.Stream, Ordinal: e.ordinal}
	}
	return page, next, err
}

// entries reads a page of heads backwards from an ordinal, and returns the ordinal at which the next page begins. A
// damaged entry has no session id.
func (s *store) entries(from uint64) (page []entry, next uint64, err error) {
	count := s.heads.Sequence()
	if count > s.tape.Len()/minRunSize {
		return nil, 0, errSessionCount
	}
	size := uint64(storage.MaxPageSessions)
	if from > count {
		size = firstPageSessions
	}
	next, page = min(from, count), make([]entry, 0, min(from, count, size))
	heads := s.heads.Cursor()
	for key, stored := heads.Seek(numberBytes(next)); next > 0 && len(page) < cap(page); key, stored = heads.Prev() {
		e, ok := parseEntry(key, stored)
		if !ok || e.ordinal != next { // damage may have sent the cursor astray
			if e, ok = parseEntry(heads.Seek(numberBytes(next))); !ok || e.ordinal != next {
				e = entry{ordinal: next}
			}
		}
		page, next = append(page, e), next-1
	}
	return page, next, nil
}
