// Package shell says which programs a shell command runs and which files it touches, without running it.
package shell

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxLength is the longest argument that Linux passes to a shell. It also bounds the parser's recursion.
	maxLength = 128 << 10
	// maxNesting bounds wrappers and shells within shells.
	maxNesting = 16
)

// Script is a parsed command.
type Script struct {
	text  string
	parts []part
	// opaque is set when the script does more than run its parts: it writes through a redirect,
	// sets a variable for later parts, or uses a value that is known only when it runs.
	opaque bool
	parsed int // bytes, over all nested shells
	// assigned has every NAME=value in the script, wherever it stands.
	assigned []word
}

// part is one program with its arguments, and what it in turn runs, as sudo and sh -c do.
type part struct {
	words []word
	inner []part
	// assigned has the NAME=value words before the program. Its inner parts inherit them.
	assigned []word
	// transparent is set for a wrapper that adds nothing to what its inner parts may do.
	transparent bool
}

// Parse reads a command as bash does.
func Parse(command string) (*Script, error) {
	if len(command) > maxLength {
		return nil, fmt.Errorf("the command is longer than %d KiB", maxLength>>10)
	}
	s := &Script{text: command}
	var err error
	if s.parts, err = s.parse(command, 0); err != nil {
		return nil, fmt.Errorf("the command cannot be parsed: %w", err)
	}
	return s, nil
}

var errNesting = errors.New("it nests too deeply")

func (s *Script) parse(command string, depth int) (parts []part, err error) {
	s.parsed += len(command)
	if s.parsed > maxNesting*maxLength {
		return nil, errNesting
	}
	if parts, err = s.parseAs(command, syntax.LangBash, depth); err != nil {
		return nil, err
	}
	for _, other := range otherReadings(command) {
		more, err := s.parseAs(other.text, other.language, depth)
		parts, s.opaque = append(parts, more...), s.opaque || err != nil
	}
	return parts, nil
}

type reading struct {
	text     string
	language syntax.LangVariant
}

// returnLetter stands for a carriage return, which the parser takes for a space, and a shell for a letter.
const returnLetter = "\uE000"

var commentEndingInBackslash = regexp.MustCompile(`(#[^\n]*)\\\n`)

// otherReadings covers the spellings on which the parser, bash and dash disagree about where a command ends.
// The parts of every reading count.
func otherReadings(command string) (readings []reading) {
	add := func(text string) {
		if text != command {
			readings = append(readings, reading{text, syntax.LangBash})
		}
	}
	lettered := strings.ReplaceAll(command, "\r", returnLetter)
	add(commentEndingInBackslash.ReplaceAllString(lettered, "$1\n"))
	if strings.Contains(command, "<<") {
		add(strings.ReplaceAll(lettered, "\\\n", ""))
	}
	add(windowsProgram.ReplaceAllStringFunc(command, forwardSlashes)) // the tool may be a Windows shell
	if strings.Contains(command, "&>") || strings.Contains(command, "$'") {
		readings = append(readings, reading{strings.ReplaceAll(command, "&>", "& >"), syntax.LangPOSIX})
	}
	return readings
}

func (s *Script) parseAs(command string, language syntax.LangVariant, depth int) (parts []part, err error) {
	file, err := syntax.NewParser(syntax.Variant(language)).Parse(strings.NewReader(command), "")
	if err != nil {
		return nil, err
	}
	piped := map[*syntax.Stmt]string{}
	for node := range syntax.Preorder(file) {
		s.opaque = s.opaque || !isPlain(node)
		switch n := node.(type) {
		case *syntax.BinaryCmd:
			if n.Op == syntax.Pipe || n.Op == syntax.PipeAll {
				piped[n.Y] = echoed(n.X)
			}
		case *syntax.Assign:
			s.assigned = append(s.assigned, assignment(n))
		case *syntax.Stmt:
			if words := wordsOf(n); len(words) > 0 {
				p, err := s.part(words, standardInput(n, piped[n]), depth)
				if err != nil {
					return nil, err
				}
				p.assigned = assignmentsOf(n)
				parts = append(parts, p)
			}
		}
	}
	return parts, nil
}

// isPlain lists what is known to do nothing but join parts and spell their words.
func isPlain(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block,
		*syntax.IfClause, *syntax.TimeClause, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		return true
	case *syntax.CallExpr:
		return len(n.Args) > 0 // or its assignments outlast it
	case *syntax.Assign:
		return !n.Append && n.Index == nil && n.Array == nil
	case *syntax.Redirect:
		return onlyReads(n)
	}
	return false
}

func onlyReads(r *syntax.Redirect) bool {
	target := resolve(r.Word)
	if r.N != nil && strings.HasPrefix(r.N.Value, "{") { // {name}> sets a variable
		return false
	}
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
		return true
	case syntax.RdrIn:
		return target.isFixed() && !strings.HasPrefix(target.text, "/dev/tcp/") && !strings.HasPrefix(target.text, "/dev/udp/")
	case syntax.DplIn, syntax.DplOut:
		return target.known && isDescriptor(target.text)
	default:
		return target.known && target.text == "/dev/null"
	}
}

// isDescriptor reports whether the target of >& or <& names a descriptor to copy or to close, and so no file.
func isDescriptor(target string) bool { return strings.Trim(target, "0123456789-") == "" }

// standardInput is the text that a statement is fed, where the command spells it out. A shell would run it.
func standardInput(stmt *syntax.Stmt, piped string) string {
	for _, r := range stmt.Redirs {
		if r.Op == syntax.WordHdoc {
			return resolve(r.Word).text
		} else if r.Hdoc != nil {
			return hereDocument(r.Hdoc)
		}
	}
	return piped
}

func echoed(stmt *syntax.Stmt) string {
	if words := wordsOf(stmt); len(words) > 1 && (words[0].text == "echo" || words[0].text == "printf") {
		return strings.ReplaceAll(spaced(afterOptions(words[1:])), `\n`, "\n")
	}
	return standardInput(stmt, "") // as in cat <<EOF | sh
}
