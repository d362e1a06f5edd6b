package filelog

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

// A frame holds either a run of one session's records, or one blob. docs/storage.md describes the bytes.
const (
	frameRun  = 'r'
	frameBlob = 'b'

	minRunSize = sha256.Size
	// maxRunHeader is the largest size of a run header, not counting its session id.
	maxRunHeader = 1 + 3*binary.MaxVarintLen64 + sha256.Size
)

// runHeader says where a run belongs in its session.
type runHeader struct {
	previous uint64       // the offset of the session's previous run, if after is not 0
	after    uint64       // the sequence number just before the run's first record
	head     storage.Head // the session's head at the run's last record
}

// bytes encodes the header. Only a session's first run holds the session's id, which the later runs reach through their
// links.
func (h runHeader) bytes(session string) []byte {
	if h.after > 0 {
		session = ""
	}
	b := binary.AppendUvarint(append(make([]byte, 0, maxRunHeader), frameRun), h.previous)
	b = binary.AppendUvarint(b, h.after)
	b = binary.AppendUvarint(b, h.head.Seq-h.after)
	return runs.AppendSized(append(b, h.head.Hash[:]...), []byte(session))
}

func readRunHeader(c *runs.Cursor) (h runHeader) {
	if kind := c.Take(1); c.Err == nil && kind[0] != frameRun {
		c.Err = runs.ErrMalformed
	}
	h.previous, h.after = c.Uvarint(), c.Uvarint()
	h.head = storage.Head{Seq: h.after + c.Uvarint(), Hash: c.Hash()}
	return h
}

// run is a frame that has been packed outside the committer. The committer only adds the link to the previous run.
type run struct {
	header runHeader
	runs.Run
}

// packRuns uses buffer, which may be nil, if that has room.
func packRuns(buffer []byte, records []storage.Record) (packed []run) {
	for _, r := range runs.MakeIn(buffer, len(records), func(i int) []byte { return records[i].Data }) {
		packed = append(packed, run{runHeader{after: records[r.From].Seq - 1, head: records[r.To-1].Head}, r})
	}
	return packed
}

// readRun appends to records those of a run's frame, which must continue the session's chain from after.
func readRun(records []storage.Record, frame []byte, session string, after storage.Head, load runs.LoadBlob) ([]storage.Record, error) {
	c := runs.Cursor{Data: frame}
	header := readRunHeader(&c)
	if c.Sized(); c.Err != nil {
		return nil, c.Err
	}
	before := len(records)
	err := runs.Read(c.Data, load, func(event []byte) {
		after = after.Next(session, event)
		records = append(records, storage.Record{Head: after, Data: event})
	})
	if err == nil && (after != header.head || len(records) == before) {
		return nil, fmt.Errorf("events %d to %d do not match their hash", header.after+1, header.head.Seq)
	}
	return records, err
}
