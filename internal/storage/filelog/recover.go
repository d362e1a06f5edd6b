package filelog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"os"
	"slices"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
	"github.com/agentlog/agentlog/internal/storage/logrpc"
	"github.com/agentlog/agentlog/internal/storage/runs"
	"github.com/agentlog/agentlog/internal/storage/tape"
)

// RecoveredStream is what is left of a stream in a damaged file.
type RecoveredStream struct {
	// Stream has the furthest head of which there is a trace. Unless Sure is set, there may have been more.
	storage.Stream
	Sure bool
	// Records yields the intact records from the first on, and then an ErrDamaged if they end before the head.
	Records iter.Seq2[storage.Record, error]
}

// RecoveryReport describes a damaged file as a whole.
type RecoveryReport struct {
	// Damage says what is wrong with the file.
	Damage []string
	// AllTraced is set if no stream can have disappeared without a trace.
	AllTraced bool
}

// Recover passes use each stream of which the file at path has a trace, the oldest first. It does not rely on the
// file's structure, and changes nothing.
func Recover(ctx context.Context, path string, use func(RecoveredStream) error) (RecoveryReport, error) {
	at := storage.Locate(path)
	if client, _, err := logrpc.Dial(ctx, at); err == nil {
		client.Close()
		return RecoveryReport{}, fmt.Errorf("%s: %w: %v has this log open; stop it first", path, storage.ErrBusy, client.Holder)
	}
	file, err := os.Open(at.Path)
	if err != nil {
		return RecoveryReport{}, FileError(path, err)
	}
	defer file.Close()
	before, statErr := file.Stat()
	r := &recovery{named: map[string]*foundStream{}, byLastRun: map[uint64]*foundStream{}, blobs: map[storage.Hash]uint64{}}
	if err := cmp.Or(statErr, r.scan(ctx, file)); err != nil {
		return RecoveryReport{}, FileError(path, err)
	}
	for _, t := range r.streams {
		if err := use(RecoveredStream{t.Stream, r.tapeWhole || t.sure, r.records(ctx, t)}); err != nil {
			return RecoveryReport{}, err
		}
	}
	if after, err := file.Stat(); err != nil || !after.ModTime().Equal(before.ModTime()) {
		return RecoveryReport{}, FileError(path, cmp.Or(err, fmt.Errorf("%w: it was written to meanwhile", storage.ErrBusy)))
	}
	return RecoveryReport{r.damage, r.allTraced}, nil
}

// recovery rebuilds a file's streams from the frames on its tape. It uses the stored heads only to tell how much is
// missing.
type recovery struct {
	tape      tape.Patched
	tapeWhole bool
	allTraced bool
	damage    []string

	streams   []*foundStream
	named     map[string]*foundStream
	byLastRun map[uint64]*foundStream // by the offset of the stream's last run so far
	blobs     map[storage.Hash]uint64
}

// foundStream is a stream and the offsets of its runs. sure is set if its head is that of the last commit.
type foundStream struct {
	storage.Stream
	sure bool
	runs []uint64
}

// scan reads the tape and the heads through the file's buckets, and searches every page if either is damaged.
func (r *recovery) scan(ctx context.Context, file *os.File) error {
	scanner, err := boltfile.NewScanner(file)
	if err != nil {
		return err
	}
	if scanner.Damage != nil {
		r.damage = append(r.damage, scanner.Damage.Error())
	}
	var (
		pieces       tape.Pieces
		heads, older []entry
		headsWhole   = true
	)
	if r.tapeWhole, err = scanner.Bucket(ctx, bucketTape, func(f boltfile.FoundPair) { pieces.Add(f, true) }); err != nil {
		return err
	}
	reached, err := scanner.Bucket(ctx, bucketHeads, func(f boltfile.FoundPair) {
		e, ok := parseEntry(f.Key, f.Value)
		if headsWhole = headsWhole && ok; ok {
			heads = append(heads, e)
		}
	})
	if end := pieces.Join(file).Len(); r.tapeWhole && slices.ContainsFunc(heads, func(e entry) bool { return e.lastRun >= end }) {
		pieces, r.tapeWhole = tape.Pieces{}, false // a wrong link has led to another tree, or to an older one
	}
	if headsWhole = headsWhole && reached; err == nil && (!r.tapeWhole || !headsWhole) {
		r.damage = append(r.damage, "some of its pages are damaged or out of reach, so all were searched")
		err = scanner.AllPages(ctx, func(f boltfile.FoundPair) {
			if e, ok := parseEntry(f.Key, f.Value); ok && !headsWhole {
				older = append(older, e)
			} else if !ok && !r.tapeWhole {
				pieces.Add(f, false)
			}
		})
	}
	r.tape = pieces.Join(file)
	if err = cmp.Or(err, r.walkTape(ctx)); err != nil {
		return err
	}
	if r.tapeWhole {
		older = nil // a later head can only come from a commit that never completed
	}
	r.applyHeads(heads, older)
	r.allTraced = r.tapeWhole || headsWhole
	if len(r.streams) == 0 && !r.tapeWhole {
		return storage.Damaged("nothing of a log is left in it: %s", r.damage[0])
	}
	return nil
}

