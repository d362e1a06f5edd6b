package shell

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// harmlessGitFlags are the global options of git that neither load code nor choose another repository.
var harmlessGitFlags = []string{
	"--no-pager", "-P", "--no-optional-locks", "--no-advice", "--no-lazy-fetch", "--no-replace-objects",
	"--literal-pathspecs", "--glob-pathspecs", "--noglob-pathspecs", "--icase-pathspecs",
}

// harmlessGitSettings only change how git prints. One that ends with a dot stands for its whole section.
var harmlessGitSettings = []string{
	"advice.", "color.", "column.", "core.abbrev", "core.quotepath", "diff.algorithm", "diff.colormoved", "diff.context",
	"diff.mnemonicprefix", "diff.noprefix", "diff.renamelimit", "diff.renames", "grep.linenumber", "i18n.logoutputencoding",
	"log.abbrevcommit", "log.date", "log.decorate", "status.branch", "status.relativepaths", "status.short",
}

func gitTakesValue(option string) bool { return option == "-C" || option == "-c" }

// harmlessGitOption returns how many words a harmless global option takes at the start of args, or 0 if none is there.
// A repository outside the folder is not harmless, since its settings can name programs for git to run.
func (l allowList) harmlessGitOption(args []bash.Word) int {
	switch option := args[0].Text; {
	case slices.Contains(harmlessGitFlags, option):
		return 1
	case len(args) < 2 || !args[1].IsFixed():
		return 0
	case option == "-C" && l.isInside(args[1].Text), option == "-c" && isHarmlessGitSetting(args[1].Text):
		return 2
	}
	return 0
}

func isHarmlessGitSetting(setting string) bool {
	key := strings.ToLower(bash.VariableOf(setting))
	return slices.ContainsFunc(harmlessGitSettings, func(harmless string) bool {
		return key == harmless || strings.HasSuffix(harmless, ".") && strings.HasPrefix(key, harmless)
	})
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
