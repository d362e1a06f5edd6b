package filelog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
)

// Frames of all sessions share pages, and bbolt leaves old copies of pages behind, so events can be erased only by
// writing a new file. An erasure does that while the log is in use, in three steps:
//
//  1. It refuses further appends to the sessions that are to go.
//  2. It copies all else to a draft (draft.go), and then what has been appended meanwhile, until little is left.
//  3. The committer copies that rest, and renames the draft into place. Appends wait only for this step.
//
// The rename is the one moment at which anything changes, so a crash leaves the old file or the whole new one. The draft
// never holds an erased byte.

// replacements are those of one erasure, by the id of the stream that is replaced.
type replacements map[string]storage.Replacement

// Erase implements [storage.Eraser]. Erasures take turns.
func (f *File) Erase(ctx context.Context, list []storage.Replacement) error {
	if err := f.checkCanErase(); err != nil || len(list) == 0 {
		return err
	}
	byID := replacements{}
	for _, r := range list {
		if err := r.Check(ctx); err != nil {
			return err
		}
		byID[r.Was.Session] = r
	}
	return f.exclusively(ctx, func() error {
		f.erasing.Lock()
		defer f.erasing.Unlock()
		ctx, cancel := storage.WhileOpen(ctx, f.lifetime)
		defer cancel()
		f.fenced.Store(&byID)
		defer f.fenced.Store(nil)
		// Between commits, no append that has missed the fence is still under way.
		err := f.betweenCommits(ctx, func() error { return f.checkUnchanged(ctx, byID) })
		if err == nil {
			err = f.rewriteLive(ctx, byID)
		}
		if errors.Is(err, context.Canceled) && f.lifetime.Err() != nil {
			return nothingErased(FileError(f.Name, storage.ErrClosed))
		}
		return err
	})
}

func (f *File) checkCanErase() error {
	switch {
	case f.lifetime.Err() != nil:
		return FileError(f.Name, storage.ErrClosed)
	case f.closingEvent == nil:
		return fmt.Errorf("%s: %w: a command is using the log; try again when that is done", f.Name, storage.ErrBusy)
	case !boltfile.MovesOpenFiles:
		return fmt.Errorf("%s: %w: this system cannot replace a file that is open, so close the log and prune it by its path",
			f.Name, errors.ErrUnsupported)
	}
	return procmark.CheckOutside(f.Path)
}

// exclusively runs work that needs the file to stay the same one throughout, after any other such work has ended.
func (f *File) exclusively(ctx context.Context, work func() error) error {
	select {
	case f.exclusive <- struct{}{}:
		defer func() { <-f.exclusive }()
		return work()
	case <-f.lifetime.Done():
		return FileError(f.Name, storage.ErrClosed)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// betweenCommits has the committer run a task, unless the log can take no more commits.
func (f *File) betweenCommits(ctx context.Context, task func() error) error {
	result := make(chan error, 1)
	run := func() {
		err := cmp.Or(f.failure, f.monitor.check())
		if err == nil {
			err = task()
		}
		result <- err
	}
	select {
	case f.tasks <- run:
		return <-result
	case <-f.volume().db.Wedged():
		return FileError(f.Name, boltfile.ErrWedged)
	case <-f.lifetime.Done():
		return FileError(f.Name, storage.ErrClosed)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// isFenced reports whether a session is being erased.
func (r *replacements) isFenced(session string) bool {
	if r == nil {
		return false
	}
	replacement, listed := (*r)[session]
	return listed && replacement.Buries()
}

// checkUnchanged returns an ErrConflict unless each session is at the head that its replacement expects. One of the log's
// own streams may have grown, which newDraft checks.
func (f *File) checkUnchanged(ctx context.Context, byID replacements) error {
	return f.view(ctx, func(s *store) error {
		for session, r := range byID {
			e, err := s.find(session)
			if err := unlessPruned(err); err != nil {
				return err
			}
			if e.Head.Seq < r.Was.Head.Seq || r.Buries() && e.Head != r.Was.Head {
				return fmt.Errorf("erase %s: %w", session, storage.ErrConflict)
			}
		}
		return nil
	})
}

func (f *File) rewriteLive(ctx context.Context, byID replacements) error {
	d, err := f.newDraft(ctx, byID)
	if err != nil {
		return nothingErased(err)
	}
	old := f.volume()
	if err = d.fill(ctx); err == nil {
		err = f.betweenCommits(ctx, func() error { return f.swap(ctx, d) })
	}
	if f.volume() == old {
		return nothingErased(errors.Join(err, d.discard()))
	}
	d.file.end()
	// The disk now frees the old file's blocks, which takes too long to do in the committer.
	_ = old.db.Close() // nothing in it is needed any more
	return err
}

func nothingErased(err error) error { return fmt.Errorf("%w; nothing was erased", err) }

// swap completes the draft and makes it the log's file. Only the committer calls it.
func (f *File) swap(ctx context.Context, d *draft) error {
	changes, err := d.finish(ctx)
	if err != nil {
		return err
	}
	if err := f.monitor.check(); err != nil { // or the rename would overwrite a file that someone has just put there
		return err
	}
	if err := f.rename(d, changes[0].Stream); err != nil {
		return FileError(f.Name, err)
	}
	f.monitor.db = f.volume().db
	f.systemHead.clear()
	if f.server != nil {
		f.server.Follow(f.Path)
	}
	if err := atomicfile.SyncFolder(f.Path); err != nil { // a power cut could bring the old file back, without later appends
		f.failure = fmt.Errorf("%w; the erasure may not last, so reopen the log and erase again", FileError(f.Name, err))
	}
	for _, change := range changes {
		f.watchers.Publish(change)
	}
	return f.failure
}

// rename puts the draft in the place of the file, on the disk and in memory. The new file's high-water mark is an event
// of the erasure, which every older copy lacks.
func (f *File) rename(d *draft, mark storage.Stream) error {
	f.highWater.mu.Lock()
	defer f.highWater.mu.Unlock()
	// Whoever has seen the new file's identity must find the new file's cache, so reads of the cache wait too.
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	d.file.SetHighWaterMark(mark)
	if err := os.Rename(d.file.Path, f.Path); err != nil {
		return err
	}
	fresh := d.file.volume()
	fresh.db.Succeed(f.volume().db)
	f.current.Store(fresh)
	f.highWater.noted = &mark
	f.highWater.latest.Store(&mark)
	f.cache.dropPending(d.replacements)
	return nil
}
