package when

import (
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/agentlog/agentlog/internal/shell/trace"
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

func hasFile(args ...ref.Val) ref.Val {
	s := args[0].(scopeValue).scope
	paths, err := textsOf(args[1])
	if err != nil {
		return types.WrapErr(err)
	}
	globs, err := globsOf(args[2])
	if err != nil {
		return types.WrapErr(err)
	}
	// A name alone does not tell the folder that gofmt -w reads from the one that it changes whole.
	if own := s.files.filesOf(args[1]); own != nil {
		return types.Bool(slices.ContainsFunc(own, globs.Match))
	}
	return types.Bool(slices.ContainsFunc(paths, func(name string) bool {
		if f, listed := s.files.byName[name]; listed {
			return globs.Match(*f)
		}
		return globs.Match(s.folder().Locate(trace.File{Path: name}))
	}))
}
