package when

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	celfunctions "cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// What a regular expression takes, in bytes.
const (
	nodeSize  = 128      // a node of the parsed form, or an instruction of the compiled one
	classSize = 16 << 10 // a Unicode class, such as \pL
	// keptPerByte bounds what stays compiled, so that a policy's memory is in proportion to its size.
	keptPerByte = 512
)

// regexSize estimates what a pattern takes to compile and match, without doing either.
// It does not even parse a pattern whose parsed form could be over the limit.
func regexSize(pattern string, limit int64) (int64, error) {
	classes := strings.Count(pattern, `\p`) + strings.Count(pattern, `\P`)
	size := nodeSize*int64(len(pattern)) + classSize*int64(classes)
	if size > limit {
		return size, nil
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return size, err
	}
	return size + nodeSize*instructions(parsed), nil
}

// instructions counts each repetition as written out, which is how it is compiled.
func instructions(re *syntax.Regexp) int64 {
	n := int64(1)
	for _, sub := range re.Sub {
		n += instructions(sub)
	}
	if re.Op == syntax.OpLiteral {
		n = int64(len(re.Rune))
	}
	return n * int64(max(re.Min, re.Max, 1))
}

// compileLiteral checks a pattern that a condition spells out, and returns matches with that pattern compiled.
// It returns nil for a pattern that is better compiled at each use.
func compileLiteral(pattern string) (celfunctions.FunctionOp, error) {
	size, err := regexSize(pattern, baseMemory)
	switch {
	case err != nil:
		return nil, err
	case size > baseMemory:
		return nil, fmt.Errorf("a regular expression needs more memory than the %d MiB that a condition may use", baseMemory>>20)
	case size > keptPerByte*int64(len(pattern)):
		return nil, nil
	}
	compiled, err := regexp.Compile(pattern)
	return func(args ...ref.Val) ref.Val {
		text, ok := args[0].(types.String)
		if !ok {
			return types.NoSuchOverloadErr()
		}
		return types.Bool(compiled.MatchString(string(text)))
	}, err
}
