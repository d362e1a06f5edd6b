package windows

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

var (
	cmdVariable = regexp.MustCompile(`%[\w()]+(:[^%\n]*)?%|![\w]+!`)
	// cmdLoopVariable is expanded only in a for loop. Elsewhere it is text, as in git log --format=%h.
	cmdLoopVariable = regexp.MustCompile(`%%?(~\w*)?[A-Za-z]`)
	cmdRedirect     = regexp.MustCompile(`^\d?([<>]&\d|>>?|<)`)
)

// fromCmd translates a command line of cmd.exe into a bash script that runs the same programs.
func fromCmd(line string) string {
	if len(line) > bash.MaxLength {
		return unreadableScript
	}
	r := &cmdReader{rest: cmdVariable.ReplaceAllLiteralString(line, bash.Unknown)}
	for r.rest != "" {
		r.command()
	}
	return r.String()
}

// maxPrefix is the most words that are searched for the start keyword, as in if not a equ b start.
const maxPrefix = 16

// cmdReader reads just enough of cmd.exe's language to find its commands.
type cmdReader struct {
	translation
	rest   string
	open   int // brackets
	inLoop bool
}

// command reads up to the next &, |, bracket or line end.
func (r *cmdReader) command() {
	var (
		words     []bash.Word
		redirects []redirect
	)
	for r.rest = strings.TrimLeft(r.rest, " \t\r@,;"); r.rest != ""; r.rest = strings.TrimLeft(r.rest, " \t\r") {
		opens := r.rest[0] == '(' && (len(words) == 0 || isOneOf(words[0], "if", "else", "for", "do"))
		if opens || r.ends(r.rest[0]) {
			r.separator(opens, words)
			break
		}
		redirection := cmdRedirect.FindStringSubmatch(r.rest)
		if redirection == nil {
			if words = append(words, r.word()); isOneOf(words[len(words)-1], "start") && len(words) <= maxPrefix && len(r.program(words)) == 0 {
				r.rest = r.rest[len(cmdStartOptions.FindString(r.rest)):]
			}
			continue
		}
		if r.rest = strings.TrimLeft(r.rest[len(redirection[0]):], " \t"); !strings.Contains(redirection[1], "&") {
			file := r.word()
			if isOneOf(file, "nul") {
				file.Text = "/dev/null"
			}
			redirects = append(redirects, redirect{redirection[1], file})
		}
	}
	if words = r.program(words); len(words) > 0 && strings.Contains(bash.ProgramName(words[0].Text), bash.Unknown) {
		r.addUnreadable()
	}
	if len(words) > 1 && isOneOf(words[0], "set") {
		name, value, _ := strings.Cut(bash.JoinWords(words[1:]), "=")
		r.addAssignment(name, bash.NewWord(value))
	}
	r.add(words, redirects)
}

// cmdStartOptions are the switches of start, and the window's title, which is the first word in quotes.
var cmdStartOptions = regexp.MustCompile(`(?i)^` + cmdSwitches + `(?:[ \t]+"[^"\n]*")?` + cmdSwitches)

const cmdSwitches = `(?:[ \t]+/(?:d[ \t]*(?:"[^"\n]*"|[^\s&|]+)|\w+))*`

func (r *cmdReader) ends(c byte) bool {
	return c == '&' || c == '|' || c == '\n' || c == ')' && r.open > 0
}

// separator takes the character that ends a command. After "for ... in", a bracket holds the loop's items,
// which are a command only if they are in single quotes or backquotes.
func (r *cmdReader) separator(opens bool, before []bash.Word) {
	c := r.rest[0]
	r.rest = r.rest[1:]
	switch {
	case opens && len(before) > 0 && isOneOf(before[len(before)-1], "in"):
		var items string
		items, r.rest, _ = strings.Cut(r.rest, ")")
		r.inLoop = true
		if items = strings.TrimSpace(items); strings.HasPrefix(items, "'") || strings.HasPrefix(items, "`") {
			r.add([]bash.Word{bash.NewWord("cmd"), bash.NewWord("/c"), bash.NewWord(strings.ReplaceAll(strings.Trim(items, "'`"), "^", ""))}, nil)
		}
	case opens:
		r.open++
	case c == ')':
		r.open--
	}
}

func (r *cmdReader) word() bash.Word {
	var text strings.Builder
	if len(r.rest) > len(`""`) && strings.HasPrefix(r.rest, `""`) && r.rest[2] != ' ' {
		r.addUnreadable() // only an inner cmd could tell where these quotes end
	}
	for quoted := false; r.rest != ""; r.rest = r.rest[1:] {
		c := r.rest[0]
		if c == '\n' || !quoted && (r.ends(c) || strings.IndexByte(" \t\r<>", c) >= 0) {
			break
		}
		switch {
		case c == '"':
			quoted = !quoted
		case c == '^' && !quoted && len(r.rest) > 1:
			if r.rest = r.rest[1:]; r.rest[0] != '\n' {
				text.WriteByte(r.rest[0])
			}
		default:
			text.WriteByte(c)
		}
	}
	if r.inLoop {
		return bash.NewWord(cmdLoopVariable.ReplaceAllLiteralString(text.String(), bash.Unknown))
	}
	return bash.NewWord(text.String())
}

// program drops the keywords and the condition that stand before a command's program.
func (r *cmdReader) program(words []bash.Word) []bash.Word {
	for len(words) > 0 {
		switch first := words[0]; {
		case isOneOf(first, "rem", "for"):
			words = nil
		case isOneOf(first, "call", "do", "else", "start"):
			words = words[1:]
		case isOneOf(first, "if"):
			words = afterCondition(words[1:])
		default:
			return words
		}
		r.addOpaque()
	}
	return nil
}

func afterCondition(words []bash.Word) []bash.Word {
	for len(words) > 0 && isOneOf(words[0], "/i", "not") {
		words = words[1:]
	}
	length := 3 // as in a equ b
	if len(words) > 0 && isOneOf(words[0], "exist", "defined", "errorlevel", "cmdextversion") {
		length = 2
	} else if len(words) > 0 && strings.Contains(words[0].Text, "==") {
		length = 1
	}
	return words[min(length, len(words)):]
}

// isOneOf compares a word with names in lower case, ignoring its own case as Windows does.
func isOneOf(w bash.Word, names ...string) bool {
	return slices.Contains(names, strings.ToLower(w.Text))
}
