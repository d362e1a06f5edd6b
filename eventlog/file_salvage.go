package eventlog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"os"
	"slices"

	"github.com/agentlog/agentlog/eventlog/internal/boltfile"
	"github.com/agentlog/agentlog/eventlog/internal/runs"
	"github.com/agentlog/agentlog/eventlog/internal/tape"
)

// Remnant is what is left of a stream in a damaged file.
type Remnant struct {
	// Stream has the furthest head of which there is a trace. Unless Sure is set, there may have been more.
	Stream
	Sure bool
	// Records yields those that are whole, from the first on, and then an [ErrDamaged] if that is short of the head.
	Records iter.Seq2[Record, error]
}

// Scavenged is what was found of a file as a whole.
type Scavenged struct {
	// Damage says what is wrong with it.
	Damage []string
	// AllTraced is set if no stream can have gone without a trace.
	AllTraced bool
}

// Scavenge gives use each stream of which the file at path has a trace, the oldest first. It needs none of the file's
// structure, and changes nothing.
func Scavenge(ctx context.Context, path string, use func(Remnant) error) (Scavenged, error) {
	at := locate(path)
	if client, _, err := at.dial(ctx); err == nil {
		client.Close()
		return Scavenged{}, fmt.Errorf("%s: %w: %v has this log open; stop it first", path, ErrBusy, client.Holder)
	}
	file, err := os.Open(at.resolved)
	if err != nil {
		return Scavenged{}, fileError(path, err)
	}
	defer file.Close()
	before, statErr := file.Stat()
	r := &remains{named: map[string]*trail{}, tips: map[uint64]*trail{}, blobs: map[Hash]uint64{}}
	if err := cmp.Or(statErr, r.gather(ctx, file)); err != nil {
		return Scavenged{}, fileError(path, err)
	}
	for _, t := range r.trails {
		if err := use(Remnant{t.Stream, r.tapeWhole || t.sure, r.records(ctx, t)}); err != nil {
			return Scavenged{}, err
		}
	}
	if after, err := file.Stat(); err != nil || !after.ModTime().Equal(before.ModTime()) {
		return Scavenged{}, fileError(path, cmp.Or(err, fmt.Errorf("%w: it was written to meanwhile", ErrBusy)))
	}
	return Scavenged{r.damage, r.allTraced}, nil
}

// remains are the streams of a file, as its frames tell them. The heads only say how much is missing.
type remains struct {
	tape      tape.Patched
	tapeWhole bool
	allTraced bool
	damage    []string

	trails []*trail
	named  map[string]*trail
	tips   map[uint64]*trail // by the offset of the last run so far
	blobs  map[Hash]uint64
}

type trail struct {
	Stream
	sure bool
	runs []uint64
}

func (r *remains) gather(ctx context.Context, file *os.File) error {
	wreck, err := boltfile.NewWreck(file)
	if err != nil {
		return err
	}
	if wreck.Damage != nil {
		r.damage = append(r.damage, wreck.Damage.Error())
	}
	var (
		pieces       tape.Pieces
		heads, older []entry
		headsWhole   = true
	)
	if r.tapeWhole, err = wreck.Bucket(ctx, bucketTape, func(f boltfile.Find) { pieces.Add(f, true) }); err != nil {
		return err
	}
	reached, err := wreck.Bucket(ctx, bucketHeads, func(f boltfile.Find) {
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
		err = wreck.Everything(ctx, func(f boltfile.Find) {
			if e, ok := parseEntry(f.Key, f.Value); ok && !headsWhole {
				older = append(older, e)
			} else if !ok && !r.tapeWhole {
				pieces.Add(f, false)
			}
		})
	}
	r.tape = pieces.Join(file)
	if err = cmp.Or(err, r.follow(ctx)); err != nil {
		return err
	}
	if r.tapeWhole {
		older = nil // one that is further on is of a commit that never landed
	}
	r.compare(heads, older)
	r.allTraced = r.tapeWhole || headsWhole
	if len(r.trails) == 0 && !r.tapeWhole {
		return damaged("nothing of a log is left in it: %s", r.damage[0])
	}
	return nil
}

// follow goes along the tape, and around its holes.
func (r *remains) follow(ctx context.Context) error {
	const maxFrame = 2 * MaxEventSize
	holes := false
	for offset := uint64(0); offset < r.tape.Len() && ctx.Err() == nil; {
		frame, next, err := r.tape.Frame(offset)
		if err != nil {
			frame, offset, next = r.tape.Seek(offset+1, maxFrame, maxRunHeader, r.isOfUse)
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

// isOfUse judges by its start whether a frame is a blob, begins a stream, or goes on from where one has come to.
func (r *remains) isOfUse(start []byte) bool {
	if len(start) > 0 && start[0] == frameBlob {
		return runs.MayBeBody(start[1:])
	}
	c := runs.Cursor{Data: start}
	h := readRunHeader(&c)
	return c.Err == nil && (h.after == 0 && h.previous == 0 || r.tips[h.previous] != nil)
}

func (r *remains) take(frame []byte, offset uint64) {
	if len(frame) > 0 && frame[0] == frameBlob {
		if content, err := runs.Decompress(frame[1:]); err == nil {
			r.blobs[sha256.Sum256(content)] = offset
		}
		return
	}
	c := runs.Cursor{Data: frame}
	h, session, t := readRunHeader(&c), string(c.Sized()), (*trail)(nil)
	switch {
	case c.Err != nil:
	case h.after > 0:
		t = r.tips[h.previous]
		delete(r.tips, h.previous)
	case r.named[session] == nil && CheckSessionID(session) == nil:
		t = r.trail(session)
	}
	if t != nil {
		t.Head, t.runs, r.tips[offset] = h.head, append(t.runs, offset), t
	}
}

func (r *remains) trail(session string) *trail {
	if r.named[session] == nil {
		r.named[session] = &trail{Stream: Stream{Session: session}}
		r.trails = append(r.trails, r.named[session])
	}
	return r.named[session]
}

// compare takes in the heads of the last commit, and those of any.
func (r *remains) compare(current, older []entry) {
	for i, e := range append(current, older...) {
		t := r.trail(e.Session)
		if !t.sure && e.Head.Seq >= t.Head.Seq {
			t.Head, t.sure = e.Head, i < len(current)
		}
	}
}

func (r *remains) records(ctx context.Context, t *trail) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		var (
			at  Head
			err error
		)
		for i := 0; i < len(t.runs) && err == nil; i++ {
			var records []Record
			records, err = r.run(t, i, at)
			if ctx.Err() != nil {
				yield(Record{}, ctx.Err())
				return
			}
			for j := 0; j < len(records) && err == nil; j++ {
				if at = records[j].Head; !yield(records[j], nil) {
					return
				}
			}
		}
		if at != t.Head {
			yield(Record{}, damaged("%w", cmp.Or(err, fmt.Errorf("event %d cannot be found", at.Seq+1))))
		}
	}
}

func (r *remains) run(t *trail, i int, after Head) ([]Record, error) {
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
