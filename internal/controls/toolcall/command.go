package toolcall

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/codemode"
	"github.com/agentlog/agentlog/internal/jsonobject"
	"github.com/agentlog/agentlog/internal/lru"
	"github.com/agentlog/agentlog/internal/shell"
	"github.com/agentlog/agentlog/internal/shell/trace"
	"github.com/agentlog/agentlog/internal/shell/windows"
)

// Command is a call's shell command. It is empty if the call has none.
type Command struct {
	Text string // as the call spells it
	Bash string // the same, unless it is written for a Windows shell
	// Windows is set if all of the command is written for a Windows shell.
	Windows bool

	args arguments // of the call, if they have been read
}

// HasCommand reports whether a call has a shell command for a condition to see, or something in its place.
func HasCommand(tool, args string) bool {
	found, err := CommandOf(tool, args, false)
	return found.Text != "" || err != nil && !errors.Is(err, ErrArguments)
}

// CommandOf reads a call's shell command. If onWindows is set, the shell of Codex or Gemini CLI is taken for PowerShell.
// It joins all of a call's commands, so that a harmless one cannot stand in front of the one that the tool runs.
func CommandOf(tool, args string, onWindows bool) (Command, error) {
	script, isScript := codemode.Read(tool, args)
	if !isScript {
		script.Calls = []codemode.Call{{Tool: tool, Args: args}}
	}
	var (
		texts, scripts []string
		own            arguments
	)
	allWindows := true
	for _, call := range script.Calls {
		args, err := parseArguments(call.Args)
		if err != nil {
			return Command{}, err
		}
		if !isScript {
			own = args
		}
		found, err := args.commands(call.Tool, onWindows)
		if err != nil {
			return Command{}, err
		}
		for _, c := range found {
			texts, scripts = append(texts, c.Text), append(scripts, c.Bash)
			allWindows = allWindows && c.Windows
		}
	}
	if script.Hidden { // so that runs_only is false
		texts, scripts = append(texts, trace.UnknownPart), append(scripts, trace.UnknownPart)
	}
	bash, err := shell.Sequence(scripts)
	return Command{strings.Join(texts, shell.Separator), bash, allWindows, own}, err
}

// nonShellTools have an argument named command that is a verb of their own, such as view, and no shell's.
var nonShellTools = []string{"str_replace_editor", "str_replace_based_edit_tool", "file_editor", "task_tracker", "memory"}

func (args arguments) commands(tool string, onWindows bool) (found []Command, err error) {
	if slices.Contains(nonShellTools, tool) {
		return nil, nil
	}
	more, _ := wordsIn(args.get("args")) // the arguments of a command that names only its program
	for _, value := range appendItems([]string{args.get("command"), args.get("cmd"), args.get("argv")}, args.get("commands")) {
		if value == "" || value == "null" {
			continue
		}
		if line, isText := jsonobject.Text(value); isText {
			line = strings.TrimSuffix(line+" "+shell.Join(more), " ")
			bash := windows.InBash(shellOf(tool, args, onWindows), line)
			found = append(found, Command{Text: line, Bash: bash, Windows: bash != line})
			continue
		}
		argv, err := wordsIn(value)
		if err != nil {
			return nil, errors.New("the call's command is neither text nor a list of words")
		}
		line := shell.Join(append(argv, more...))
		found = append(found, Command{Text: line, Bash: line})
	}
	return found, nil
}

// wordsIn reads a list of words, if there is a value. With an error, it returns as much as it has read.
func wordsIn(value string) ([]string, error) {
	if value == "" {
		return nil, nil
	}
	var words []string
	err := json.Unmarshal([]byte(value), &words)
	return words, err
}

// shellOf returns the shell that a call gives its command to.
func shellOf(tool string, args arguments, onWindows bool) string {
	requested, _ := jsonobject.Text(args.get("shell"))
	return clients.ShellOf(tool, requested, onWindows)
}

type parsedCommand struct {
	script *shell.Script
	err    error
}

// parsedCommands spares parsing one call's command again for each rule, also while other sessions are being judged.
var parsedCommands = lru.New[string, parsedCommand](8)

// Parse is [shell.Parse], but remembers the last few commands.
func Parse(text string) (*shell.Script, error) {
	parsed, ok := parsedCommands.Get(text)
	if !ok {
		parsed.script, parsed.err = shell.Parse(text)
		parsedCommands.Add(text, parsed)
	}
	return parsed.script, parsed.err
}
