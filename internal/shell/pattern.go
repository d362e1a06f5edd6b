package shell

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// pattern is what a rule looks for: a program with its first arguments, and the assignments before it.
type pattern struct {
	assigned []string
	words    []string
	program  string // the name of the first word
}

// CheckPattern returns an error unless a pattern is one program, with or without arguments.
func CheckPattern(text string) error {
	_, err := ParsePatterns(text)
	return err
}

// Patterns is a list of programs, each with its first arguments.
type Patterns []pattern

// ParsePatterns reads a list of patterns.
func ParsePatterns(texts ...string) (Patterns, error) {
	patterns := make(Patterns, len(texts))
	for i, text := range texts {
		words := strings.Fields(text)
		if strings.ContainsAny(text, "|&;<>()$`'\"\\\n") {
			words = quotedWords(text)
		}
		if len(words) == 0 {
			return nil, fmt.Errorf("%.60q is not one program with its arguments, so no part of a command could match it", text)
		}
		patterns[i] = patternOf(words)
	}
	return patterns, nil
}

func patternOf(words []string) pattern {
	program := slices.IndexFunc(words, func(text string) bool { return !syntax.ValidName(bash.VariableOf(text)) || !bash.IsAssignment(text) })
	if program < 0 {
		return pattern{assigned: words}
	}
	if program == 0 && len(words) > 2 && words[0] == "env" && bash.IsAssignment(words[1]) { // env A=1 make means the same as A=1 make
		if p := patternOf(words[1:]); len(p.words) > 0 {
			return p
		}
	}
	return pattern{words[:program], words[program:], bash.ProgramName(words[program])}
}

func quotedWords(text string) (texts []string) {
	text = bash.WindowsProgram.ReplaceAllStringFunc(text, func(program string) string {
		if strings.ContainsAny(text, `'"`) {
			return program
		}
		return strings.ReplaceAll(program, `\`, `\\`)
	})
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil || len(file.Stmts) != 1 || len(file.Stmts[0].Redirs) > 0 {
		return nil
	}
	for _, w := range append(bash.Assignments(file.Stmts[0]), bash.Words(file.Stmts[0])...) {
		if !w.Known {
			return nil
		}
		texts = append(texts, w.Text)
	}
	return texts
}

// wildcard returns what comes before a * that stands for any ending, as in +* and --force*.
// The * of rm -rf *, /*, .* and *.log is the shell's own, and matches only itself.
func wildcard(want string) (prefix string, ok bool) {
	prefix, ok = strings.CutSuffix(want, "*")
	return prefix, ok && prefix != "" && !strings.Contains(prefix, "*") && !strings.ContainsAny(prefix[len(prefix)-1:], `/\.`)
}

// matchesWord reports whether a word is the one that a forbidding pattern wants.
func matchesWord(w bash.Word, want string) bool {
	prefix, isWildcard := wildcard(want)
	return w.Text == want || isWildcard && strings.HasPrefix(w.Text, prefix)
}
