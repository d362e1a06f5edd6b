package windows

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// fromPowerShell translates a PowerShell script into a bash script that runs the same programs.
func fromPowerShell(script string) string {
	if len(script) > bash.MaxLength {
		return unreadableScript
	}
	r := &powerShellReader{rest: powerShellPunctuation.Replace(script)}
	r.block(0, false)
	return r.String()
}

// powerShellPunctuation has the typographic characters that PowerShell takes for plain ones.
var powerShellPunctuation = strings.NewReplacer(
	"“", `"`, "”", `"`, "„", `"`, "‘", "'", "’", "'", "‚", "'", "‛", "'", "–", "-", "—", "-", "―", "-", "\r\n", "\n", "\r", "\n",
)

// powerShellKeywords begin a statement whose other words run nothing, except inside brackets.
var powerShellKeywords = []string{
	"begin", "catch", "class", "data", "do", "else", "elseif", "end", "enum", "filter", "finally", "for", "foreach", "function",
	"if", "param", "process", "switch", "trap", "try", "until", "while",
}

var (
	powerShellRedirect = regexp.MustCompile(`^[1-6*]?(>&[12]|>>?)`)
	// setsEnvironment finds $env:NAME = value, and the value too if it is a plain text.
	setsEnvironment = regexp.MustCompile(`(?i)^\$env:([a-z_]\w*)[ \t]*=[ \t]*(?:['"]([\w./:-]+)['"][ \t]*(?:[;\n]|$))?`)
	// startsCode finds the .NET methods that start a program, or make code of a text.
	startsCode = regexp.MustCompile(`(?i)(scriptblock\]::create|(::|\.)(start|run|exec|shellexecute|invoke\w*|addscript|newscriptblock|expandstring))\$\{_\}`)
)

// powerShellReader reads just enough of PowerShell to find its commands.
type powerShellReader struct {
	translation
	rest  string
	depth int
}

// statement is one command or expression of a pipeline.
type statement struct {
	words     []bash.Word
	redirects []redirect
	called    bool // it follows the & or . operator, so its first word is the program, however it is spelled
	// expression is set if the words are values and operators, and not a program with its arguments.
	expression bool
	keyword    bool // it begins with a keyword, and ends with its {block}
}

func (st *statement) isEmpty() bool { return len(st.words) == 0 && !st.called && !st.expression }

// block reads statements up to a closing bracket, which is 0 for the whole script. In a hash table, each statement
// begins with a key. If the block is only a list of texts, as in @('a', 'b'), or joins a path, it returns them.
func (r *powerShellReader) block(closer byte, isTable bool) (texts []bash.Word) {
	if r.depth++; r.depth > bash.MaxNesting {
		r.giveUp()
	}
	defer func() { r.depth-- }()
	lines, st := len(r.lines), statement{expression: isTable}
	for r.skipSpace(); r.rest != "" && (closer == 0 || r.rest[0] != closer); r.skipSpace() {
		if r.token(&st) {
			r.finish(&st)
			st = statement{expression: isTable}
		}
	}
	if closer != 0 && !r.take(string(closer)) {
		r.giveUp()
	}
	if closer == ')' && len(r.lines) == lines && st.expression && len(st.redirects) == 0 && !slices.ContainsFunc(st.words, isComputed) {
		return st.words
	}
	r.finish(&st)
	if closer == ')' && len(r.lines) == lines+1 {
		return r.joinedPath(st.words)
	}
	return nil
}

// joinedPath returns the value of Join-Path with plain arguments, and nothing for any other command.
func (r *powerShellReader) joinedPath(words []bash.Word) []bash.Word {
	if len(words) < 3 || !strings.EqualFold(words[0].Text, "Join-Path") || slices.ContainsFunc(words, bash.Word.IsOption) {
		return nil
	}
	r.addOpaque()
	var parts []string
	for _, w := range words[1:] {
		parts = append(parts, w.Text)
	}
	return []bash.Word{bash.NewWord(strings.Join(parts, "/"))}
}

// isComputed reports whether a word of an expression is a variable or an operator.
func isComputed(w bash.Word) bool { return !w.Known }

