package protect

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell"
	"github.com/agentlog/agentlog/internal/shell/trace"
)

// readingCommands are those of agentlog that change neither a log nor a guard, unless they have one of the writingFlags.
// Any other command needs approval, and so does one that a later release adds.
var readingCommands = []string{
	"", "help", "completion", "init", "policies", "list", "show", "explain", "diff", "tail", "stats", "search", "memory",
	"replay", "compare", "export", "verify", "where", "review", "guard", "guard status",
}

var writingFlags = []string{"--accept", "--undo", "--forget", "--junit", "--markdown", "--html", "--save", "--answers", "--save-heads"}

// checkAgentlog returns why a program needs approval if it is agentlog and does more than read, and otherwise "".
func checkAgentlog(program shell.Invocation, folder string) string {
	if args, ok := agentlogArguments(program, folder); ok && !onlyAsksForHelp(args) {
		if command := subcommand(args); !slices.Contains(readingCommands, command) || slices.ContainsFunc(args, isWritingFlag) {
			return fmt.Sprintf("It runs agentlog %.40s, which can steer a session or change its guard. Only a person may do that.", command)
		}
	}
	return ""
}

// agentlogArguments returns the arguments with which a program runs agentlog, if it may do so.
func agentlogArguments(program shell.Invocation, folder string) (args []string, ok bool) {
	switch {
	case program.Name == "agentlog" || isThisProgram(program, folder):
		return program.Args, true
	case program.Name == trace.UnknownPart: // as in $(which agentlog) approve
		steers := slices.Contains([]string{"approve", "amend", "guard install", "guard uninstall", "guard hook"}, subcommand(program.Args))
		return program.Args, steers || slices.Contains(program.Args, "--lift") || slices.Contains(program.Args, "--accept")
	case program.Name == "go" && subcommand(program.Args) == "run":
		at := slices.IndexFunc(program.Args, func(arg string) bool {
			name, _, _ := strings.Cut(path.Base(arg), "@")
			return name == "agentlog"
		})
		return program.Args[at+1:], at >= 0
	}
	return nil, false
}

// isThisProgram recognises agentlog under another name, or through a link.
func isThisProgram(program shell.Invocation, folder string) bool {
	self, err := os.Executable()
	return err == nil && (program.Name == strings.ToLower(filepath.Base(self)) ||
		strings.Contains(program.Path, "/") && sameFile(absolute(program.Path, folder), self))
}

// subcommand returns the words that choose one of agentlog's commands, such as "kill" or "guard status".
func subcommand(args []string) string {
	var words []string
	for i := 0; i < len(args) && (len(words) == 0 || slices.Equal(words, []string{"guard"})); i++ {
		switch arg := args[i]; {
		case arg == "--log":
			i++
		case arg == "--json" || strings.HasPrefix(arg, "--json=") || strings.HasPrefix(arg, "--log="):
		default: // Any other flag is kept, since the word after it may be its value and not the command.
			words = append(words, arg)
		}
	}
	return strings.Join(words, " ")
}

func isWritingFlag(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return slices.Contains(writingFlags, name)
}

// onlyAsksForHelp reports whether the arguments are up to two plain words and then a flag for help or the version.
func onlyAsksForHelp(args []string) bool {
	last := len(args) - 1
	if last == 0 && slices.Contains([]string{"--version", "-v", "-V"}, args[0]) {
		return true
	}
	return last >= 0 && last <= 2 && (args[last] == "--help" || args[last] == "-h") &&
		!slices.ContainsFunc(args[:last], func(arg string) bool { return strings.HasPrefix(arg, "-") || strings.Contains(arg, trace.UnknownPart) })
}

// runsInlineCode reports whether a program is an interpreter whose code is in the command, and not in a file.
func runsInlineCode(program shell.Invocation) bool {
	isInline := func(arg string) bool {
		return slices.Contains([]string{"-", "-c", "-e", "-E", "-p", "-r", "--eval", "eval"}, arg)
	}
	return slices.Contains([]string{"python", "node", "bun", "deno", "ruby", "perl", "php"}, program.Name) &&
		(len(program.Args) == 0 || slices.ContainsFunc(program.Args, isInline))
}
