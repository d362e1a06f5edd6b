package toolcall

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agentlog/agentlog/runtime/policy/internal/files"
)

// ErrArguments is the error for a call whose arguments cannot be read.
var ErrArguments = errors.New("the call's arguments are not a valid JSON object")

// arguments is a call's arguments by name. Every agent's tools name them their own way.
type arguments map[string]jsontext.Value

// parsedArguments has the calls that are being judged, each of which is read several times.
var parsedArguments, _ = lru.New[string, arguments](32)

const maxKeptArguments = 64 << 10

// parseArguments returns a map that the caller must not change.
func parseArguments(text string) (args arguments, err error) {
	if args, ok := parsedArguments.Get(text); ok {
		return args, nil
	}
	if json.Unmarshal([]byte(text), &args) != nil {
		return nil, ErrArguments
	}
	if len(text) <= maxKeptArguments {
		parsedArguments.Add(text, args)
	}
	return args, nil
}

// listOf takes a value that is not a list for a list of one.
func listOf(value jsontext.Value) (items []jsontext.Value) {
	if value == nil || value.Kind() == '"' || json.Unmarshal(value, &items) != nil { // An error is slow to make.
		return []jsontext.Value{value}
	}
	return items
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
		if args[name] == nil {
			continue
		}
		for _, item := range listOf(args[name]) {
			var file struct {
				Path string `json:"path"`
			}
			if (json.Unmarshal(item, &file.Path) == nil || json.Unmarshal(item, &file) == nil) && file.Path != "" {
				found = append(found, file.Path)
			}
		}
	}
	return found
}
