package filelog

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

const (
	// draftCommitBytes is about how much one commit of a draft holds. Each is synced, because one large sync at the end
	// would hold up the log's own.
	draftCommitBytes = 2 << 20
	// A draft catches up until a pass has found less than caughtUpBytes to copy, or for maxCatchUps passes.
	caughtUpBytes = 32 << 10
	maxCatchUps   = 16
)

// draft is the file that an erasure writes. It gets the old file's frames in the order of the tape, still compressed, so
// catching up is just reading on. Sessions keep their numbers and the bounds of their runs, which lets a listing or a read
// that began in the old file go on in the new one.
type draft struct {
	old, file    *File
	replacements replacements

	next uint64 // the offset on the old tape of the next frame to copy
	// owners has the session of each stream's latest run, by its offset on the old tape. Only a first run names its session.
	owners map[uint64]string
	// rewritten has the progress of each of the log's own streams that is replaced.
	rewritten map[string]*rewrittenStream

	waiting []draftRun // for the next commit
	size    int
	blobs   map[storage.Hash]bool // those that the draft has, or that wait
}

type draftRun struct {
	session string
	run     run
}

// rewrittenStream is the head up to which a stream has been read, and the head that this has given it in the draft.
type rewrittenStream struct{ read, written storage.Head }

// newDraft makes an empty draft beside the file, and holds its lock.
func (f *File) newDraft(ctx context.Context, byID replacements) (*draft, error) {
	d := &draft{
		old: f, replacements: byID,
		owners: map[uint64]string{}, rewritten: map[string]*rewrittenStream{}, blobs: map[storage.Hash]bool{},
	}
	for id, r := range byID {
		if r.Buries() {
			continue
		}
		if err := f.checkPassedThrough(ctx, r.Was); err != nil {
			return nil, err
		}
		d.rewritten[id] = &rewrittenStream{r.Was.Head, r.Records[len(r.Records)-1].Head}
	}
	at := storage.Location{Name: "the draft of " + f.Name}
	var err error
	if at.Path, err = boltfile.CreateTemp(f.Path, setUpStore); err != nil {
		return nil, FileError(at.Name, err)
	}
	if d.file, err = openIdle(at); err != nil {
		return nil, errors.Join(err, os.Remove(at.Path))
	}
	return d, nil
}

// checkPassedThrough returns an ErrConflict unless a stream has, or once had, this head.
func (f *File) checkPassedThrough(ctx context.Context, was storage.Stream) error {
	for record, err := range f.Read(ctx, was.Session, was.Head.Seq-1) {
		if err != nil || record.Head == was.Head {
			return err
		}
		break
	}
	return fmt.Errorf("erase from %s: %w", was.Session, storage.ErrConflict)
}

func (d *draft) discard() error {
	_ = d.file.Close() // its content is of no use
	return os.Remove(d.file.Path)
}

// fill does all the work that can be done while appends go on.
func (d *draft) fill(ctx context.Context) error {
	at, err := d.old.pointInTime(ctx)
	if err != nil {
		return err
	}
	if err := d.copyFrames(ctx, at.end); err != nil {
		return err
	}
	if err := d.commit(); err != nil {
		return err
	}
	if err := d.verify(ctx, at.streams); err != nil {
		return err
	}
	if err := d.copyCache(ctx); err != nil {
		return err
	}
	if err := boltfile.CopyAccess(d.file.Path, d.old.Path); err != nil {
		return FileError(d.file.Name, err)
	}
	for range maxCatchUps {
		from := d.next
		if err := d.catchUp(ctx); err != nil {
			return err
		}
		if err := d.commit(); err != nil || d.next-from < caughtUpBytes {
			return err
		}
	}
	return nil
}

// verify reads the draft back. It must have the streams that the old file had, apart from the replacements. So a damaged
// file is never replaced by one that hides the damage.
func (d *draft) verify(ctx context.Context, streams []storage.Stream) error {
	for i, stream := range streams {
		if r, replaced := d.replacements[stream.Session]; replaced {
			streams[i] = storage.Stream{Session: r.ID(), Head: r.Records[len(r.Records)-1].Head}
		}
	}
	return d.file.readBack(ctx, streams)
}

// finish catches up for the last time, and closes the streams that were rewritten. It returns what the erasure has
// changed. No commit may be under way in the old file.
func (d *draft) finish(ctx context.Context) (changes []storage.Change, err error) {
	if err := d.catchUp(ctx); err != nil {
		return nil, err
	}
	for id, r := range d.replacements {
		change := storage.Change{Stream: storage.Stream{Session: r.ID(), Head: r.Records[len(r.Records)-1].Head}}
		if stream := d.rewritten[id]; stream != nil {
			event, err := d.old.closingEvent(id, stream.written)
			if err != nil {
				return nil, err
			}
			change.After = stream.written.Seq
			d.extendRewritten(id, event)
			change.Head = stream.written
		}
		changes = append(changes, change)
	}
	return changes, d.commit()
}

