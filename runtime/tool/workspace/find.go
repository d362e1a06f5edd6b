package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/tool/internal/clip"
)

const (
	maxListed  = 1000
	maxMatches = 200
	maxExcerpt = 500
)

type listArgs struct {
	Path string `json:"path,omitempty" jsonschema:"The folder, relative to the workspace; all of the workspace if left out"`
	Glob string `json:"glob,omitempty" jsonschema:"Only names or paths that match, such as *.go or src/**/*.ts"`
}

func (w *Workspace) listFiles(ctx context.Context, _ runtime.Call, args listArgs) (_ string, err error) {
	defer explain(&err, "list", cmp.Or(args.Path, "."))
	walk, err := w.newWalk(ctx, args.Path, args.Glob, maxListed)
	if err != nil {
		return "", err
	}
	err = walk.run(ctx, func(at place, info fs.FileInfo) {
		if info.IsDir() {
			at.name += separator
		}
		walk.add(display(at.name))
	})
	sorting.Strings(walk.lines)
	return walk.text(), err
}

type searchArgs struct {
	Pattern string `json:"pattern" jsonschema:"A regular expression in RE2 syntax, tried on each line. Start it with (?i) to ignore case"`
	Path    string `json:"path,omitempty" jsonschema:"The file or folder, relative to the workspace; all of the workspace if left out"`
	Glob    string `json:"glob,omitempty" jsonschema:"Only files whose name or path matches, such as *.go or src/**/*.ts"`
}

func (w *Workspace) search(ctx context.Context, _ runtime.Call, args searchArgs) (_ string, err error) {
	defer explain(&err, "search", cmp.Or(args.Path, "."))
	pattern, err := regexp.Compile(args.Pattern)
	if err != nil {
		return "", err
	}
	walk, err := w.newWalk(ctx, args.Path, args.Glob, maxMatches)
	if err != nil {
		return "", err
	}
	isCredential := w.credentialTest()
	err = walk.run(ctx, func(at place, info fs.FileInfo) {
		named := at.name == walk.top.name
		if !named && !info.Mode().IsRegular() {
			return
		}
		if isCredential(at.name) {
			walk.credentials = append(walk.credentials, display(at.name))
			return
		}
		text, err := w.readText(at)
		if err != nil && (named || !errors.Is(err, errBinary)) {
			walk.skip(at.name, err)
		}
		n := 0
		for line := range strings.Lines(strings.TrimPrefix(text, byteOrderMark)) {
			if walk.cut || ctx.Err() != nil {
				return
			}
			n++
			line = strings.TrimRight(line, "\r\n")
			if match := pattern.FindStringIndex(line); match != nil {
				walk.add(fmt.Sprintf("%s:%d:%s", display(at.name), n, w.excerpt(line, match[0])))
			}
		}
	})
	return w.found.mask(walk.text()), err
}

// excerpt shortens a long line to the part around an offset.
func (w *Workspace) excerpt(line string, at int) string {
	if len(line) <= maxExcerpt {
		return line
	}
	part, start := clip.Around(line, at, maxExcerpt, w.wholeSecrets())
	if start+len(part) < len(line) {
		part += "[…]"
	}
	if start > 0 {
		part = "[…]" + part
	}
	return part
}
