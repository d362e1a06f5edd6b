package logrpc

import (
	"encoding/binary"
	"errors"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

// protocolVersion is the version of the requests and replies in this file. Both ends must have the same one.
const protocolVersion = 1

// The operations. Each comment says what the reply holds.
const (
	opHead         = iota + 1 // a head
	opRead                    // a page of records in each part
	opList                    // a page of entries
	opAppend                  // nothing
	opChanges                 // an empty part once subscribed, and then a stream in each part
	opCacheGet                // the value
	opCachePut                // nothing
	opCheck                   // nothing
	opWarning                 // nothing
	opHeads                   // some streams in each part
	opErase                   // nothing
	opLiveText                // some pieces of replies in each part
	opAppendLeased            // nothing
	opNoteAppend              // nothing
	opCheckPlace              // nothing
	opPutLiveText             // nothing
)

// request has the fields of every operation. Each operation uses only a few of them.
type request struct {
	op      uint64
	session string
	after   storage.Head
	from    uint64 // the sequence number to read after, or the ordinal to list from
	records []storage.Record
	name    string
	value   []byte
}

func (r request) bytes() []byte {
	b := runs.AppendSized(binary.AppendUvarint(nil, r.op), []byte(r.session))
	b = appendRecords(binary.AppendUvarint(appendHead(b, r.after), r.from), r.records)
	return runs.AppendSized(runs.AppendSized(b, []byte(r.name)), r.value)
}

func (c *cursor) request() request {
	return request{c.Uvarint(), string(c.Sized()), c.head(), c.Uvarint(), c.records(), string(c.Sized()), c.Sized()}
}

func appendHead(b []byte, h storage.Head) []byte {
	return append(binary.AppendUvarint(b, h.Seq), h.Hash[:]...)
}

func (c *cursor) head() storage.Head { return storage.Head{Seq: c.Uvarint(), Hash: c.Hash()} }

func appendStream(b []byte, s storage.Stream) []byte {
	return appendHead(runs.AppendSized(b, []byte(s.Session)), s.Head)
}

func (c *cursor) stream() storage.Stream {
	return storage.Stream{Session: string(c.Sized()), Head: c.head()}
}

func appendRecords(b []byte, records []storage.Record) []byte {
	b = binary.AppendUvarint(b, uint64(len(records)))
	for _, r := range records {
		b = runs.AppendSized(appendHead(b, r.Head), r.Data)
	}
	return b
}

func (c *cursor) records() (records []storage.Record) {
	for n := c.Uvarint(); n > 0 && c.Err == nil; n-- {
		records = append(records, storage.Record{Head: c.head(), Data: c.Sized()})
	}
	return records
}

func appendRecordPage(b []byte, p storage.RecordPage) []byte {
	return appendRecords(appendHead(appendHead(b, p.From), p.End), p.Records)
}

func (c *cursor) page() storage.RecordPage {
	return storage.RecordPage{From: c.head(), End: c.head(), Records: c.records()}
}

func appendEntries(b []byte, page []storage.ListedStream, next uint64) []byte {
	b = binary.AppendUvarint(b, next)
	for _, e := range page {
		b = binary.AppendUvarint(appendStream(b, e.Stream), e.Ordinal)
	}
	return b
}

func (c *cursor) entries() (page []storage.ListedStream, next uint64) {
	next, page = c.Uvarint(), make([]storage.ListedStream, 0, len(c.Data)/len(storage.Hash{}))
	for len(c.Data) > 0 && c.Err == nil {
		page = append(page, storage.ListedStream{Stream: c.stream(), Ordinal: c.Uvarint()})
	}
	return page, next
}

// errorKinds are the errors that keep their identity between processes. Each part of a reply starts with a status,
// which is zero for success. For a failure the lowest bit is set, each higher bit stands for one of these errors, and
// the error's text follows.
var errorKinds = []error{
	storage.ErrConflict, storage.ErrBusy, storage.ErrNotFound, storage.ErrDamaged, storage.ErrBadPages,
	storage.ErrNotLog, storage.ErrTooNew, storage.ErrTooLarge, storage.ErrClosed,
	storage.ErrPruned, storage.ErrInvalid,
}

func successReply() []byte { return []byte{0} }

func failureReply(err error) []byte {
	status := uint64(1)
	for i, kind := range errorKinds {
		if errors.Is(err, kind) {
			status |= 2 << i
		}
	}
	return append(binary.AppendUvarint(nil, status), err.Error()...)
}

// failure reads a reply's status, and returns the error that it stands for.
func (c *cursor) failure() error {
	status := c.Uvarint()
	if status == 0 {
		return c.Err
	}
	err := &remoteError{text: string(c.Data)}
	for i, kind := range errorKinds {
		if status&(2<<i) != 0 {
			err.kinds = append(err.kinds, kind)
		}
	}
	return err
}

// remoteError is an error that happened in another process.
type remoteError struct {
	text  string
	kinds []error
}

func (e *remoteError) Error() string   { return e.text }
func (e *remoteError) Unwrap() []error { return e.kinds }

// cursor reads the fields of a request or a reply.
type cursor struct{ runs.Cursor }

func newCursor(data []byte) *cursor { return &cursor{runs.Cursor{Data: data}} }
