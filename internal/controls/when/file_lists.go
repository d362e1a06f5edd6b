package when

import (
	"errors"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/agentlog/agentlog/internal/controls/files"
	"github.com/agentlog/agentlog/internal/controls/toolcall"
	"github.com/agentlog/agentlog/internal/shell/trace"
)

// The variables that are lists of files.
const (
	pathsName  = "paths"
	readsName  = "reads"
	writesName = "writes"
	// removesName has those of writes that are removed.
	removesName = "removes"
	// directReadsName leaves out of reads the files that a command only hands to a program.
	directReadsName = "direct_reads"
)

func isFileList(name string) bool {
	return name == pathsName || name == readsName || name == writesName || name == directReadsName || name == removesName
}

// callFiles is what a [Scope] has worked out about the files of its call.
type callFiles struct {
	folder *files.Folder
	// Each list is nil until it is asked for.
	paths, reads, directReads, writes, removes *fileList
	// byName finds the file that a text in a list stands for.
	byName map[string]*files.File
	// worst is set while the scope shows the worst that the call's files may turn out to be.
	worst bool
}

type fileList struct {
	files []files.File
	err   error
	// value is the list as a condition has been given it, if one has.
	value ref.Val
}

func (c *callFiles) list(name string) **fileList {
	switch name {
	case pathsName:
		return &c.paths
	case readsName:
		return &c.reads
	case directReadsName:
		return &c.directReads
	case removesName:
		return &c.removes
	}
	return &c.writes
}

func (s *Scope) fileList(name string) fileList {
	list := s.files.list(name)
	switch {
	case *list != nil:
	case name == pathsName:
		found, err := s.Paths()
		*list = &fileList{files: found, err: err}
	case name == removesName:
		written := s.fileList(writesName)
		*list = &fileList{files: files.Removed(written.files), err: written.err}
	default:
		found, err := s.Touched()
		reads := only(found, func(f files.File) bool { return !f.Write })
		s.files.reads = &fileList{files: reads, err: err}
		s.files.directReads = &fileList{files: only(reads, func(f files.File) bool { return !f.Indirect }), err: err}
		s.files.writes = &fileList{files: only(found, func(f files.File) bool { return f.Write }), err: err}
	}
	return **list
}

// only returns the files that pass a test, and copies none if they all do.
func only(all []files.File, keep func(files.File) bool) []files.File {
	drop := func(f files.File) bool { return !keep(f) }
	switch {
	case !slices.ContainsFunc(all, keep):
		return nil
	case !slices.ContainsFunc(all, drop):
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), drop)
}

var noFiles = native([]string{})

// fileValue is a list of files as a condition sees it: as their paths.
func (s *Scope) fileValue(name string) ref.Val {
	list := s.fileList(name)
	if list.err != nil {
		return types.WrapErr(list.err)
	}
	if len(list.files) == 0 {
		return noFiles
	}
	if s.files.byName == nil {
		s.files.byName = map[string]*files.File{}
	}
	paths := make([]string, len(list.files))
	for i, f := range list.files {
		paths[i] = f.Path
		if twin, ok := s.files.byName[f.Path]; !ok || f.Write && f.Tree || !twin.Tree {
			s.files.byName[f.Path] = &list.files[i]
		}
	}
	value := native(paths)
	(*s.files.list(name)).value = value
	return value
}

// filesOf returns the files of a value that is one of the call's lists as it is, and otherwise nil.
func (c *callFiles) filesOf(value ref.Val) []files.File {
	for _, list := range []*fileList{c.paths, c.reads, c.directReads, c.writes, c.removes} {
		if list != nil && list.value == value {
			return list.files
		}
	}
	return nil
}

// maxWorstFiles bounds the files that the globs of one list may stand for.
const maxWorstFiles = 100_000

// worstCase returns a scope in which each uncertain file turns out badly for the call, or nil if all are certain. A
// glob then also stands for the names that the condition mentions. A file that is known only at run time stands for
// those too, and for one that matches nothing.
func (c *Condition) worstCase(s *Scope) *Scope {
	uncertain := func(f files.File) bool {
		return f.Unknown || f.Glob || f.Tree && f.Write || f.HasGuesses() || c.files.namesHome
	}
	if !c.files.any(s, uncertain) {
		return nil
	}
	worst := *s
	worst.values, worst.files = nil, callFiles{folder: s.folder(), worst: true}
	for _, name := range c.files.lists {
		list := s.fileList(name)
		list.files = slices.Clone(list.files)
		for _, f := range list.files {
			if len(list.files) > maxWorstFiles {
				list.err = errors.Join(list.err, toolcall.ErrTooManyFiles)
				break
			}
			list.files = append(list.files, c.files.covered(f)...)
			if f.Unknown {
				list.files = append(list.files, s.folder().Locate(trace.File{Path: trace.UnknownPart, Unknown: true}))
			}
		}
		*worst.files.list(name) = &list
	}
	return &worst
}
