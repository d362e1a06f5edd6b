package shell

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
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
}

// UnknownPart stands in a file's path for text that is known only when the command runs.
const UnknownPart = placeholder

// Files lists the files that the script may read or write, in order and without repeats.
func (s *Script) Files() (files []File) {
	tree, err := syntax.NewParser().Parse(strings.NewReader(s.text), "")
	if err != nil {
		return nil
	}
	for node := range syntax.Preorder(tree) {
		r, ok := node.(*syntax.Redirect)
		if !ok || r.Op != syntax.RdrIn && onlyReads(r) {
			continue
		}
		w := resolve(r.Word)
		files = append(files, File{Path: path.Clean(w.text), Write: r.Op != syntax.RdrIn, Unknown: !w.known})
	}
	return files
}
