package when

import (
	"encoding/binary"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agentlog/agentlog/runtime/internal/shell/trace"
	"github.com/agentlog/agentlog/runtime/policy/internal/files"
)

func hasFileFunction() []cel.EnvOption {
	text, texts := cel.StringType, cel.ListType(cel.StringType)
	return []cel.EnvOption{
		cel.Macros(withFirst("has_file", 2, scopeName)),
		cel.Function("has_file",
			cel.Overload("has_file_one", []*cel.Type{cel.DynType, texts, text}, cel.BoolType, cel.FunctionBinding(hasFile)),
			cel.Overload("has_file_any", []*cel.Type{cel.DynType, texts, texts}, cel.BoolType, cel.FunctionBinding(hasFile))),
	}
}

// parsedGlobs has the lists that were used lately, since a rule's list is the same for every call.
var parsedGlobs, _ = lru.New[string, files.Globs](256)

// maxKeptGlobs bounds the text of a list that is kept, since one may come from a call's arguments.
const maxKeptGlobs = 4 << 10

func parseGlobs(patterns []string) (files.Globs, error) {
	key := make([]byte, 0, 512)
	for _, pattern := range patterns {
		key = append(binary.AppendUvarint(key, uint64(len(pattern))), pattern...)
	}
	if globs, ok := parsedGlobs.Get(string(key)); ok {
		return globs, nil
	}
	globs, err := files.ParseGlobs(patterns...)
	if err == nil && len(key) <= maxKeptGlobs {
		parsedGlobs.Add(string(key), globs)
	}
	return globs, err
}

func hasFile(args ...ref.Val) ref.Val {
	s := args[0].(scopeValue).scope
	paths, err := textsOf(args[1])
	if err != nil {
		return types.WrapErr(err)
	}
	patterns, err := textsOf(args[2])
	if err != nil {
		return types.WrapErr(err)
	}
	globs, err := parseGlobs(patterns)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.Bool(slices.ContainsFunc(paths, func(name string) bool {
		f, listed := s.files.byName[name]
		if !listed {
			f = s.folder().Locate(trace.File{Path: name})
		}
		return globs.Match(f)
	}))
}
