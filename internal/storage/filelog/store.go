package filelog

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"

	bolt "go.etcd.io/bbolt"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
	"github.com/agentlog/agentlog/internal/storage/runs"
	"github.com/agentlog/agentlog/internal/storage/tape"
)

// formatVersion is the version of the file's layout. The events have their own, eventlog.ReaderVersion.
const formatVersion = 1

var (
	bucketMeta  = []byte("agentlog") // keyFormat -> formatVersion
	bucketTape  = []byte("tape")     // every frame, in append order
	bucketHeads = []byte("heads")    // ordinal -> entry; live sessions are recent, so they share a few leaves
	bucketNames = []byte("names")    // session id -> ordinal
	bucketBlobs = []byte("blobs")    // hash -> offset
	bucketCache = []byte("cache")    // name, session id -> value; disposable
	keyFormat   = []byte("format")
)

func setUpStore(tx *bolt.Tx) error {
	for _, name := range [][]byte{bucketMeta, bucketTape, bucketHeads, bucketNames, bucketBlobs} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return tx.Bucket(bucketMeta).Put(keyFormat, strconv.AppendInt(nil, formatVersion, 10))
}

func (f *File) checkFormat(tx *bolt.Tx) error {
	meta := f.volume().Pages.Bucket(tx, bucketMeta)
	if meta.Bucket == nil && tx.Bucket(bucketTape) == nil {
		return storage.ErrNotLog
	}
	if meta.Bucket != nil {
		switch version, _ := strconv.Atoi(string(meta.Get(keyFormat))); {
		case version == formatVersion:
			return nil
		case version > formatVersion:
			return fmt.Errorf("format version %d %w; this one reads version %d", version, storage.ErrTooNew, formatVersion)
		}
	}
	return storage.Damaged("the format version is unreadable")
}

// store gives access to the file's buckets within one transaction.
type store struct {
	volume              *volume
	tx                  *bolt.Tx
	tape                *tape.Tape
	pages               *boltfile.Pages
	heads, names, blobs boltfile.Bucket
}

func (v *volume) inStore(use func(*store) error) func(*bolt.Tx) error {
	return func(tx *bolt.Tx) (err error) {
		p := v.Pages
		s := &store{volume: v, tx: tx, pages: p}
		s.heads, s.names, s.blobs = p.Bucket(tx, bucketHeads), p.Bucket(tx, bucketNames), p.Bucket(tx, bucketBlobs)
		frames := p.Bucket(tx, bucketTape)
		if frames.Bucket == nil || s.heads.Bucket == nil || s.names.Bucket == nil || s.blobs.Bucket == nil {
			return storage.Damaged("a bucket is missing")
		}
		if s.tape, err = tape.Open(frames); err != nil {
			return storage.Damaged("%w", err)
		}
		return use(s)
	}
}

// entry is a session's record in the heads bucket. Its ordinal counts sessions from 1, and is 0 until the session is
// stored.
type entry struct {
	storage.Stream
	ordinal uint64
	lastRun uint64 // the offset of its latest run
}

func numberBytes(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// find returns a session's entry, which is empty for a new session.
func (s *store) find(session string) (entry, error) {
	ordinal := s.names.Get([]byte(session))
	if ordinal == nil {
		return entry{Stream: storage.Stream{Session: session}}, s.confirmAbsent(session)
	}
	e, ok := parseEntry(ordinal, s.heads.Get(ordinal))
	if !ok || e.Session != session {
		return entry{}, storage.Damaged("the head of session %s is unreadable", session)
	}
	return e, nil
}

func parseEntry(key, stored []byte) (entry, bool) {
	value, ok := verifyChecksum(key, stored)
	if !ok || len(key) != 8 {
		return entry{}, false
	}
	c := runs.Cursor{Data: value}
	stream := storage.Stream{Session: string(c.Sized()), Head: storage.Head{Seq: c.Uvarint(), Hash: c.Hash()}}
	e := entry{stream, binary.BigEndian.Uint64(key), c.Uvarint()}
	return e, c.Err == nil
}

// extend appends runs and their blobs to the tape, and moves the session's head.
func (s *store) extend(e entry, packed []run) (err error) {
	for _, r := range packed {
		for _, b := range r.Blobs {
			if err := s.putBlob(b); err != nil {
				return err
			}
		}
		r.header.previous = e.lastRun
		if e.lastRun, err = s.tape.Append(r.header.bytes(e.Session), r.Body); err != nil {
			return err
		}
		e.Head = r.header.head
	}
	if e.ordinal == 0 {
		if e.ordinal, err = s.heads.NextSequence(); err != nil {
			return err
		}
		if err := s.names.Put([]byte(e.Session), numberBytes(e.ordinal)); err != nil {
			return err
		}
	}
	value := binary.AppendUvarint(runs.AppendSized(make([]byte, 0, maxRunHeader+len(e.Session)), []byte(e.Session)), e.Head.Seq)
	value = binary.AppendUvarint(append(value, e.Head.Hash[:]...), e.lastRun)
	key := numberBytes(e.ordinal)
	s.heads.FillPercent = 0.9
	return s.heads.Put(key, withChecksum(key, value))
}

func (s *store) putBlob(b runs.Blob) error {
	if _, stored := verifyChecksum(b.Hash[:], s.blobs.Get(b.Hash[:])); stored {
		return nil
	}
	offset, err := s.tape.Append([]byte{frameBlob}, b.Body)
	if err != nil {
		return err
	}
	return s.blobs.Put(b.Hash[:], withChecksum(b.Hash[:], numberBytes(offset)))
}

func (s *store) loadBlob(hash [sha256.Size]byte) ([]byte, error) {
	packed, err := s.packedBlob(hash)
	if err != nil {
		return nil, err
	}
	return runs.Decompress(packed)
}

// packedBlob returns a blob as it is stored.
func (s *store) packedBlob(hash [sha256.Size]byte) ([]byte, error) {
	offset, ok := verifyChecksum(hash[:], s.blobs.Get(hash[:]))
	if !ok || len(offset) != 8 {
		return nil, missingBlob(hash)
	}
	return packedBlobAt(s.tape, binary.BigEndian.Uint64(offset))
}

func missingBlob(hash storage.Hash) error { return fmt.Errorf("shared content %.12s is missing", hash) }

func blobAt(t *tape.Tape, offset uint64) ([]byte, error) {
	packed, err := packedBlobAt(t, offset)
	if err != nil {
		return nil, err
	}
	return runs.Decompress(packed)
}

func packedBlobAt(t *tape.Tape, offset uint64) ([]byte, error) {
	frame, _, err := t.Frame(offset)
	if err != nil {
		return nil, err
	}
	if len(frame) == 0 || frame[0] != frameBlob {
		return nil, runs.ErrMalformed
	}
	return frame[1:], nil
}
