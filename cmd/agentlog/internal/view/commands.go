package view

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var plainWord = regexp.MustCompile(`^[\w.=-]+$`)

// IsPlainWord reports whether a shell takes a word as it is.
func IsPlainWord(word string) bool { return plainWord.MatchString(word) }

// CommandLine returns an agentlog command that is safe to paste into a shell, whatever the operands hold.
func CommandLine(name string, operands []string, flags ...string) string {
	words := slices.Concat(operands, flags)
	if slices.ContainsFunc(operands, func(word string) bool { return strings.HasPrefix(word, "-") }) {
		words = slices.Concat(flags, []string{"--"}, operands)
	}
	for i, word := range words {
		words[i] = Quote(word)
	}
	return "agentlog " + name + " " + strings.Join(words, " ")
}

// Quote returns a word as it must be typed into a shell.
func Quote(word string) string {
	if !IsPlainWord(word) {
		word, _ = syntax.Quote(word, syntax.LangBash) // This fails only on a zero byte, which no argument can have.
	}
	return word
}

// ShowCommand returns the command that shows one turn.
func ShowCommand(id, source string, turn int) string {
	return CommandLine("show", []string{id, source}, "--turn", strconv.Itoa(turn))
}
