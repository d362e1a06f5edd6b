package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/replay/transcript"
)

// maxFiles stops a search that was pointed at a whole disk.
const maxFiles = 1_000_000

var (
	errNotFile     = fmt.Errorf("%w: it is not a regular file", transcript.ErrNotTranscript)
	errNotFollowed = errors.New("the link is not followed")
)

// search finds each file once, however many names and links lead to it.
type search struct {
	files      []file
	unreadable []Note
	links      []string        // These are followed last, so that a file is found under its own name.
	seen       map[string]bool // by real path
}

// firstVisit notes a real path, and reports whether it is new.
func (s *search) firstVisit(realPath string) bool {
	first := !s.seen[realPath]
	s.seen[realPath] = true
	return first
}

// add takes a path that the caller named.
func (s *search) add(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return Note{path, cause(err)}
	case info.IsDir():
		err = s.walk(ctx, path)
		for ; err == nil && len(s.links) > 0; s.links = s.links[1:] {
			err = s.follow(ctx, s.links[0])
		}
		return err
	case !s.firstVisit(realpath.Of(path)):
		return nil
	case info.Mode().IsRegular():
		s.files = append(s.files, file{path: path, size: info.Size(), named: true})
		return nil
	}
	piped, err := spoolPipe(ctx, path)
	if err != nil {
		return Note{path, cause(err)}
	}
	s.files = append(s.files, piped)
	return nil
}

func (s *search) walk(ctx context.Context, folder string) error {
	realFolder := realpath.Of(folder)
	return filepath.WalkDir(folder+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error { // the separator follows a link
		below, errBelow := filepath.Rel(folder, path)
		return cmp.Or(ctx.Err(), errBelow, s.visit(path, filepath.Join(realFolder, below), entry, err))
	})
}

func (s *search) visit(path, realPath string, entry fs.DirEntry, err error) error {
	switch {
	case err != nil:
		s.unreadable = append(s.unreadable, Note{path, cause(err)})
	case entry.Type() == fs.ModeSocket: // an open log has its socket beside it
	case entry.Type() == fs.ModeSymlink:
		s.links = append(s.links, path)
	case entry.IsDir():
		if entry.Name() == ".git" || !s.firstVisit(realPath) {
			return fs.SkipDir
		}
	default:
		return s.addFile(path, realPath)
	}
	return nil
}

func (s *search) addFile(path, realPath string) error {
	if !s.firstVisit(realPath) {
		return nil
	} else if len(s.files) >= maxFiles {
		return fmt.Errorf("there are more than %d files to look at; name a smaller folder", maxFiles)
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		err = errNotFile
	}
	if err != nil {
		s.unreadable = append(s.unreadable, Note{path, cause(err)})
	} else {
		s.files = append(s.files, file{path: path, size: info.Size()})
	}
	return nil
}

// follow follows a link, unless it leads up to a folder that contains it. That would add everything beside the folder
// being searched.
func (s *search) follow(ctx context.Context, link string) error {
	const separator = string(filepath.Separator)
	info, err := os.Stat(link)
	switch target := realpath.Of(link); {
	case errors.Is(err, fs.ErrNotExist):
		s.unreadable = append(s.unreadable, Note{link, fmt.Errorf("%w, since what it leads to is not there", errNotFollowed)})
	case err != nil || !info.IsDir():
		return s.addFile(link, target)
	case s.seen[target] || filepath.Base(link) == ".git":
	case strings.HasPrefix(realpath.Of(filepath.Dir(link)), strings.TrimSuffix(target, separator)+separator):
		s.unreadable = append(s.unreadable, Note{link, fmt.Errorf("%w, since it leads up to %s, which holds it", errNotFollowed, target)})
	default:
		return s.walk(ctx, link)
	}
	return nil
}
