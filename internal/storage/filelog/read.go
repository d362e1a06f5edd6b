package filelog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

// These bound one read transaction, which ends before any of its records is yielded.
const (
	pageBytes      = 32 << 10
	firstPageBytes = 8 << 10 // many readers want only the first event, and the others can begin sooner
	pageLinks      = 4096
)

// pagesAhead is how many pages may be read before the caller wants them.
const pagesAhead = 8

// Read implements [storage.Engine].
func (f *File) Read(ctx context.Context, session string, after uint64) iter.Seq2[storage.Record, error] {
	return func(yield func(storage.Record, error) bool) {
		last := after
		err := f.ReadPages(ctx, session, after, func(page storage.RecordPage) bool {
			for _, record := range page.Records {
				if record.Seq <= last {
					continue
				}
				if last = record.Seq; !yield(record, nil) {
					return false
				}
			}
			return true
		})
		if err != nil {
			yield(storage.Record{}, err)
		}
	}
}

// ReadPages implements [logrpc.Service]. Unpacking a page and checking its chain take about as long as using it. So a
// caller who wants more than the first page gets the rest from a goroutine that reads ahead.
func (f *File) ReadPages(ctx context.Context, session string, after uint64, each func(storage.RecordPage) bool) error {
	r := &runReader{entry: entry{Stream: storage.Stream{Session: session}}, after: after}
	if first := f.nextPage(ctx, r); !first.passTo(each) || first.last {
		return first.err
	}
	ahead, stop := context.WithCancel(ctx)
	pages := make(chan pageResult, pagesAhead)
	go func() {
		defer close(pages)
		for last := false; !last; {
			page := f.nextPage(ahead, r)
			pages <- page
			if len(pages) == 0 { // The caller was waiting, and an idle core would take a page's time to pick it up.
				runtime.Gosched()
			}
			last = page.last
		}
	}()
	defer func() {
		stop()
		for range pages { // until the goroutine has ended
		}
	}()
	for {
		if page := <-pages; !page.passTo(each) || page.last {
			return page.err
		}
	}
}

// pageResult is what one read transaction has found. It may have both records and an error.
type pageResult struct {
	storage.RecordPage
	err  error
	last bool
}

// passTo gives any records to each, and reports whether that wants more. If it does not, the error no longer matters.
func (p *pageResult) passTo(each func(storage.RecordPage) bool) bool {
	if len(p.Records) > 0 && !each(p.RecordPage) {
		p.err = nil
		return false
	}
	return true
}

func (f *File) nextPage(ctx context.Context, r *runReader) pageResult {
	r.page = make([]storage.Record, 0, len(r.page)+len(r.page)/4)
	switch err := f.view(ctx, r.step); {
	case errors.Is(err, storage.ErrClosed): // the page may be from a snapshot that went stale meanwhile
		return pageResult{err: err, last: true}
	case err == nil && r.ordinal == 0:
		return pageResult{err: fmt.Errorf("session %s: %w", r.Session, storage.ErrNotFound), last: true}
	default:
		page := storage.RecordPage{From: r.from, End: r.Head, Records: r.page}
		return pageResult{page, err, err != nil || r.found && len(r.offsets) == 0}
	}
}

// runReader reads one session. It first follows the links between runs back to the starting point, and then reads the
// runs forwards.
type runReader struct {
	entry
	volume   *volume // the one in which the offsets hold
	after    uint64
	link     uint64       // the offset of the next run to visit on the way back
	found    bool         // the way back has reached the starting point
	offsets  []uint64     // the offsets of the runs still to read
	at       storage.Head // the head before the first of those runs
	page     []storage.Record
	from     storage.Head // the head before the page
	pageSize int
	frame    []byte // a buffer that is reused for each frame
}

// step does one transaction's share of the work, which for a short session is all of it.
func (r *runReader) step(s *store) (err error) {
	if r.ordinal == 0 {
		r.entry, err = s.find(r.Session)
		r.volume, r.link, r.found = s.volume, r.lastRun, r.Head.Seq <= r.after
	} else if r.volume != s.volume {
		err = r.relocate(s)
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

// relocate starts the way back again in the file that an erasure has put in the place of the one that was being read.
// The read still ends at the head that it began with.
func (r *runReader) relocate(s *store) error {
	e, err := s.find(r.Session)
	if err != nil {
		return err
	}
	h, err := s.peekRun(e.lastRun)
	for err == nil && h.after >= r.Head.Seq && h.previous < e.lastRun {
		e.lastRun = h.previous
		h, err = s.peekRun(e.lastRun)
	}
	if err == nil && h.head != r.Head {
		err = errors.New("an erasure has rewritten it during the read")
	}
	if r.found {
		r.after = max(r.after, r.at.Seq)
	}
	r.volume, r.link, r.found, r.offsets = s.volume, e.lastRun, false, nil
	return r.damage(err)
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

// peekRun reads the header of the run at offset, without verifying the frame's checksum.
func (s *store) peekRun(offset uint64) (runHeader, error) {
	var c runs.Cursor
	c.Data, c.Err = s.tape.Peek(make([]byte, maxRunHeader), offset)
	h := readRunHeader(&c)
	return h, c.Err
}

// stepBack adds the run at offset to those to read, unless it ends at or before after. It reads headers unchecked: a
// bad one cannot make the walk loop, and the forward pass detects it.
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
		page, err := readRun(r.page, r.frame, r.Session, r.at, s.loadBlob)
		if err != nil {
			return r.damage(err)
		}
		for _, record := range page[len(r.page):] {
			r.at, size = record.Head, size+len(record.Data)
		}
		r.page = page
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
	return fmt.Errorf("session %s is %w", r.Session, storage.Damaged("after event %d: %w", r.at.Seq, err))
}
