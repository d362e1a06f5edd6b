// Package upkeep looks after a log. docs/operating.md is its manual.
//
// [Verify] checks that a log is intact. [CheckHeads] compares a log with heads that were saved elsewhere, which shows
// what is gone. [Backup] copies a log while it is in use, and [Salvage] copies what is intact in a damaged file.
//
// [Prune] removes finished sessions and memos for good, and [Rebuild] folds the index again. Both rewrite a file, so
// they take its path. [PruneDatabase] and [RebuildDatabase] do the same to a [Database] in place. [Erase] prunes
// either kind of log while a service has it open.
package upkeep

import (
	"context"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// Database is a log that can be edited in place, as that of package postgres can. A file is rewritten instead.
type Database interface {
	eventlog.Upkeep
	// Prune replaces sessions with their tombstones, all or none. It returns [eventlog.ErrConflict] if a session's head
	// is no longer that of its tombstone.
	Prune(ctx context.Context, tombstones []eventlog.Tombstone) error
	// Replace replaces the events of one of the log's own streams with records, which are a whole chain. It returns
	// [eventlog.ErrConflict] if the stream's head is no longer that of was.
	Replace(ctx context.Context, was eventlog.Stream, records []eventlog.Record) error
	// Sweep deletes the shared content that no event refers to.
	Sweep(ctx context.Context) error
	// ClearCache drops all that is in the log's [eventlog.Cache].
	ClearCache(ctx context.Context) error
}

// Totals count what was copied or folded, without the log's own streams.
type Totals struct {
	Sessions int    `json:"sessions"`
	Events   uint64 `json:"events"`
	// Unfolded are the sessions whose events are in an impossible order. They are kept as they are, but not indexed.
	Unfolded []Remark `json:"unfolded"`
}

// Remark says why a session was treated differently from the others.
type Remark struct {
	Session string `json:"id"`
	Reason  string `json:"reason"`
}

func isSession(stream string) bool { return !strings.HasPrefix(stream, eventlog.SystemPrefix) }
