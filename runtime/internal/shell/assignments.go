package shell

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// assignmentsOf returns the NAME=value words before a statement's program.
func assignmentsOf(stmt *syntax.Stmt) (words []word) {
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		for _, assign := range call.Assigns {
			words = append(words, assignment(assign))
		}
	}
	return words
}

func assignment(assign *syntax.Assign) word {
	w := word{known: true}
	if assign.Value != nil {
		w = resolve(assign.Value)
	}
	if assign.Name != nil { // in export "A=1", the value is the whole assignment
		w.text = assign.Name.Value + "=" + w.text
	}
	return w
}

// isAssignment goes by env, which takes almost any text for a name.
func isAssignment(text string) bool {
	name, _, found := strings.Cut(text, "=")
	return found && !strings.HasPrefix(name, "-") && !strings.ContainsAny(name, " \t\n")
}

func variableOf(assignment string) string {
	name, _, _ := strings.Cut(assignment, "=")
	return name
}

// harmlessVariables change how a program reports, or what it builds for. None names a program, a file or options.
var harmlessVariables = []string{
	"CI", "CLICOLOR", "CLICOLOR_FORCE", "COLORTERM", "COLUMNS", "FORCE_COLOR", "LINES", "NO_COLOR", "TERM",
	"LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_NUMERIC", "LC_TIME", "TZ",
	"CARGO_INCREMENTAL", "CARGO_TERM_COLOR", "RUST_BACKTRACE", "RUST_LOG", "RUST_TEST_THREADS",
	"CGO_ENABLED", "GOARCH", "GOMAXPROCS", "GOOS", "GOTRACEBACK",
	"GIT_OPTIONAL_LOCKS", "GIT_TERMINAL_PROMPT", "NODE_DISABLE_COLORS", "NODE_NO_WARNINGS",
	"PYTHONDONTWRITEBYTECODE", "PYTHONFAULTHANDLER", "PYTHONHASHSEED", "PYTHONUNBUFFERED", "PYTHONUTF8",
}

// harmlessAssignments are harmless with these values only. NODE_ENV=production, for one, may select a real database.
var harmlessAssignments = []string{"NODE_ENV=test", "NODE_ENV=development", "PYTHONIOENCODING=utf-8", "PYTHONIOENCODING=utf8"}

var (
	// plainValue has no slash, since some libraries load a locale or a terminal's description from a path.
	plainValue = regexp.MustCompile(`^[\w.,:=+@-]*$`)
	timeZone   = regexp.MustCompile(`^TZ=\w+(/[\w+-]+)+$`)
)

func isHarmless(assignment string) bool {
	name, value, _ := strings.Cut(assignment, "=")
	return slices.Contains(harmlessVariables, name) && plainValue.MatchString(value) ||
		slices.Contains(harmlessAssignments, assignment) || timeZone.MatchString(assignment)
}
