package team

import (
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/shell"
)

// This file reads a model's shell commands for common mistakes. It is not a sandbox.

// gitWrites would throw work away, or change what the worktree shares with the user's checkout, such as its stash.
var gitWrites = strings.Split("git add,git am,git checkout,git cherry-pick,git clean,git commit,git merge,git mv,git pull,"+
	"git rebase,git reset,git restore,git revert,git rm,git stash,git switch,git update-index,git update-ref", ",")

func patterns(commands ...string) shell.Patterns {
	parsed, _ := shell.ParsePatterns(commands...) // they are well formed
	return parsed
}

func leavesGitAlone(command string) error {
	script, err := shell.Parse(command)
	if err != nil {
		return err
	}
	runs := func(command string) bool {
		does, _ := script.Runs(patterns(command))
		return does
	}
	writes, err := script.Runs(patterns(gitWrites...))
	if err != nil {
		return err
	}
	if writes && (!runs("mktemp") || !runs("git init")) {
		return errors.New("the team makes the commits, so git is here only for looking: status, diff, log, show. " +
			"A test may make a repository of its own, with mktemp -d and git init in the same command")
	}
	return nil
}

var (
	// alwaysSucceed lists programs that exit with 0 whatever their arguments. filters lists those that do so at the end of
	// a pipe.
	alwaysSucceed = []string{"true", ":", "exit", "echo", "printf", "pwd", "cd", "sleep", "date"}
	filters       = []string{"cat", "tee", "head", "tail", "wc", "sort"}
)

// cannotFail reports whether a command exits with 0 whatever the program under test does. When in doubt it reports
// false.
func cannotFail(command string) bool {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return false
	}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok {
			if words := wordsOf(call); words[0] == "set" || words[0] == "exit" && !slices.Equal(words[1:], []string{"0"}) {
				return false // it may end early
			}
		}
	}
	return lastSucceeds(file.Stmts, alwaysSucceed)
}

func lastSucceeds(list []*syntax.Stmt, programs []string) bool {
	if len(list) == 0 {
		return true
	}
	stmt := list[len(list)-1]
	if stmt.Negated {
		return false
	}
	one := func(s *syntax.Stmt, programs []string) bool { return lastSucceeds([]*syntax.Stmt{s}, programs) }
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		words := wordsOf(cmd)
		bare := words[0] == "ls" && !slices.ContainsFunc(words[1:], func(word string) bool { return !strings.HasPrefix(word, "-") })
		return bare || slices.Contains(programs, words[0]) || slices.Equal(words, []string{"bash", initFile})
	case *syntax.BinaryCmd:
		switch cmd.Op {
		case syntax.AndStmt:
			return one(cmd.X, alwaysSucceed) && one(cmd.Y, alwaysSucceed)
		case syntax.OrStmt:
			return one(cmd.X, alwaysSucceed) || one(cmd.Y, alwaysSucceed)
		default:
			return one(cmd.Y, slices.Concat(alwaysSucceed, filters))
		}
	case *syntax.Block:
		return lastSucceeds(cmd.Stmts, alwaysSucceed)
	case *syntax.Subshell:
		return lastSucceeds(cmd.Stmts, alwaysSucceed)
	case *syntax.IfClause:
		for ; cmd != nil; cmd = cmd.Else {
			if !lastSucceeds(cmd.Then, alwaysSucceed) {
				return false
			}
		}
		return true
	}
	return false
}

// wordsOf returns the words of a simple command. A word that is not a literal is empty, and so is the only word of a
// bare assignment.
func wordsOf(call *syntax.CallExpr) []string {
	words := make([]string, max(len(call.Args), 1))
	for i, arg := range call.Args {
		words[i] = arg.Lit()
	}
	return words
}
