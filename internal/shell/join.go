package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// Join quotes an argv array as a command.
func Join(argv []string) string {
	quoted := make([]string, len(argv))
	for i, arg := range argv {
		var err error
		if quoted[i], err = syntax.Quote(arg, syntax.LangBash); err != nil {
			quoted[i] = bash.Unknown
		}
	}
	return strings.Join(quoted, " ")
}

// Separator stands between the commands of a [Sequence]. Its empty line ends a trailing backslash.
const Separator = "\n\n"

// Sequence makes one script of several commands. Each must stand alone, so that none can swallow the next.
func Sequence(commands []string) (string, error) {
	for i := 0; i < len(commands)-1; i++ {
		if _, err := Parse(commands[i]); err != nil {
			return "", err
		}
	}
	return strings.Join(commands, Separator), nil
}