// token reads the next token into a statement, and reports whether it ends the statement.
func (r *powerShellReader) token(st *statement) (ends bool) {
	switch redirection := powerShellRedirect.FindStringSubmatch(r.rest[:min(len(r.rest), len("2>&1"))]); {
	case r.take("&&"), r.take("||"), r.take("|"), r.take(";"), r.take("\n"):
		return true
	case st.isEmpty() && (r.take("&") || r.takeDot()):
		st.called = true
	case r.take("&"):
		return true
	case r.take(","):
	case redirection != nil:
		r.take(redirection[0])
		if !strings.Contains(redirection[1], "&") {
			st.redirects = append(st.redirects, redirect{redirection[1], r.redirectedFile()})
		}
	case st.expression && r.take("="):
		r.addOpaque()
		r.finish(st)
		*st = statement{} // what is assigned may be a command, even in a hash table
	case r.take("{"):
		r.block('}', false)
		r.addOpaque()
		if len(st.words) > 0 {
			st.words = append(st.words, bash.Word{Text: bash.Unknown})
		}
		st.called = st.called && len(st.words) > 0 // & { ... } runs only the block
		return st.keyword
	case r.rest[0] == ')' || r.rest[0] == '}':
		r.giveUp()
	default:
		return r.argument(st)
	}
	return false
}

// takeDot takes the operator that runs a script in the current scope.
func (r *powerShellReader) takeDot() bool {
	return len(r.rest) > 1 && strings.ContainsRune(" \t'\"$({", rune(r.rest[1])) && r.take(".")
}

func (r *powerShellReader) redirectedFile() bash.Word {
	r.skipSpace()
	if len(r.rest) >= len("$null") && strings.EqualFold(r.rest[:len("$null")], "$null") && endsWord(r.rest[len("$null"):], false) {
		r.rest = r.rest[len("$null"):]
		return bash.Word{Text: "/dev/null", Known: true}
	}
	return r.word(false)
}

// argument reads a word, or a list in brackets, and reports whether it ends the statement.
func (r *powerShellReader) argument(st *statement) (ends bool) {
	if st.isEmpty() {
		st.called = strings.HasPrefix(r.rest, bash.Unknown) // an outer shell puts code here
		st.expression = !st.called && strings.ContainsRune(`$'"([@-+!`, rune(r.rest[0]))
		if match := setsEnvironment.FindStringSubmatch(r.rest); match != nil {
			r.addAssignment(match[1], bash.NewWord(cmp.Or(match[2], bash.Unknown)))
		}
	}
	if r.take("(") || r.take("@(") {
		texts := r.block(')', false)
		if len(texts) == 0 || !endsWord(r.rest, st.expression) {
			texts = []bash.Word{{Text: bash.Unknown}}
			r.addOpaque()
		}
		st.words = append(st.words, texts...)
		return false
	}
	isQuoted := r.rest[0] == '\'' || r.rest[0] == '"'
	w := r.word(st.expression)
	switch name := strings.ToLower(w.Text); {
	case startsCode.MatchString(w.Text):
		r.addUnreadable()
	case isQuoted:
	case st.isEmpty() && slices.Contains(powerShellKeywords, name):
		st.expression, st.keyword = true, true
	case st.isEmpty() && (name == "return" || name == "throw" || name == "exit"), st.expression && name == "in":
		r.addOpaque()
		return true // a command may follow
	case w.Text == "--%": // the rest of the line goes to the program as it is
		line := r.rest
		r.rest = strings.TrimLeftFunc(line, func(c rune) bool { return c != '|' && c != '\n' })
		line = cmdVariable.ReplaceAllLiteralString(line[:len(line)-len(r.rest)], bash.Unknown)
		st.words = append(st.words, splitCommandLine(line)...)
		return false
	}
	w.Known = w.Known && (isQuoted || !st.expression)
	st.words = append(st.words, w)
	return false
}

func (r *powerShellReader) finish(st *statement) {
	switch {
	case st.expression:
		r.addOpaque()
		st.words = nil
	case len(st.words) > 0 && strings.Contains(bash.ProgramName(st.words[0].Text), bash.Unknown):
		r.addUnreadable()
	}
	r.add(st.words, st.redirects)
}

// giveUp ends the reading of a script that is not well formed.
func (r *powerShellReader) giveUp() {
	r.addUnreadable()
	r.rest = ""
}

func (r *powerShellReader) take(prefix string) (ok bool) {
	r.rest, ok = strings.CutPrefix(r.rest, prefix)
	return ok
}
