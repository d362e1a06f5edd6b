package wrapper

import (
	"slices"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// BeginsFindAction reports whether a command follows this argument of find.
func BeginsFindAction(arg string) bool {
	return slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, arg)
}

// EndsFindAction reports whether this argument of find ends a command.
func EndsFindAction(arg string) bool { return arg == ";" || arg == "+" }

// FindActions returns the commands in find's arguments.
func FindActions(args []bash.Word) (commands [][]bash.Word) {
	for i := 0; i < len(args); i++ {
		if !BeginsFindAction(args[i].Text) {
			continue
		}
		from := i + 1
		for i < len(args) && !EndsFindAction(args[i].Text) {
			i++
		}
		commands = append(commands, args[from:i])
	}
	return commands
}
