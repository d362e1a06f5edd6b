// Package shell says which programs a shell command runs, without running it. [Script.Runs] serves the rules that
// forbid, and [Script.RunsOnly] those that allow.
//
// It reads bash. Package windows translates cmd and PowerShell into that, and package trace finds a script's files.
package shell

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// Script is a parsed command.
type Script struct {
	text  string
	tree  *syntax.File // of text, as bash reads it
	parts []part
	// opaque is set when the script does more than run its parts: it writes through a redirect,
	// sets a variable for later parts, or uses a value that is known only when it runs.
	opaque bool
	parsed int // bytes, over all nested shells
	// assigned has every NAME=value in the script, wherever it stands.
	assigned []bash.Word
}

// ErrSyntax means that a command cannot be read as bash.
var ErrSyntax = errors.New("the command cannot be parsed")

// Parse reads a command as bash does.
func Parse(command string) (*Script, error) {
	if len(command) > bash.MaxLength {
		return nil, fmt.Errorf("the command is longer than %d KiB", bash.MaxLength>>10)
	}
	s := &Script{text: command}
	var err error
	if s.parts, err = s.parse(command, 0); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSyntax, err)
	}
	return s, nil
}

// String returns the command as it was given to [Parse].
func (s *Script) String() string { return s.text }

// Tree is the syntax of a text as bash reads it. The caller must not change it, since the script's own is not parsed again.
func (s *Script) Tree(text string) (*syntax.File, error) {
	if text == s.text {
		return s.tree, nil
	}
	return treeOf(text, syntax.LangBash)
}

// parsers are pooled, since a parser is larger than the trees of most commands.
var (
	parsers   = sync.Pool{New: func() any { return new(syntax.Parser) }}
	newParser = syntax.NewParser()
)

func treeOf(text string, language syntax.LangVariant) (*syntax.File, error) {
	parser := parsers.Get().(*syntax.Parser)
	defer parsers.Put(parser)
	*parser = *newParser // Parse leaves a few fields as the last command had them.
	syntax.Variant(language)(parser)
	return parser.Parse(strings.NewReader(text), "")
}

var errNesting = errors.New("it nests too deeply")

func (s *Script) parse(command string, depth int) (parts []part, err error) {
	s.parsed += len(command)
	if s.parsed > bash.MaxNesting*bash.MaxLength {
		return nil, errNesting
	}
	if parts, err = s.parseAs(command, syntax.LangBash, depth); err != nil {
		return nil, err
	}
	for _, other := range bash.OtherReadings(command) {
		more, err := s.parseAs(other.Text, other.Language, depth)
		parts, s.opaque = append(parts, more...), s.opaque || err != nil
	}
	return parts, nil
}

func (s *Script) parseAs(command string, language syntax.LangVariant, depth int) (parts []part, err error) {
	file, err := treeOf(command, language)
	if err != nil {
		return nil, err
	}
	if s.tree == nil { // The command itself is the first to be parsed.
		s.tree = file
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
			s.assigned = append(s.assigned, bash.Assignment(n))
		case *syntax.Stmt:
			if words := bash.Words(n); len(words) > 0 {
				p, err := s.part(words, standardInput(n, piped[n]), depth)
				if err != nil {
					return nil, err
				}
				p.assigned = bash.Assignments(n)
				parts = append(parts, p)
			}
		}
	}
	return parts, nil
}

// isPlain reports whether a node is known to do nothing but join parts or spell their words.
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
	target := bash.Unquote(r.Word)
	if r.N != nil && strings.HasPrefix(r.N.Value, "{") { // {name}> sets a variable
		return false
	}
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
		return true
	case syntax.RdrIn:
		return target.IsFixed() && !strings.HasPrefix(target.Text, "/dev/tcp/") && !strings.HasPrefix(target.Text, "/dev/udp/")
	case syntax.DplIn, syntax.DplOut:
		return target.Known && bash.IsDescriptor(target.Text)
	default:
		return target.Known && target.Text == "/dev/null"
	}
}

// standardInput is the text that a statement is fed, where the command spells it out. A shell would run it.
func standardInput(stmt *syntax.Stmt, piped string) string {
	for _, r := range stmt.Redirs {
		if r.Op == syntax.WordHdoc {
			return bash.Unquote(r.Word).Text
		} else if r.Hdoc != nil {
			return bash.HereDocument(r.Hdoc)
		}
	}
	return piped
}

func echoed(stmt *syntax.Stmt) string {
	if words := bash.Words(stmt); len(words) > 1 && (words[0].Text == "echo" || words[0].Text == "printf") {
		return strings.ReplaceAll(bash.JoinWords(bash.AfterOptions(words[1:])), `\n`, "\n")
	}
	return standardInput(stmt, "") // as in cat <<EOF | sh
}
