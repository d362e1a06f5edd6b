package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentlog/agentlog/runtime"
)

type writeArgs struct {
	Path    string `json:"path" jsonschema:"The file, relative to the workspace"`
	Content string `json:"content" jsonschema:"All that the file is to hold"`
}

func (w *Workspace) writeFile(ctx context.Context, _ runtime.Call, args writeArgs) (_ string, err error) {
	defer explain(&err, "write", args.Path)
	if strings.HasSuffix(filepath.ToSlash(args.Path), "/") {
		return "", errFolder
	}
	w.writing.Lock()
	defer w.writing.Unlock()
	at, err := w.locate(ctx, args.Path)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Wrote %d bytes to %s.", len(args.Content), display(at.name)), w.replace(at, args.Content)
}

// replace gives a file new content, so that a reader or a crash finds either all of the old or all of the new.
func (w *Workspace) replace(at place, content string) error {
	old, err := w.writable(at)
	if err != nil {
		return err
	}
	folder := filepath.Dir(at.name)
	changed := w.foldersChanged(folder)
	if err := w.root.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	temporary := filepath.Join(folder, ".agentlog-"+rand.Text()+".tmp")
	defer w.root.Remove(temporary)
	if err := w.create(temporary, content, old); err != nil {
		return err
	}
	if err := w.root.Rename(temporary, at.name); err != nil {
		return err
	}
	for _, name := range changed {
		if err := syncFolder(w.root, name); err != nil {
			return fmt.Errorf("its folder could not be synced (%w), so %w", cause(err), runtime.ErrInDoubt)
		}
	}
	return nil
}

// writable returns what is known of the file, or nil if it is new.
func (w *Workspace) writable(at place) (fs.FileInfo, error) {
	info, err := w.root.Lstat(at.name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := at.check(info); err != nil {
		return nil, err
	}
	// A rename asks only for the folder's permission, and would replace a read-only file.
	file, err := w.root.OpenFile(at.name, os.O_WRONLY|nonblocking, 0)
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	if err == nil {
		defer file.Close()
	}
	return info, nil
}

// foldersChanged lists the folders that get an entry when a file is made in folder: it, and the parent of each new one.
func (w *Workspace) foldersChanged(folder string) []string {
	if _, err := w.root.Lstat(folder); err == nil || folder == "." {
		return []string{folder}
	}
	return append(w.foldersChanged(filepath.Dir(folder)), folder)
}

func (w *Workspace) create(name, content string, old fs.FileInfo) error {
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = 0o600 // the old file may be private
	}
	file, err := w.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err == nil && old != nil {
		keepOwner(file, old)
		err = file.Chmod(old.Mode() &^ (fs.ModeSetuid | fs.ModeSetgid)) // as writing in place would clear them
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
