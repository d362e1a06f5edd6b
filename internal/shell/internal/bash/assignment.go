package bash

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Assignments returns the NAME=value words before a statement's program.
func Assignments(stmt *syntax.Stmt) (words []Word) {
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		for _, assign := range call.Assigns {
			words = append(words, Assignment(assign))
		}
	}
	return words
}

// Assignment returns an assignment as one NAME=value word.
func Assignment(assign *syntax.Assign) Word {
	w := Word{Known: true}
	if assign.Value != nil {
		w = Unquote(assign.Value)
	}
	if assign.Name != nil { // in export "A=1", the value is the whole assignment
		w.Text = assign.Name.Value + "=" + w.Text
	}
	return w
}

// IsAssignment reports whether a text is NAME=value. It goes by env, which takes almost any text for a name.
func IsAssignment(text string) bool {
	name, _, found := strings.Cut(text, "=")
	return found && !strings.HasPrefix(name, "-") && !strings.ContainsAny(name, " \t\n")
}

// VariableOf returns the NAME of NAME=value.
func VariableOf(assignment string) string {
	name, _, _ := strings.Cut(assignment, "=")
	return name
}
