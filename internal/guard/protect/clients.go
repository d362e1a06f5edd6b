package protect

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/guard/setup"
	"github.com/agentlog/agentlog/internal/shell"
	"github.com/agentlog/agentlog/internal/shell/trace"
)

// clientPrograms maps the names of the clients' programs and npm packages to the clients.
var clientPrograms = map[string]string{"claude": clients.ClaudeCode, "claude-code": clients.ClaudeCode, "codex": clients.Codex}

// surroundings are the programs that can give a client other settings, through its environment, its user or its folder.
// The patterns are well formed.
var surroundings, _ = shell.ParsePatterns("env", "unset", "exec", "source", ".", "sudo", "su", "doas", "chroot", "cd", "pushd")

// checkClient returns why a program needs approval if it is a client that may run without the hook, and otherwise "".
func checkClient(program shell.Invocation, script *shell.Script, folder string) string {
	name, _, _ := strings.Cut(program.Name, "@") // as in npx @openai/codex@latest
	client := clientPrograms[name]
	if client == "" || onlyAsksForHelp(program.Args) {
		return ""
	}
	// Another version, as npx can fetch, may know nothing of hooks.
	if moved, err := script.Runs(surroundings); err == nil && !moved && !script.SetsVariable() &&
		!strings.Contains(program.Path, "@") && isPlainRun(client, program.Args) {
		if st := (setup.Target{Client: client}).Status(folder); st.Installed && len(st.Problems) == 0 {
			return ""
		}
	}
	return "It starts " + setup.Title(client) + " in a way that may change its settings or leave out the guard. Only a person may allow that."
}

// isPlainRun reports whether the arguments give a client one task, with only such flags as leave its hooks alone.
// Each release has new flags, so those that are not known count against it.
func isPlainRun(client string, args []string) bool {
	oneRun := []string{"-p", "--print"}
	if client == clients.Codex {
		oneRun = []string{"exec"}
	}
	var operands []string
	for i := 1; i < len(args); i++ {
		switch name, _, joined := strings.Cut(args[i], "="); name {
		case "--json", "--verbose", "--skip-git-repo-check":
		case "-m", "--model", "--output-format", "--max-turns":
			if !joined {
				i++
			}
		default:
			operands = append(operands, args[i])
		}
	}
	isFlagOrSlashCommand := func(arg string) bool { return strings.IndexAny(arg, "-/") == 0 }
	return len(args) > 0 && slices.Contains(oneRun, args[0]) && len(operands) <= 1 && !slices.ContainsFunc(operands, isFlagOrSlashCommand) &&
		!slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, trace.UnknownPart) })
}
