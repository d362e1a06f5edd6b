package eventlog

import (
	"encoding/binary"
	"errors"

	"github.com/agentlog/agentlog/eventlog/internal/runs"
)

// wireVersion is that of the requests and replies below. Both ends must have the same.
const wireVersion = 1

// What a request asks for, and what its reply holds.
const (
	opHead     = iota + 1 // a head
	opRead                // a page of records in each part
	opList                // a page of entries
	opAppend              // nothing
	opChanges             // an empty part once subscribed, and then a stream in each part
	opCacheGet            // the value
	opCachePut            // nothing
	opCheck               // nothing
	opWarning             // nothing
	opHeads               // some streams in each part
)

// wireRequest has the fields of every operation. Each uses a few.
type wireRequest struct {
	op      uint64
	session string
	after   Head
	from    uint64 // the sequence number to read after, or the ordinal to list from
	records []Record
	name    string
	value   []byte
}

func (r wireRequest) bytes() []byte {
	b := runs.AppendSized(binary.AppendUvarint(nil, r.op), []byte(r.session))
	b = appendRecords(binary.AppendUvarint(appendHead(b, r.after), r.from), r.records)
	return runs.AppendSized(runs.AppendSized(b, []byte(r.name)), r.value)
}

func (c *cursor) wireRequest() wireRequest {
	return wireRequest{c.Uvarint(), string(c.Sized()), c.head(), c.Uvarint(), c.records(), string(c.Sized()), c.Sized()}
}

func appendHead(b []byte, h Head) []byte { return append(binary.AppendUvarint(b, h.Seq), h.Hash[:]...) }

func (c *cursor) head() Head { return Head{c.Uvarint(), c.Hash()} }

func appendStream(b []byte, s Stream) []byte {
	return appendHead(runs.AppendSized(b, []byte(s.Session)), s.Head)
}

func (c *cursor) stream() Stream { return Stream{string(c.Sized()), c.head()} }

func appendRecords(b []byte, records []Record) []byte {
	b = binary.AppendUvarint(b, uint64(len(records)))
	for _, r := range records {
		b = runs.AppendSized(appendHead(b, r.Head), r.Data)
	}
	return b
}

func (c *cursor) records() (records []Record) {
	for n := c.Uvarint(); n > 0 && c.Err == nil; n-- {
		records = append(records, Record{c.head(), c.Sized()})
	}
	return records
}

func appendRecordPage(b []byte, p recordPage) []byte {
	return appendRecords(appendHead(appendHead(b, p.from), p.end), p.records)
}

func (c *cursor) recordPage() recordPage { return recordPage{c.head(), c.head(), c.records()} }

func appendEntries(b []byte, page []entry, next uint64) []byte {
	b = binary.AppendUvarint(b, next)
	for _, e := range page {
		b = binary.AppendUvarint(appendStream(b, e.Stream), e.ordinal)
	}
	return b
}

func (c *cursor) entries() (page []entry, next uint64) {
	next, page = c.Uvarint(), make([]entry, 0, len(c.Data)/len(Hash{}))
	for len(c.Data) > 0 && c.Err == nil {
		page = append(page, entry{Stream: c.stream(), ordinal: c.Uvarint()})
	}
	return page, next
}

// Each part of a reply starts with a status. Zero is success. Otherwise the lowest bit is set, each
// higher one stands for one of wireErrors, and the error's text follows.
var wireErrors = []error{ErrConflict, ErrBusy, ErrNotFound, ErrDamaged, ErrBadPages, ErrNotLog, ErrTooNew, ErrTooLarge, ErrClosed, ErrPruned, ErrInvalid}

func successReply() []byte { return []byte{0} }

func failureReply(err error) []byte {
	status := uint64(1)
	for i, kind := range wireErrors {
		if errors.Is(err, kind) {
			status |= 2 << i
		}
	}
	return append(binary.AppendUvarint(nil, status), err.Error()...)
}

// failure reads a reply's status.
func (c *cursor) failure() error {
	status := c.Uvarint()
	if status == 0 {
		return c.Err
	}
	err := &wireError{text: string(c.Data)}
	for i, kind := range wireErrors {
		if status&(2<<i) != 0 {
			err.kinds = append(err.kinds, kind)
		}
	}
	return err
}

// wireError is an error that happened in another process.
type wireError struct {
	text  string
	kinds []error
}

func (e *wireError) Error() string   { return e.text }
func (e *wireError) Unwrap() []error { return e.kinds }

// cursor reads the parts of a request or an answer.
type cursor struct{ runs.Cursor }

func cursorOn(data []byte) *cursor { return &cursor{runs.Cursor{Data: data}} }
