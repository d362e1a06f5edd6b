package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/runtime/tool/internal/clip"
)

// maxVisits bounds the entries that one listing or search looks at.
const maxVisits = 200_000

// skippedFolders are not listed or searched, since they would crowd out the rest.
var skippedFolders = []string{".git", ".hg", ".svn", "node_modules", ".venv", "__pycache__"}

var skippedNote = "Links, and the folders " + strings.Join(skippedFolders, ", ") + ", are entered only when given as the path."

// walk gathers lines of output from the files under a path. It goes level by level, so what is cut is the deepest.
type walk struct {
	w        *Workspace
	top      place
	topInfo  fs.FileInfo
	glob     string
	maxLines int

	lines   []string
	size    int
	cut     bool
	skipped int
	whySkip string // of the first
	// credentials are the files that a search has left out for holding some.
	credentials []string
}

func (w *Workspace) newWalk(ctx context.Context, path, glob string, maxLines int) (*walk, error) {
	if len(glob) > maxPath || !doublestar.ValidatePattern(glob) {
		return nil, fmt.Errorf("the glob %.100q is not valid", glob)
	}
	top, err := w.locate(ctx, path)
	if err != nil {
		return nil, err
	}
	info, err := w.root.Stat(top.name)
	return &walk{w: w, top: top, topInfo: info, glob: strings.TrimPrefix(glob, "./"), maxLines: maxLines}, err
}

// run visits what fits the glob and is not protected.
func (k *walk) run(ctx context.Context, visit func(place, fs.FileInfo)) error {
	if !k.topInfo.IsDir() {
		visit(k.top, k.topInfo)
		return ctx.Err()
	}
	visits := 0
	for queue := []string{k.top.name}; len(queue) > 0; queue = queue[1:] {
		entries, err := k.entries(queue[0], maxVisits+1-visits)
		if err != nil {
			k.skip(queue[0], err)
		}
		for _, info := range entries {
			visits++
			k.cut = k.cut || visits > maxVisits
			if k.cut || ctx.Err() != nil {
				return ctx.Err()
			}
			name := filepath.Join(queue[0], info.Name())
			if info.Mode().Type() == fs.ModeSocket || k.hidden(ctx, name, info) { // an open log has its socket beside it
				continue
			}
			if info.IsDir() && !slices.Contains(skippedFolders, info.Name()) {
				queue = append(queue, name)
			}
			if k.fits(name) {
				visit(place{name, k.top.guard}, info)
			}
		}
	}
	return ctx.Err()
}

// hidden reports whether an entry is protected, or is a link to something that is.
func (k *walk) hidden(ctx context.Context, name string, info fs.FileInfo) bool {
	if info.Mode()&fs.ModeSymlink != 0 {
		_, err := k.w.locate(ctx, name)
		return errors.Is(err, errProtected)
	}
	return k.top.guard.covers(name, info)
}

func (k *walk) entries(name string, limit int) ([]fs.FileInfo, error) {
	folder, err := k.w.root.OpenFile(name, os.O_RDONLY|nonblocking, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	entries, err := folder.Readdir(limit)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	sorting.Func(entries, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

// fits matches the glob against each spelling that a model may have meant: the file's name, its path from the
// workspace, and its path from the folder being searched.
func (k *walk) fits(name string) bool {
	spellings := []string{filepath.Base(name), name, strings.TrimPrefix(name, k.top.name+separator)}
	return k.glob == "" || slices.ContainsFunc(spellings, func(spelling string) bool {
		return doublestar.MatchUnvalidated(k.glob, filepath.ToSlash(spelling))
	})
}

func (k *walk) add(line string) {
	k.size += len(line) + 1
	k.cut = k.cut || len(k.lines) == k.maxLines || k.size > maxOutput
	if !k.cut {
		k.lines = append(k.lines, line)
	}
}

func (k *walk) skip(name string, why error) {
	if k.skipped == 0 {
		k.whySkip = fmt.Sprintf("%s: %v", display(name), cause(why))
	}
	k.skipped++
}

func (k *walk) text() string {
	text := strings.Join(k.lines, "\n")
	if text == "" {
		text = clip.Note(text, "Nothing was found.")
	}
	if k.skipped > 0 {
		text = clip.Note(text, "%d could not be read, and the first is %s.", k.skipped, k.whySkip)
	}
	if len(k.credentials) > 0 {
		text = clip.Note(text, "Files that hold credentials were left out: %.300s. read_file asks a person for one.", strings.Join(k.credentials, ", "))
	}
	if k.cut {
		text = clip.Note(text, "This is cut after %d lines. For the rest, give a narrower path or glob.", len(k.lines))
	}
	return text
}

// display quotes a name that would not read as one line.
func display(name string) string {
	name = filepath.ToSlash(name)
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}
