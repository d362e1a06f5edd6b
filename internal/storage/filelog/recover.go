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
	// Records yields those that are whole, from the first on, and then an [ErrDamaged] if that is short of the head.
	Records iter.Seq2[storage.Record, error]
}

// RecoveryReport is what was found of a file as a whole.
type RecoveryReport struct {
	// Damage says what is wrong with it.
	Damage []string
	// AllTraced is set if no stream can have gone without a trace.
	AllTraced bool
}

// Recover gives use each stream of which the file at path has a trace, the oldest first. It needs none of the file's
// structure, and changes nothing.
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

// recovery are the streams of a file, as its frames tell them. The heads only say how much is missing.
type recovery struct {
	tape      tape.Patched
	tapeWhole bool
	allTraced bool
	damage    []string

	streams   []*foundStream
	named     map[string]*foundStream
	byLastRun map[uint64]*foundStream // by the offset of the last run so far
	blobs     map[storage.Hash]uint64
}

type foundStream struct {
	storage.Stream
	sure bool
	runs []uint64
}

func (r *recovery) scan(ctx context.Context, file *os.File) error {
	scanner, err := boltfile.NewWreck(file)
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
	if r.tapeWhole, err = scanner.Bucket(ctx, bucketTape, func(f boltfile.Find) { pieces.Add(f, true) }); err != nil {
		return err
	}
	reached, err := scanner.Bucket(ctx, bucketHeads, func(f boltfile.Find) {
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
		err = scanner.Everything(ctx, func(f boltfile.Find) {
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
		older = nil // one that is further on is of a commit that never landed
	}
	r.applyHeads(heads, older)
	r.allTraced = r.tapeWhole || headsWhole
	if len(r.streams) == 0 && !r.tapeWhole {
		return storage.Damaged("nothing of a log is left in it: %s", r.damage[0])
	}
	return nil
}

// walkTape goes along the tape, and around its holes.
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

// isUsable judges by its start whether a frame is a blob, begins a stream, or goes on from where one has come to.
func (r *recovery) isUsable(start []byte) bool {
	if len(start) > 0 && start[0] == frameBlob {
		return runs.MayBeBody(start[1:])
	}
	c := runs.Cursor{Data: start}
	h := readRunHeader(&c)
	return c.Err == nil && (h.after == 0 && h.previous == 0 || r.byLastRun[h.previous] != nil)
}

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

// applyHeads takes in the heads of the last commit, and those of any.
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
	return readRun(frame, t.Session, after, func(hash [sha256.Size]byte) ([]byte, error) {
		offset, found := r.blobs[hash]
		if !found {
			return nil, missingBlob(hash)
		}
		return blobAt(r.tape.Tape, offset)
	})
}
