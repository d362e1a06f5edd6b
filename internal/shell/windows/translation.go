// Package windows translates cmd and PowerShell into bash, so that one parser and one set of rules serve every shell.
// A translation keeps the programs, their arguments and their redirects. It does not keep how they are joined.
package windows

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// Unreadable is the program that stands in a translation for code that cannot be read.
const Unreadable = "<unreadable>"

// unreadableScript is the translation of a script of which nothing can be read.
var unreadableScript = quote(Unreadable)

// InBash returns a command of the named shell in bash. Any shell but cmd and PowerShell is taken for bash.
func InBash(shell, command string) string {
	switch bash.ProgramName(shell) {
	case "cmd":
		return fromCmd(command)
	case "powershell", "pwsh":
		return fromPowerShell(command)
	}
	return command
}

// translation is a bash script that is being written.
type translation struct{ lines []string }

func (t *translation) String() string { return strings.Join(t.lines, "\n") }

// redirect is a bash operator, such as >>, with its file.
type redirect struct {
	operator string
	file     bash.Word
}

// add writes one program with its arguments.
func (t *translation) add(words []bash.Word, redirects []redirect) {
	var texts []string
	for _, w := range words {
		texts = append(texts, spelledInBash(w))
	}
	for _, r := range redirects {
		texts = append(texts, r.operator+spelledInBash(r.file))
	}
	if len(texts) > 0 {
		t.lines = append(t.lines, strings.Join(texts, " "))
	}
}

// addAssignment records that the script sets an environment variable.
func (t *translation) addAssignment(name string, value bash.Word) {
	if syntax.ValidName(name) {
		t.lines = append(t.lines, name+"="+spelledInBash(value))
	}
}

// addUnreadable records that the script runs something that cannot be read.
func (t *translation) addUnreadable() { t.lines = append(t.lines, unreadableScript) }

// addOpaque records that the script does more than run programs, as a loop or an assignment does.
func (t *translation) addOpaque() { t.lines = append(t.lines, "_=") }

// spelledInBash quotes a word. Its unknown parts stay unknown, and * and ? stay wildcards, since on Windows it is the
// program that expands them, quoted or not.
func spelledInBash(w bash.Word) string {
	home, text := "", w.Text
	if strings.HasPrefix(text, "~/") || strings.HasPrefix(text, `~\`) {
		home, text = "~/", text[len("~/"):]
	}
	text = quote(text)
	if !w.Known {
		text = strings.ReplaceAll(text, bash.Unknown, `'"`+bash.Unknown+`"'`)
	}
	if !strings.ContainsAny(w.Text, " \t\n") {
		text = unquoteWildcards.Replace(text)
	}
	return home + text
}

var unquoteWildcards = strings.NewReplacer("*", "'*'", "?", "'?'")

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// joinCommandLine joins arguments as Windows does to start a program: it quotes those that have spaces.
func joinCommandLine(args []bash.Word) string {
	texts := make([]string, len(args))
	for i, arg := range args {
		if texts[i] = arg.Text; arg.Text == "" || strings.ContainsAny(arg.Text, " \t") {
			texts[i] = `"` + arg.Text + `"`
		}
	}
	return strings.Join(texts, " ")
}

// splitCommandLine splits a command line as a Windows program does, at the spaces outside double quotes.
func splitCommandLine(line string) (words []bash.Word) {
	quoted := false
	for _, field := range strings.FieldsFunc(line, func(r rune) bool {
		quoted = quoted != (r == '"')
		return !quoted && (r == ' ' || r == '\t')
	}) {
		words = append(words, bash.NewWord(strings.ReplaceAll(field, `"`, "")))
	}
	return words
}
