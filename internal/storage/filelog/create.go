package filelog

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
)

// Create makes a new file at path with what fill appends. logfile.Create documents the guarantees.
//
// The engine that fill gets batches its appends: see batchedFile.
func Create(ctx context.Context, path string, fill func(storage.Engine) error) error {
	if _, err := os.Lstat(path); err == nil {
		return FileError(path, fs.ErrExist)
	}
	return buildTemp(ctx, storage.Location{Name: path, Path: path}, fill, atomicfile.Publish)
}

// Rewrite replaces the log at path with a new file that holds what fill appends to fresh. logfile.Rewrite documents the
// guarantees.
func Rewrite(ctx context.Context, path string, fill func(old, fresh storage.Engine) error) error {
	old, err := awaitReplacing(path, func(string, storage.Head, []storage.Record) error { return beingRewritten(path) })
	if err != nil {
		return err
	}
	defer old.Close()
	if err := old.checkEvents(ctx); err != nil { // otherwise events that no head leads to would be lost for good
		return err
	}
	fillFromOld := func(fresh storage.Engine) error { return fill(old, fresh) }
	return buildTemp(ctx, old.Location, fillFromOld, func(temp, path string) error {
		if old.server != nil { // the socket is named after the old file, so after a crash nobody would remove it
			old.server.Close()
		}
		if !boltfile.MovesOpenFiles {
			_ = old.Close() // it was only read
		}
		return boltfile.Replace(temp, path)
	})
}

// buildTemp fills a temporary file, reads it back, and publishes it. It holds the file's lock until publish has made
// the new name durable, so that no other process commits to a file that a power cut could still take away.
func buildTemp(ctx context.Context, target storage.Location, fill func(storage.Engine) error, publish func(temp, path string) error) error {
	temp, err := boltfile.CreateTemp(target.Path, setUpStore)
	if err != nil {
		return FileError(target.Name, err)
	}
	defer os.Remove(temp)
	at := storage.Location{Name: "the draft of " + target.Name, Path: temp}
	written, err := fillTemp(ctx, at, fill)
	if err != nil {
		return err
	}
	f, err := openWriter(at, forReplacing, nil)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.readBack(ctx, written); err != nil {
		return err
	}
	if !boltfile.MovesOpenFiles {
		_ = f.Close() // it was only read
	}
	return FileError(target.Name, publish(temp, target.Path))
}

// fillTemp runs fill on the temporary file, and returns the heads that were written. It syncs only once, at the end.
func fillTemp(ctx context.Context, at storage.Location, fill func(storage.Engine) error) (written []storage.Stream, err error) {
	f, err := openWriter(at, forReplacing, nil)
	if err != nil {
		return nil, err
	}
	f.volume().db.NoSync()
	fresh := &batchedFile{File: f}
	if err = cmp.Or(fill(fresh), fresh.flush()); err == nil {
		written, err = f.Heads(ctx)
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return nil, err
	}
	return written, FileError(at.Name, boltfile.TrimAndSync(at.Path))
}

// readBack checks that a newly written file has the expected heads, and that all of it can be read.
func (f *File) readBack(ctx context.Context, written []storage.Stream) error {
	found, err := f.Heads(ctx)
	if err != nil {
		return err
	}
	if !slices.Equal(found, written) {
		return FileError(f.Name, storage.Damaged("its heads are not those that were written"))
	}
	for _, stream := range found {
		if err := f.ReadPages(ctx, stream.Session, 0, func(storage.RecordPage) bool { return true }); err != nil {
			return err
		}
	}
	return f.Check(ctx)
}
