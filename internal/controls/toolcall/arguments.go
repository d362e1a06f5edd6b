package toolcall

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/controls/files"
	"github.com/agentlog/agentlog/internal/jsonobject"
)

// ErrArguments is the error for a call whose arguments cannot be read.
var ErrArguments = errors.New("the call's arguments are not a valid JSON object")

// arguments is a call's arguments. Every agent's tools name them their own way.
type arguments []jsonobject.Member

// parseArguments takes null for no arguments.
func parseArguments(text string) (arguments, error) {
	args, ok := jsonobject.Members(text)
	if !ok && strings.Trim(text, " \t\r\n") != "null" {
		return nil, ErrArguments
	}
	return args, nil
}

// get returns the JSON of an argument, or "" if the call has none of that name.
func (args arguments) get(name string) string {
	for _, arg := range args {
		if arg.Name == name {
			return arg.Value
		}
	}
	return ""
}

func (args arguments) without(names []string) arguments {
	return slices.DeleteFunc(slices.Clone(args), func(arg jsonobject.Member) bool { return slices.Contains(names, arg.Name) })
}

// appendItems appends the items of a list, or else the value itself.
func appendItems(values []string, value string) []string {
	if !strings.HasPrefix(value, "[") {
		return append(values, value)
	}
	var items []jsontext.Value
	_ = json.Unmarshal([]byte(value), &items) // It is valid, as a part of the arguments.
	for _, item := range items {
		values = append(values, string(item))
	}
	return values
}

// enter moves to the directory that the first of the named arguments gives. Without one, it returns the same folder.
func (args arguments) enter(folder *files.Folder, names []string) *files.Folder {
	if dirs := args.texts(names...); len(dirs) > 0 {
		return folder.In(dirs[0])
	}
	return folder
}

// texts returns the paths under some names. Each argument is a path, an object with a path, or a list of either.
func (args arguments) texts(names ...string) (found []string) {
	for _, name := range names {
		for _, item := range appendItems(make([]string, 0, 1), args.get(name)) {
			if path := pathIn(item); path != "" {
				found = append(found, path)
			}
		}
	}
	return found
}

func pathIn(value string) string {
	if strings.HasPrefix(value, "{") {
		file, _ := parseArguments(value)
		value = file.get("path")
	}
	path, _ := jsonobject.Text(value)
	return path
}
