package when

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/runtime/internal/shell"
)

// verbTools have an argument named command that is a verb of their own, such as view, and no shell's.
var verbTools = []string{"str_replace_editor", "str_replace_based_edit_tool", "file_editor", "task_tracker", "memory"}

func command(tool string, args arguments) ref.Val {
	if slices.Contains(verbTools, tool) {
		return types.String("")
	}
	// All of them count, so that a harmless one cannot stand in front of the one that the tool runs.
	var (
		lines []string
		more  []string // the arguments of a command that names only its program
	)
	_ = json.Unmarshal(args["args"], &more)
	for _, value := range append([]jsontext.Value{args["command"], args["cmd"], args["argv"]}, listOf(args["commands"])...) {
		var (
			line string
			argv []string
		)
		switch {
		case value == nil || value.Kind() == 'n':
		case json.Unmarshal(value, &line) == nil:
			lines = append(lines, strings.TrimSuffix(line+" "+shell.Join(more), " "))
		case json.Unmarshal(value, &argv) == nil:
			lines = append(lines, shell.Join(append(argv, more...)))
		default:
			return types.NewErr("the call's command is neither text nor a list of words")
		}
	}
	script, err := shell.Sequence(lines)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(script)
}

// HasCommand reports whether a call has a shell command for a condition to see, or something in its place.
func HasCommand(tool, args string) bool {
	parsed, err := parseArguments(args)
	return err == nil && command(tool, parsed) != types.String("")
}