// walkTape visits every frame on the tape, and searches past its holes for the next intact one.
func (r *recovery) walkTape(ctx context.Context) error {
	const maxFrame = 2 * storage.MaxEventSize
	holes := false
	for offset := uint64(0); offset < r.tape.Len() && ctx.Err() == nil; {
		frame, next, err := r.tape.Frame(offset)
		if err != nil {
			frame, offset, next = r.tape.Seek(offset+1, maxFrame, maxRunHeader, r.isUsable)
			holes = true
		}
		r.take(frame, offset)
		offset = next
	}
	if holes {
		r.tapeWhole, r.damage = false, append(r.damage, "some of its events are missing or fail their checksums")
	}
	return ctx.Err()
}

// isUsable reports, from a frame's first bytes, whether it is a blob, begins a stream, or continues a known one.
func (r *recovery) isUsable(start []byte) bool {
	if len(start) > 0 && start[0] == frameBlob {
		return runs.MayBeBody(start[1:])
	}
	c := runs.Cursor{Data: start}
	h := readRunHeader(&c)
	return c.Err == nil && (h.after == 0 && h.previous == 0 || r.byLastRun[h.previous] != nil)
}

// take indexes a blob, or adds a run to its stream.
func (r *recovery) take(frame []byte, offset uint64) {
	if len(frame) > 0 && frame[0] == frameBlob {
		if content, err := runs.Decompress(frame[1:]); err == nil {
			r.blobs[sha256.Sum256(content)] = offset
		}
		return
	}
	c := runs.Cursor{Data: frame}
	h, session, t := readRunHeader(&c), string(c.Sized()), (*foundStream)(nil)
	switch {
	case c.Err != nil:
	case h.after > 0:
		t = r.byLastRun[h.previous]
		delete(r.byLastRun, h.previous)
	case r.named[session] == nil && storage.CheckSessionID(session) == nil:
		t = r.foundStream(session)
	}
	if t != nil {
		t.Head, t.runs, r.byLastRun[offset] = h.head, append(t.runs, offset), t
	}
}

func (r *recovery) foundStream(session string) *foundStream {
	if r.named[session] == nil {
		r.named[session] = &foundStream{Stream: storage.Stream{Session: session}}
		r.streams = append(r.streams, r.named[session])
	}
	return r.named[session]
}

// applyHeads updates the streams from the heads of the last commit, and then from those found in older pages.
func (r *recovery) applyHeads(current, older []entry) {
	for i, e := range append(current, older...) {
		t := r.foundStream(e.Session)
		if !t.sure && e.Head.Seq >= t.Head.Seq {
			t.Head, t.sure = e.Head, i < len(current)
		}
	}
}

func (r *recovery) records(ctx context.Context, t *foundStream) iter.Seq2[storage.Record, error] {
	return func(yield func(storage.Record, error) bool) {
		var (
			at  storage.Head
			err error
		)
		for i := 0; i < len(t.runs) && err == nil; i++ {
			var records []storage.Record
			records, err = r.run(t, i, at)
			if ctx.Err() != nil {
				yield(storage.Record{}, ctx.Err())
				return
			}
			for j := 0; j < len(records) && err == nil; j++ {
				if at = records[j].Head; !yield(records[j], nil) {
					return
				}
			}
		}
		if at != t.Head {
			yield(storage.Record{}, storage.Damaged("%w", cmp.Or(err, fmt.Errorf("event %d cannot be found", at.Seq+1))))
		}
	}
}

func (r *recovery) run(t *foundStream, i int, after storage.Head) ([]storage.Record, error) {
	frame, _, err := r.tape.Frame(t.runs[i])
	if err != nil {
		return nil, err
	}
	return readRun(nil, frame, t.Session, after, func(hash [sha256.Size]byte) ([]byte, error) {
		offset, found := r.blobs[hash]
		if !found {
			return nil, missingBlob(hash)
		}
		return blobAt(r.tape.Tape, offset)
	})
}
