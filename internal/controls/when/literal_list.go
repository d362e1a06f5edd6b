package when

import (
	"math"
	"sync"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/agentlog/agentlog/internal/controls/files"
	"github.com/agentlog/agentlog/internal/shell"
)

// literalList is a list of globs or commands that a condition spells out, and that is therefore made and parsed only once.
type literalList struct {
	traits.Lister
	texts    []string
	size     int64 // as [memory] counts it
	globs    func() (files.Globs, error)
	patterns func() (shell.Patterns, error)
}

// literalListNode charges for its list as if it made the list anew.
type literalListNode struct {
	interpreter.InterpretableV2
	list *literalList
}

// withLiteralList returns the node as it is, unless it makes a list of constant texts.
func withLiteralList(node interpreter.InterpretableV2) interpreter.InterpretableV2 {
	constructor, ok := node.(*meteredConstructor)
	if !ok || constructor.Type() != types.ListType {
		return node
	}
	var (
		texts  []string
		values []ref.Val
	)
	for _, element := range constructor.InitVals() {
		constant, ok := element.(interpreter.InterpretableConst)
		if !ok || constant.Value().Type() != types.StringType {
			return node
		}
		texts, values = append(texts, textOf(constant.Value())), append(values, constant.Value())
	}
	list := types.NewRefValList(types.DefaultTypeAdapter, values)
	return &literalListNode{node, &literalList{
		Lister: list, texts: texts, size: (&memory{limit: math.MaxInt64}).sizeOf(list),
		globs:    sync.OnceValues(func() (files.Globs, error) { return files.ParseGlobs(texts...) }),
		patterns: sync.OnceValues(func() (shell.Patterns, error) { return shell.ParsePatterns(texts...) }),
	}}
}

func (n *literalListNode) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	frame.CostTracker().CreateList(n.ID(), n.list)
	memoryOf(frame).charge(demand{result: n.list.size})
	return n.list
}

func (n *literalListNode) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, n.Exec)
}

func globsOf(value ref.Val) (files.Globs, error) {
	if list, ok := value.(*literalList); ok {
		return list.globs()
	}
	texts, err := textsOf(value)
	if err != nil {
		return files.Globs{}, err
	}
	return files.ParseGlobs(texts...)
}

func patternsOf(value ref.Val) (shell.Patterns, error) {
	if list, ok := value.(*literalList); ok {
		return list.patterns()
	}
	texts, err := textsOf(value)
	if err != nil {
		return nil, err
	}
	return shell.ParsePatterns(texts...)
}
