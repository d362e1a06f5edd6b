package eventlog

import (
	"context"
	"fmt"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/filelog"
)

// adapter supplies the methods of [Upkeep] from a storage engine.
type adapter = storage.Adapter[Record]

// File is a log in one bbolt file. It has the methods of [Log] and [Upkeep] as well as those listed here. One process
// at a time may have the file open, and others reach it with [Attach] or [Share].
//
// Appends that wait at the same time share one commit. A commit that fails because the disk is full stores nothing, and
// appends go on once there is room. If a commit's outcome is unknown, as when its last sync fails, every later append
// fails until the file is opened again. The same holds once the file is [File.Lost].
type File struct {
	adapter
	file *filelog.File
}

var _ Upkeep = (*File)(nil)

// Open opens the log at path for reading and writing, and creates it if there is no such file. Until Close, it serves
// other processes of the same user through a socket beside the file. If another process has the log open already, the
// error is an [ErrBusy] that names that process.
func Open(path string) (*File, error) {
	file, err := filelog.Open(path, refuseDecisions, closeErasure)
	if err != nil {
		return nil, err
	}
	return &File{storage.Adapt[Record](file), file}, nil
}

// Close finishes the queued appends, ends watches and leases, removes the socket, and closes the file. It fails if the
// file is [File.Lost].
func (f *File) Close() error { return f.file.Close() }

// Path returns the file's absolute path, with links followed.
func (f *File) Path() string { return f.file.Path }

// Warning is non-nil if the file may lack its last commit, as after a power cut, or if other processes cannot reach the
// log because its socket could not be made.
func (f *File) Warning() error { return f.file.Warning() }

// Lost returns a channel that is closed within a second after the file is removed, moved, replaced or overwritten. From
// then on, appends and Close fail with an [ErrDamaged]. If no path leads to the file any more, a copy is saved in the
// user's state folder, and the error says where.
func (f *File) Lost() <-chan struct{} { return f.file.Lost() }

// Check looks for the damage that reading the sessions would not find: in the file's pages, in frames that no session
// reaches, and in sessions whose heads are lost. Appends may go on meanwhile. It cannot see that a file was swapped for
// an older, intact copy of itself.
func (f *File) Check(ctx context.Context) error { return f.file.Check(ctx) }

// refuseDecisions keeps deciding to the holder of a session's lease. An observed decision is only a record
// of one. A new session is safe whatever it holds: the append conflicts if any driver has claimed it.
func refuseDecisions(session string, after Head, records []storage.Record) error {
	if after == (Head{}) {
		return nil
	}
	for _, r := range records {
		e, err := Record(r).Decode()
		if err != nil {
			return fmt.Errorf("append to session %s: %w", session, err)
		}
		if _, decides := e.Body.(Decision); decides && !e.Observed {
			return fmt.Errorf("session %s is %w: event %d (%s) is a decision, which only the session's driver may append",
				session, ErrBusy, r.Seq, e.Body.Kind())
		}
	}
	return nil
}
