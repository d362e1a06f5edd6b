// Package toolcall finds the shell command and the files in a tool call's arguments. It knows the names that the
// common agents give to their tools and arguments, and nothing of sessions or conditions.
package toolcall

import (
	"errors"
	"path"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/files"
	"github.com/agentlog/agentlog/internal/shell/trace"
)

// maxPathBytes bounds what the paths of one call grow by when each gets its folder before it.
const maxPathBytes = 16 << 20

// ErrTooManyFiles is the error for a call whose files would take too much memory to list.
var ErrTooManyFiles = errors.New("the call names too many files")

// Call is a tool call, with what is needed to find its files.
type Call struct {
	Tool, Args string
	// Effect is the tool's, which says whether it only reads the files that it is given.
	Effect eventlog.Effect
	// Folder is the session's working folder.
	Folder *files.Folder
}

// Paths lists the files that the call's arguments name, whatever it does with them.
func (c Call) Paths() ([]files.File, error) {
	args, err := parseArguments(c.Args)
	if err != nil {
		return nil, err
	}
	names := slices.Concat(args.texts(pathArguments...), args.openAIPatchFiles())
	found, err := locate(args.enter(c.Folder, workdirArguments), each(names, trace.File{}))
	for i := range found {
		if written := path.Clean(names[i]); written != found[i].Path {
			found[i].Written = written
		}
	}
	return found, err
}

// Touched lists the files that the call reads or writes, by its arguments and by its command.
// The caller passes the command, since it has usually read that already.
func (c Call) Touched(line Command) ([]files.File, error) {
	args, err := c.arguments(line)
	if err != nil {
		return nil, err
	}
	folder := args.enter(c.Folder, workdirArguments)
	var named []trace.File
	if line.Text != "" {
		script, err := Parse(line.Bash)
		if err != nil {
			return nil, err
		}
		folder, args = args.enter(folder, folderArguments), args.without(folderArguments)
		if line.Windows {
			named = trace.WindowsFiles(script)
		} else {
			named = trace.Files(script)
		}
	}
	found, err := locate(folder, append(named, args.files(c.Tool, c.Effect)...))
	seen := map[trace.File]bool{}
	return slices.DeleteFunc(found, func(f files.File) bool {
		repeated := seen[f.File]
		seen[f.File] = true
		return repeated
	}), err
}

// IsInside reports whether a path, as the call's command would take it, leads to the working folder or below it.
func (c Call) IsInside(line Command, dir string) bool {
	args, err := c.arguments(line)
	folder := args.enter(args.enter(c.Folder, workdirArguments), folderArguments)
	return err == nil && folder.Locate(trace.File{Path: dir}).Inside()
}

// arguments returns the call's arguments. It reuses those that were parsed to find the command.
func (c Call) arguments(line Command) (arguments, error) {
	if line.args != nil {
		return line.args, nil
	}
	return parseArguments(c.Args)
}

func locate(folder *files.Folder, named []trace.File) ([]files.File, error) {
	found, size := make([]files.File, len(named)), 0
	for i, name := range named {
		found[i] = folder.Locate(name)
		if size += len(found[i].Path) - len(name.Path); size > maxPathBytes {
			return nil, ErrTooManyFiles
		}
	}
	return found, nil
}
