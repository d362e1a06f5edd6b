// Package trace says which files a shell command may read or write, without running it.
//
// A tracer follows every branch of the script (statements.go), keeps track of the folder and the variables (state.go),
// and expands each program's arguments (expand.go). The tables in utilities*.go and cmdlets.go say what a program does
// with its arguments. To teach the package a new program, add a row to one of them.
package trace

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell"
	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// File is a file that a command reads or writes. One that is both read and written is listed twice.
type File struct {
	// Path is clean and has forward slashes. It is absolute, begins with ~, or is relative to the folder in which
	// the command starts.
	Path string
	// Write is set if the file is created, changed or removed. Otherwise its content is read.
	Write bool
	// Glob is set if Path is a doublestar pattern, in which a backslash escapes the next character.
	// The pattern has no {a,b} alternatives.
	Glob bool
	// Tree is set if everything below Path is meant too, should Path be a folder.
	Tree bool
	// Unknown is set if a part of Path is known only when the command runs. Each such part is spelled as
	// [UnknownPart]. It may hold slashes and "..", so the file may be anywhere.
	Unknown bool
	// Guessed is set if Path only looks like a file, as an argument of a program that this package does not know.
	// A rule on a file's name should see it, but it is no evidence that a command has left its scope.
	Guessed bool
	// Indirect is set if the file is only handed to a program, which is not known to show or copy what is in it.
	// That is so of the key in ssh -i, and of the file in node --env-file.
	Indirect bool
	// Removal says whether a file that is written is removed.
	Removal Removal
}

// Removal is how much of a file or a folder is removed.
type Removal uint8

// RemovesSome is for a folder of which only the files that pass some test are removed, as by find -empty -delete.
const (
	RemovesNothing Removal = iota
	RemovesSome
	RemovesAll
)

// UnknownPart stands in a file's path for text that is known only when the command runs.
const UnknownPart = bash.Unknown

// The work of following one command is bounded. It is counted in bytes of text that are parsed or expanded,
// plus a fixed cost for each statement and each file.
const (
	maxWork       = 1 << 20
	statementCost = 32
	fileCost      = 256
	maxPath       = 4096
)

// Files lists the files that the script may read or write, in order and without repeats.
func Files(s *shell.Script) []File { return filesOf(s, false) }

// WindowsFiles is [Files] for a script that was translated from cmd or PowerShell, where names such as ni and cp are
// that shell's own.
func WindowsFiles(s *shell.Script) []File { return filesOf(s, true) }

func filesOf(s *shell.Script, windows bool) []File {
	t, text := newTracer(s, maxWork), withoutMarks(s.String())
	t.script(text, frame{state: startState, windows: windows})
	if t.exhausted() {
		// One pass that follows no loop, variable or cd still finds the names that the command spells out.
		t = newTracer(s, 4*maxWork)
		t.flat = true
		t.touchAnything()
		t.script(text, frame{state: new(state), windows: windows})
	}
	return slices.DeleteFunc(t.files, func(file File) bool {
		certain := file
		certain.Guessed, certain.Indirect, certain.Removal = false, false, RemovesNothing
		return (file.Guessed || file.Indirect) && t.seen[certain]
	})
}

// access says what is done to a file.
type access uint8

const (
	read access = 1 << iota
	write
	tree
	guessed
	indirect
	removed
	selected // only some of the files of a tree are meant

	remove = write | removed
)

func (how access) removal() Removal {
	switch {
	case how&removed == 0:
		return RemovesNothing
	case how&selected != 0 && how&tree != 0:
		return RemovesSome
	}
	return RemovesAll
}

// touchAnything records that any file at all may be read or written.
func (t *tracer) touchAnything() { t.record("", bash.Unknown, read|write) }

// stream matches the names under which programs open their own streams, and the devices that hold no data.
var stream = regexp.MustCompile(`^/(dev/(null|zero|full|u?random|tty|std(in|out|err)|fd/\d+)|proc/self/fd/\d+)$`)

// record notes an access to a name that is given in the folder dir.
func (t *tracer) record(dir, name string, how access) {
	if name == "" || t.exhausted() {
		return
	}
	full := locate(dir, name)
	t.work -= len(full)
	if stream.MatchString(full) {
		return
	}
	for strings.HasSuffix(full, "/"+anyDepth) {
		full, how = cmp.Or(strings.TrimSuffix(full, "/"+anyDepth), "/"), how|tree
		if !t.allFiles {
			how |= selected
		}
	}
	file := File{Tree: how&tree != 0, Unknown: isUnknown(full), Guessed: how&guessed != 0, Indirect: how&indirect != 0}
	if rest, relative := strings.CutPrefix(full, startDir); relative {
		full = path.Clean("./" + rest)
	}
	file.Path, file.Glob = globOf(full)
	t.add(file, how)
	if file.Glob && !strings.ContainsAny(full, anyText+anyChar) {
		// A pattern that matches nothing is passed on as it is, which is how app/[id]/page.tsx is found.
		file.Path, file.Glob = unmark(full), false
		t.add(file, how)
	}
}

func (t *tracer) add(file File, how access) {
	for _, one := range []access{read, write} {
		if file.Write = one == write; how&one != 0 && !t.seen[file] {
			t.seen[file] = true
			t.files = append(t.files, file)
			t.work -= fileCost
		}
	}
	if how&removed != 0 { // The file may have been listed before, as one that is only changed.
		for i, listed := range slices.Backward(t.files) {
			if listed.Removal = RemovesNothing; listed == file {
				t.files[i].Removal = max(t.files[i].Removal, how.removal())
				return
			}
			t.work--
		}
	}
}
