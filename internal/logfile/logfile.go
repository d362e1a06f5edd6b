// Package logfile works on a log's file as a whole: it creates, rewrites, moves, recovers and recognizes one. It is
// package filelog in the terms of package eventlog, and sees to it that a file which replaces another is not taken for
// a copy. Package upkeep builds backups, pruning and salvage on it.
package logfile

import (
	"context"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/copymark"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
	"github.com/agentlog/agentlog/internal/storage/filelog"
)

func adapt(engine storage.Engine) eventlog.Upkeep { return storage.Adapt[eventlog.Record](engine) }

// Create makes a new file at path, with what fill appends to the log that it is given. The file appears only after it
// has been synced and read back, so a failure or a crash leaves none. If the file exists, the error is an [fs.ErrExist].
//
// The log that fill gets is for one goroutine. Its appends share commits, so the error of one append may be returned by
// a later call. Any such error fails the whole of Create.
func Create(ctx context.Context, path string, fill func(eventlog.Log) error) error {
	return filelog.Create(ctx, path, func(fresh storage.Engine) error { return fill(adapt(fresh)) })
}

// Rewrite replaces the log at path with a new file that holds only what fill appends to fresh, as in [Create]. A failure
// or a crash leaves either the old file or the whole new one. No other process may have the log open. Meanwhile others
// can read the old file, and their appends are refused with [eventlog.ErrBusy].
func Rewrite(ctx context.Context, path string, fill func(old eventlog.Upkeep, fresh eventlog.Log) error) error {
	return filelog.Rewrite(ctx, path, func(old, fresh storage.Engine) error {
		if err := fill(adapt(old), adapt(fresh)); err != nil {
			return err
		}
		return copymark.Inherit(ctx, adapt(old), adapt(fresh))
	})
}

// Move moves a log to a path that may be on another file system. It fails with [eventlog.ErrBusy] if a process has the
// log open, and with [fs.ErrExist] if there is a file at to. The old name is removed only after the new file is synced,
// so a crash leaves one of the two or both. If from is a symbolic link, the file that it leads to stays.
func Move(from, to string) error {
	return filelog.Move(from, to, func(old, successor storage.Engine) error {
		return copymark.Inherit(context.Background(), adapt(old), adapt(successor))
	})
}

// RecoveredStream is what is left of a stream in a damaged file.
type RecoveredStream struct {
	// Stream has the furthest head of which there is a trace. Unless Sure is set, the stream may have been longer.
	eventlog.Stream
	Sure bool
	// Records yields the intact records from the first on, and then an [eventlog.ErrDamaged] if they end before the head.
	Records iter.Seq2[eventlog.Record, error]
}

// Recover passes use each stream of which the file at path has a trace, the oldest first. It does not rely on the file's
// structure, and changes nothing.
func Recover(ctx context.Context, path string, use func(RecoveredStream) error) (filelog.RecoveryReport, error) {
	return filelog.Recover(ctx, path, func(s filelog.RecoveredStream) error {
		return use(RecoveredStream{s.Stream, s.Sure, storage.RecordsAs[eventlog.Record](s.Records)})
	})
}

// SniffLen is how many leading bytes [Sniff] needs.
const SniffLen = boltfile.SniffLen

// Sniff reports whether a file that starts with head may be a log, and so is worth opening as one.
func Sniff(head []byte) bool { return boltfile.Sniff(head) }
