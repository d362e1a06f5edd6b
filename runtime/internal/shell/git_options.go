package shell

import (
	"slices"
	"strings"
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
func (l allowList) harmlessGitOption(args []word) int {
	switch option := args[0].text; {
	case slices.Contains(harmlessGitFlags, option):
		return 1
	case len(args) < 2 || !args[1].isFixed():
		return 0
	case option == "-C" && l.isInside(args[1].text), option == "-c" && isHarmlessGitSetting(args[1].text):
		return 2
	}
	return 0
}

func isHarmlessGitSetting(setting string) bool {
	key := strings.ToLower(variableOf(setting))
	return slices.ContainsFunc(harmlessGitSettings, func(harmless string) bool {
		return key == harmless || strings.HasSuffix(harmless, ".") && strings.HasPrefix(key, harmless)
	})
}
