package when

import (
	"errors"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/codemode"
	"github.com/agentlog/agentlog/runtime/internal/shell"
	"github.com/agentlog/agentlog/runtime/internal/shell/trace"
	"github.com/agentlog/agentlog/runtime/internal/shell/windows"
)

// command is a call's shell command. It is empty if the call has none.
type command struct {
	text string // as the call spells it
	bash string // the same, unless it is written for a Windows shell
}

// HasCommand reports whether a call has a shell command for a condition to see, or something in its place.
func HasCommand(tool, args string) bool {
	found, err := commandOf(tool, args, false)
	return found.text != "" || err != nil && !errors.Is(err, errArguments)
}

// command reads the command of the scope's call, once.
func (s *Scope) command() (command, error) {
	if s.commandOnce == nil {
		found, err := commandOf(s.Call.Tool, s.Call.Args, s.folder().IsWindows())
		s.commandOnce = func() (command, error) { return found, err }
	}
	return s.commandOnce()
}

func (s *Scope) commandValue() ref.Val {
	found, err := s.command()
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(found.text)
}

// commandOf joins all of a call's commands, so that a harmless one cannot stand in front of the one that the tool runs.
func commandOf(tool, args string, onWindows bool) (command, error) {
	script, isScript := codemode.Read(tool, args)
	if !isScript {
		script.Calls = []codemode.Call{{Tool: tool, Args: args}}
	}
	var texts, scripts []string
	for _, call := range script.Calls {
		found, err := commandsIn(call, onWindows)
		if err != nil {
			return command{}, err
		}
		for _, c := range found {
			texts, scripts = append(texts, c.text), append(scripts, c.bash)
		}
	}
	if script.Hidden { // so that runs_only is false
		texts, scripts = append(texts, trace.UnknownPart), append(scripts, trace.UnknownPart)
	}
	bash, err := shell.Sequence(scripts)
	return command{strings.Join(texts, shell.Separator), bash}, err
}

// verbTools have an argument named command that is a verb of their own, such as view, and no shell's.
var verbTools = []string{"str_replace_editor", "str_replace_based_edit_tool", "file_editor", "task_tracker", "memory"}

func commandsIn(call codemode.Call, onWindows bool) (found []command, err error) {
	args, err := parseArguments(call.Args)
	if err != nil || slices.Contains(verbTools, call.Tool) {
		return nil, err
	}
	var more []string // the arguments of a command that names only its program
	_ = json.Unmarshal(args["args"], &more)
	for _, value := range append([]jsontext.Value{args["command"], args["cmd"], args["argv"]}, listOf(args["commands"])...) {
		var (
			line string
			argv []string
		)
		switch {
		case value == nil || value.Kind() == 'n':
		case json.Unmarshal(value, &line) == nil:
			line = strings.TrimSuffix(line+" "+shell.Join(more), " ")
			found = append(found, command{line, windows.InBash(shellOf(call.Tool, args, onWindows), line)})
		case json.Unmarshal(value, &argv) == nil:
			line = shell.Join(append(argv, more...))
			found = append(found, command{line, line})
		default:
			return nil, errors.New("the call's command is neither text nor a list of words")
		}
	}
	return found, nil
}

// shellOf names the shell that a tool gives its command to. Claude Code's Bash is bash on Windows too.
func shellOf(tool string, args arguments, onWindows bool) (name string) {
	switch isCodex := tool == "exec_command" || tool == "shell_command"; {
	case isCodex && json.Unmarshal(args["shell"], &name) == nil && name != "":
		return name
	case isCodex && onWindows, strings.EqualFold(tool, "PowerShell"):
		return "powershell"
	}
	return "bash"
}
