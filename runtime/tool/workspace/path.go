package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	separator = string(filepath.Separator)
	maxLinks  = 40
	maxPath   = 4096
)

var (
	errOutside   = errors.New("it leads outside the workspace")
	errProtected = errors.New("it is protected, and the file tools may not read or change it")
	errFolder    = errors.New("it is a folder, not a file")
	errSpecial   = errors.New("it is a pipe, a socket or a device, not a regular file")
)

// place is where a path leads. The file need not exist.
type place struct {
	name  string // from the root, with no links in it
	guard guard
}

// locate checks a path that the model gave, and gives clear errors. If a link changes afterwards, the tool still stays
// inside the workspace, because every file is opened through os.Root.
func (w *Workspace) locate(ctx context.Context, path string) (place, error) {
	if len(path) > maxPath || strings.ContainsRune(path, 0) {
		return place{}, errors.New("it is not a valid path")
	}
	name, err := w.resolve(path)
	if err != nil {
		return place{}, err
	}
	guard := w.guard(ctx)
	for part := name; part != "."; part = filepath.Dir(part) {
		info, _ := w.root.Lstat(part)
		if guard.covers(part, info) {
			return place{}, errProtected
		}
	}
	return place{name, guard}, nil
}

// relative spells a path from the root, without following any link.
func (w *Workspace) relative(path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = w.dir + separator + path // Join would clean it
	}
	for _, dir := range []string{w.dir, w.realDir} {
		if name, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(name) {
			return name, checkDotDots(path)
		}
	}
	return "", errOutside
}

// checkDotDots refuses an absolute path that means one file when it is cleaned as text, and another to a shell.
func checkDotDots(path string) error {
	done := filepath.VolumeName(path) + separator
	for part := range strings.SplitSeq(filepath.FromSlash(path[len(filepath.VolumeName(path)):]), separator) {
		if part == ".." {
			if _, err := os.Readlink(done); err == nil {
				return errors.New(`it has ".." after a link; name the file without it`)
			}
		}
		done = filepath.Join(done, part)
	}
	return nil
}

// resolve follows the links in a path. os.Root alone would refuse an absolute link that stays inside,
// and a rename would replace a link instead of its target.
func (w *Workspace) resolve(path string) (string, error) {
	rest, err := w.relative(path)
	done := "."
	for links := 0; err == nil && rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, separator)
		next := filepath.Join(done, part)
		if !filepath.IsLocal(next) {
			return "", errOutside
		}
		target, notLink := w.root.Readlink(next)
		if notLink != nil {
			done = next
			continue
		}
		links++
		if links > maxLinks {
			return "", errors.New("it leads through too many links")
		}
		if filepath.IsAbs(target) {
			done = "."
			target, err = w.relative(target)
		}
		rest = filepath.FromSlash(target) + separator + rest
	}
	return done, err
}

// openFile opens a regular file to read. It looks first, since merely opening a device can have an effect.
func (w *Workspace) openFile(at place) (*os.File, fs.FileInfo, error) {
	info, err := w.root.Stat(at.name)
	if err == nil {
		err = at.check(info)
	}
	if err != nil {
		return nil, nil, err
	}
	file, err := w.root.OpenFile(at.name, os.O_RDONLY|nonblocking, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err = file.Stat()
	if err == nil {
		err = at.check(info) // it may have been replaced
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

func (at place) check(info fs.FileInfo) error {
	switch {
	case at.guard.covers(at.name, info):
		return errProtected
	case info.IsDir():
		return errFolder
	case !info.Mode().IsRegular():
		return errSpecial
	}
	return nil
}

// explain rewords an error with the path as the model gave it, in place of a system call and a name that the model
// never saw.
func explain(err *error, verb, path string) {
	if *err != nil {
		*err = fmt.Errorf("cannot %s %.300q: %w", verb, path, cause(*err))
	}
}

func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}
