// Package logrpc lets a process use a log file that another process has open. The holder of the file calls [Serve],
// and the others reach it with [Dial] and a [Client]. wire.go has the encoding, and package socket is the transport.
package logrpc

import (
	"context"

	"github.com/agentlog/agentlog/internal/storage"
)

// Service is the operations that pass between processes. A filelog.File and a [Client] both implement it.
//
// When the log changes hands, the methods return ErrClosed, which means that the call is safe to repeat elsewhere.
type Service interface {
	storage.Eraser

	// Head, Heads and Append are as in eventlog.Upkeep, and Check is eventlog.File.Check.
	Head(ctx context.Context, session string) (storage.Head, error)
	Heads(ctx context.Context) ([]storage.Stream, error)
	Append(ctx context.Context, session string, after storage.Head, records []storage.Record) error
	Check(ctx context.Context) error

	// AppendLeased is Append for a caller that has the session's lease, so that no [AppendFilter] applies.
	AppendLeased(ctx context.Context, session string, after storage.Head, records []storage.Record) error
	// NoteAppend moves the file's [storage.HighWaterMark] to an append that has been stored, or to a later one.
	NoteAppend(ctx context.Context, stored storage.Stream) error
	// CheckPlace returns an ErrDamaged if the file has been removed, moved, replaced or overwritten.
	CheckPlace(ctx context.Context) error

	// ReadPages passes a session's records to each, a page at a time, until each returns false.
	ReadPages(ctx context.Context, session string, after uint64, each func(storage.RecordPage) bool) error
	// ListPage returns one page for [storage.ListSessions].
	ListPage(ctx context.Context, from uint64) (page []storage.ListedStream, next uint64, err error)
	// Subscribe calls ready once no append can be missed. It then calls moved for the appends to a session, or to any
	// session if that is empty. It calls ready again after each erasure, and returns only with an error.
	Subscribe(ctx context.Context, session string, ready func() error, moved func(storage.Stream) error) error

	// CacheGet and CachePut are the methods of [storage.Cache] with errors, so that a caller notices ErrClosed.
	CacheGet(ctx context.Context, name, session string) ([]byte, error)
	CachePut(ctx context.Context, name, session string, value []byte) error

	// CheckMeta returns an ErrDamaged if a meta page was bad when the file was opened, so that the last commit may be
	// missing.
	CheckMeta(ctx context.Context) error
}
