package when

import (
	"errors"
	"path"
	"regexp"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"
)

var errArguments = errors.New("the call's arguments are not a valid JSON object")

func argsValue(text string) ref.Val {
	value, err := jsonValue(text)
	if err != nil {
		return types.WrapErr(errArguments)
	}
	return value
}

// resultValue parses a result that is JSON, and leaves any other as text.
func resultValue(text string) ref.Val {
	if value, err := jsonValue(text); err == nil {
		return value
	}
	return types.String(text)
}

// exactIntegers keeps an integer that a double would round, since such numbers are usually ids.
var exactIntegers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, value *any) error {
	const exactInDouble = 1 << 53
	if dec.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	digits, err := dec.ReadValue()
	if err != nil {
		return err
	}
	if n, err := strconv.ParseInt(string(digits), 10, 64); err == nil && (n > exactInDouble || n < -exactInDouble) {
		*value = n
		return nil
	}
	*value, err = strconv.ParseFloat(string(digits), 64)
	return err
}))

// A condition on calls reads the same arguments at every later call, so the short ones stay parsed.
const maxParsed, maxParsedLen = 8192, 1024

var parsedValues, _ = lru.New[string, ref.Val](maxParsed) // it fails only for a size below 1

func jsonValue(text string) (ref.Val, error) {
	short := len(text) <= maxParsedLen
	if short {
		if parsed, ok := parsedValues.Get(text); ok {
			return parsed, nil
		}
	}
	var value any
	if err := json.Unmarshal([]byte(text), &value, exactIntegers); err != nil {
		return nil, err
	}
	if short {
		parsedValues.Add(text, native(value))
	}
	return native(value), nil
}

// arguments is a call's arguments by name. Every agent's tools name them their own way.
type arguments map[string]jsontext.Value

func parseArguments(text string) (args arguments, err error) {
	if json.Unmarshal([]byte(text), &args) != nil {
		return nil, errArguments
	}
	return args, nil
}

// listOf takes a value that is not a list for a list of one.
func listOf(value jsontext.Value) (items []jsontext.Value) {
	if json.Unmarshal(value, &items) != nil {
		return []jsontext.Value{value}
	}
	return items
}

var pathArguments = []string{
	"path", "paths", "file", "files", "file_path", "file_paths", "filePath", "filepath", "filename", "file_name",
	"notebook_path", "absolute_path", "target_file", "dir", "directory", "dir_path",
}

func paths(_ string, args arguments) ref.Val { return native(args.paths()) }

// Paths is the file paths that a call's arguments name. Arguments that cannot be read name none, and never run.
func Paths(text string) []string {
	args, _ := parseArguments(text)
	return args.paths()
}

func (args arguments) paths() []string {
	found := []string{}
	for _, name := range pathArguments {
		for _, item := range listOf(args[name]) {
			var file struct {
				Path string `json:"path"`
			}
			if (json.Unmarshal(item, &file.Path) == nil || json.Unmarshal(item, &file) == nil) && file.Path != "" {
				found = append(found, path.Clean(file.Path)) // so that a/../b is judged as b
			}
		}
	}
	for _, name := range []string{"input", "patch"} {
		var patch string
		if json.Unmarshal(args[name], &patch) == nil && strings.Contains(patch, "*** Begin Patch") {
			for _, match := range patchedFile.FindAllStringSubmatch(patch, -1) {
				found = append(found, path.Clean(strings.TrimSpace(match[1])))
			}
		}
	}
	return found
}

// patchedFile is a line of the patches that OpenAI's models write.
var patchedFile = regexp.MustCompile(`(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$`)