// catchUp copies what has been appended since the last pass. It leaves the last of that waiting for a commit.
func (d *draft) catchUp(ctx context.Context) error {
	var end uint64
	err := d.old.view(ctx, func(s *store) error {
		end = s.tape.Len()
		return nil
	})
	if err == nil {
		err = d.copyFrames(ctx, end)
	}
	if err != nil {
		return err
	}
	for id, stream := range d.rewritten {
		for record, err := range d.old.Read(ctx, id, stream.read.Seq) {
			if err != nil {
				return err
			}
			stream.read = record.Head
			d.extendRewritten(id, record.Data)
		}
	}
	return nil
}

// extendRewritten adds an event to the new chain of a stream that is rewritten.
func (d *draft) extendRewritten(id string, event []byte) {
	stream := d.rewritten[id]
	stream.written = stream.written.Next(id, event)
	d.add(id, packRuns(nil, []storage.Record{{Head: stream.written, Data: event}})...)
}

// copyFrames copies the old tape up to an offset, in short transactions.
func (d *draft) copyFrames(ctx context.Context, end uint64) error {
	for d.next < end {
		err := d.old.view(ctx, func(s *store) error {
			for stop := min(end, d.next+checkBytes); d.next < stop && d.size < draftCommitBytes; {
				if err := d.copyFrame(s); err != nil {
					return storage.Damaged("%w", err)
				}
			}
			return nil
		})
		if err == nil && d.size >= draftCommitBytes {
			err = d.commit()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyFrame takes the next frame. It passes over a blob, which is copied only with a run that refers to it.
func (d *draft) copyFrame(s *store) error {
	offset := d.next
	frame, next, err := s.tape.Frame(offset)
	if err != nil {
		return err
	}
	if d.next = next; len(frame) > 0 && frame[0] == frameBlob {
		return nil
	}
	c := runs.Cursor{Data: frame}
	header, session := readRunHeader(&c), string(c.Sized())
	if header.after > 0 {
		session = d.owners[header.previous]
		delete(d.owners, header.previous)
	}
	if c.Err != nil || session == "" {
		return fmt.Errorf("the frame at byte %d of the events belongs to no session", offset)
	}
	d.owners[offset] = session
	switch r, replaced := d.replacements[session]; {
	case !replaced:
		blobs, err := d.blobsOf(s, c.Data)
		d.add(session, run{header, runs.Run{Body: c.Data, Blobs: blobs}})
		return err
	case header.after == 0:
		d.add(r.ID(), packRuns(nil, r.Records)...)
	}
	return nil
}

// blobsOf returns the blobs that a run refers to and that no earlier run has brought to the draft.
func (d *draft) blobsOf(s *store, body []byte) (blobs []runs.Blob, err error) {
	err = runs.Read(body, func(hash [sha256.Size]byte) ([]byte, error) {
		if d.blobs[hash] {
			return nil, nil
		}
		packed, err := s.packedBlob(hash)
		d.blobs[hash], blobs = true, append(blobs, runs.Blob{Hash: hash, Body: packed})
		return nil, err
	}, func([]byte) {})
	return blobs, err
}

func (d *draft) add(session string, packed ...run) {
	for _, r := range packed {
		d.waiting, d.size = append(d.waiting, draftRun{session, r}), d.size+maxRunHeader+len(r.Body)
		for _, b := range r.Blobs {
			d.size += len(b.Body)
		}
	}
}

// commit writes the runs that wait.
func (d *draft) commit() error {
	if len(d.waiting) == 0 {
		return nil
	}
	waiting := d.waiting
	d.waiting, d.size = nil, 0
	return d.update(func(s *store) error {
		for _, w := range waiting {
			e, err := s.find(w.session)
			if err != nil {
				return err
			}
			if e.Head.Seq != w.run.header.after {
				return storage.Damaged("session %s lacks the events after %d", w.session, e.Head.Seq)
			}
			if err := s.extend(e, []run{w.run}); err != nil {
				return err
			}
		}
		return s.tape.Flush()
	})
}

func (d *draft) update(write func(*store) error) error {
	v := d.file.volume()
	return FileError(d.file.Name, v.db.Update(v.inStore(write)))
}

// copyCache copies the cached values of the streams that stay as they are, so that no index has to be folded again. What
// is cached after this is lost, as a cache's values may be. It also gives the draft the old file's identity.
func (d *draft) copyCache(ctx context.Context) error {
	if err := d.old.submit(ctx, &appendRequest{}); err != nil { // it writes out the values that are pending
		return err
	}
	for from := []byte{0}; from != nil; {
		var page []*cacheEntry
		err := d.old.view(ctx, func(s *store) error {
			page, from = s.cachePage(from)
			return nil
		})
		if errors.Is(err, storage.ErrDamaged) {
			break
		} else if err != nil {
			return err
		}
		page = slices.DeleteFunc(page, func(e *cacheEntry) bool { return e.isOf(d.replacements) })
		if err := d.update(func(s *store) error { return s.putCached(page) }); err != nil {
			return err
		}
	}
	identity, err := d.old.Identity(ctx)
	if err != nil {
		return err
	}
	entry := newCacheEntry(storage.InheritedIdentity, storage.CopyMarkID(""), d.file.Inheritance(identity))
	return d.update(func(s *store) error { return s.putCached([]*cacheEntry{entry}) })
}
