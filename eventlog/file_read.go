package eventlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/agentlog/agentlog/eventlog/internal/runs"
)

// One read transaction takes about this much, and ends before any of it is yielded.
const (
	pageBytes         = 256 << 10
	firstPageBytes    = 16 << 10 // many readers want only the first event, and the others can begin sooner
	pageLinks         = 4096
	pageSessions      = 4096
	firstPageSessions = 512
)

// Read implements [Log].
func (f *File) Read(ctx context.Context, session string, after uint64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		err := f.readPages(ctx, session, after, func(page recordPage) bool {
			for _, record := range page.records {
				if record.Seq > after && !yield(record, nil) {
					return false
				}
			}
			return true
		})
		if err != nil {
			yield(Record{}, err)
		}
	}
}

// recordPage is a step of a read. It starts where a run does, which may be before the events that were asked for.
type recordPage struct {
	from    Head // before the first record
	end     Head // of the session, when the read began
	records []Record
}

// readPages passes pages to each, until that returns false. The slice of records is reused.
func (f *File) readPages(ctx context.Context, session string, after uint64, each func(recordPage) bool) error {
	r := &runReader{entry: entry{Stream: Stream{Session: session}}, after: after}
	for {
		err := f.view(ctx, r.step)
		switch {
		case errors.Is(err, ErrClosed): // the page may be from a snapshot that went stale meanwhile
			return err
		case err == nil && r.ordinal == 0:
			return fmt.Errorf("session %s: %w", session, ErrNotFound)
		case len(r.page) > 0 && !each(recordPage{r.from, r.Head, r.page}):
			return nil
		case err != nil || r.found && len(r.offsets) == 0:
			return err
		}
		r.page = r.page[:0]
	}
}

// runReader reads a session forwards, after following its links back to where to start.
type runReader struct {
	entry
	after    uint64
	link     uint64   // the next to follow back
	found    bool     // where to start
	offsets  []uint64 // of the runs still to read
	at       Head     // before the first of them
	page     []Record
	from     Head // before the page
	pageSize int
	frame    []byte // used again for each
}

// step does one transaction's share of the work, which for a short session is all of it.
func (r *runReader) step(s *store) (err error) {
	if r.ordinal == 0 {
		r.entry, err = s.find(r.Session)
		r.link, r.found = r.lastRun, r.Head.Seq <= r.after
	}
	if err == nil && !r.found {
		err = r.seek(s)
	}
	if err != nil || !r.found || len(r.offsets) == 0 {
		return err
	}
	r.from = r.at
	return r.readPage(s)
}

func (r *runReader) seek(s *store) (err error) {
	for i := 0; i < pageLinks && !r.found && err == nil; i++ {
		r.link, r.found, err = r.stepBack(s, r.link, r.after)
	}
	if r.found {
		slices.Reverse(r.offsets)
	}
	return r.damage(err)
}

// peekRun reads the header of the run at offset, without its frame's checksum.
func (s *store) peekRun(offset uint64) (runHeader, error) {
	var c runs.Cursor
	c.Data, c.Err = s.tape.Peek(offset, maxRunHeader)
	h := readRunHeader(&c)
	return h, c.Err
}

// stepBack takes in the run at offset, unless it ends by after. Headers are read unchecked:
// a bad one cannot make the walk loop, and the forward pass finds it.
func (r *runReader) stepBack(s *store, offset, after uint64) (previous uint64, found bool, err error) {
	switch h, err := s.peekRun(offset); {
	case err != nil:
		return 0, false, err
	case h.head.Seq <= after && len(r.offsets) > 0:
		r.at = h.head
		return 0, true, nil
	case h.after > 0 && h.previous >= offset:
		return 0, false, runs.ErrMalformed
	default:
		r.offsets = append(r.offsets, offset)
		return h.previous, h.after == 0, nil
	}
}

func (r *runReader) readPage(s *store) error {
	r.pageSize = min(max(2*r.pageSize, firstPageBytes), pageBytes)
	for size := 0; size < r.pageSize && len(r.offsets) > 0; r.offsets = r.offsets[1:] {
		var err error
		if r.frame, _, err = s.tape.FrameIn(r.frame, r.offsets[0]); err != nil {
			return r.damage(err)
		}
		records, err := readRun(r.frame, r.Session, r.at, s.loadBlob)
		if err != nil {
			return r.damage(err)
		}
		for _, record := range records {
			r.at, size = record.Head, size+len(record.Data)
		}
		r.page = append(r.page, records...)
	}
	if len(r.offsets) == 0 && r.at != r.Head {
		return r.damage(fmt.Errorf("its head is event %d", r.Head.Seq))
	}
	return nil
}

func (r *runReader) damage(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("session %s is %w", r.Session, damaged("after event %d: %w", r.at.Seq, err))
}

// Sessions implements [Log].
func (f *File) Sessions(ctx context.Context) iter.Seq2[Stream, error] {
	return listSessions(f.path, func(from uint64) ([]entry, uint64, error) { return f.listPage(ctx, from) })
}

func (f *File) listPage(ctx context.Context, from uint64) (page []entry, next uint64, err error) {
	err = f.view(ctx, func(s *store) (err error) {
		page, next, err = s.entries(from)
		return err
	})
	return page, next, err
}

func listSessions(path string, list func(from uint64) (page []entry, next uint64, err error)) iter.Seq2[Stream, error] {
	return func(yield func(Stream, error) bool) {
		for from := uint64(math.MaxUint64); from > 0; {
			page, next, err := list(from)
			if err != nil {
				yield(Stream{}, err)
				return
			}
			for _, e := range page {
				var err error
				if e.Session == "" {
					err = fileError(path, e.unreadable())
				}
				if !yield(e.Stream, err) {
					return
				}
			}
			from = next
		}
	}
}

func (e entry) unreadable() error {
	return damaged("the head of session number %d is unreadable", e.ordinal)
}

// entries reads a page backwards from an ordinal, and returns where the next begins. A damaged entry has no id.
func (s *store) entries(from uint64) (page []entry, next uint64, err error) {
	count := s.heads.Sequence()
	if count > s.tape.Len()/minRunSize {
		return nil, 0, errCount
	}
	size := uint64(pageSessions)
	if from > count {
		size = firstPageSessions
	}
	next, page = min(from, count), make([]entry, 0, min(from, count, size))
	heads := s.heads.Cursor()
	for key, stored := heads.Seek(numberBytes(next)); next > 0 && len(page) < cap(page); key, stored = heads.Prev() {
		e, ok := parseEntry(key, stored)
		if !ok || e.ordinal != next { // damage may have put the cursor off its course
			if e, ok = parseEntry(heads.Seek(numberBytes(next))); !ok || e.ordinal != next {
				e = entry{ordinal: next}
			}
		}
		page, next = append(page, e), next-1
	}
	return page, next, nil
}
