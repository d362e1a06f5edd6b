package when

import (
	"strconv"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/agentlog/agentlog/internal/pathtext"
)

// memoryDemands says what each function that allocates by the size of its arguments will need. The arguments may be of the
// wrong types, which the function itself then reports.
var memoryDemands = map[string]func(m *memory, args []ref.Val) demand{
	operators.Add:               toAdd,
	overloads.TypeConvertBytes:  toCopy,
	overloads.TypeConvertString: toCopy,
	overloads.Matches:           toMatch,

	"replace": toReplace, "split": toSplit, "join": toJoin, "format": toFormat, "strings.quote": toQuote,
	"lowerAscii": toRewrite, "upperAscii": toRewrite, "substring": toRewrite, "reverse": toRewrite,
	"charAt": toScan, "indexOf": toScan, "lastIndexOf": toScan,
	"has_file": toMatchFiles, "runs": toReadPatterns, "runs_only": toReadPatterns,
}

// runeSize is for the functions that first turn a text into runes.
const runeSize = 4

// atMost lowers a count to a function's optional last argument, which is no limit if it is negative.
func atMost(count int, optional []ref.Val) int64 {
	if len(optional) > 0 {
		if most, ok := optional[0].(types.Int); ok && most >= 0 {
			return min(int64(count), int64(most))
		}
	}
	return int64(count)
}

func toAdd(m *memory, args []ref.Val) demand {
	if _, accumulates := args[0].(traits.MutableLister); accumulates { // a macro appends a list that has been charged
		return demand{}
	}
	if _, isList := args[0].(traits.Lister); isList {
		return demand{result: m.sizeOf(args[0]) + m.sizeOf(args[1])}
	}
	return demand{result: lengthOf(args[0]) + lengthOf(args[1])}
}

func toCopy(_ *memory, args []ref.Val) demand { return demand{result: lengthOf(args[0])} }

func toRewrite(_ *memory, args []ref.Val) demand {
	return demand{result: lengthOf(args[0]), scratch: runeSize * lengthOf(args[0])}
}

func toScan(_ *memory, args []ref.Val) demand {
	return demand{scratch: runeSize * (lengthOf(args[0]) + lengthOf(args[1]))}
}

func toQuote(_ *memory, args []ref.Val) demand {
	return demand{result: 2 * lengthOf(args[0]), scratch: runeSize * lengthOf(args[0])}
}

func toReplace(_ *memory, args []ref.Val) demand {
	times := atMost(strings.Count(textOf(args[0]), textOf(args[1])), args[3:])
	if times == 0 { // the result is the very same text
		return demand{}
	}
	return demand{result: lengthOf(args[0]) + times*(lengthOf(args[2])-lengthOf(args[1]))}
}

func toSplit(_ *memory, args []ref.Val) demand {
	return demand{result: valueSize * atMost(strings.Count(textOf(args[0]), textOf(args[1]))+1, args[2:])}
}

func toJoin(m *memory, args []ref.Val) demand {
	size := m.sizeOf(args[0])
	if list, ok := args[0].(traits.Lister); ok && len(args) > 1 {
		size += int64(list.Size().(types.Int)) * lengthOf(args[1])
	}
	return demand{result: size, scratch: size} // the buffer grows by copying
}

func toFormat(m *memory, args []ref.Val) demand {
	// A double can take ten times valueSize in digits. Text takes less, even in hexadecimal and in a growing buffer.
	const growth = 10
	size := lengthOf(args[0]) + growth*m.sizeOf(args[1])
	for clause := range strings.SplitSeq(textOf(args[0]), "%.") {
		digits := clause[:len(clause)-len(strings.TrimLeft(clause, "0123456789"))]
		precision, _ := strconv.ParseInt(digits, 10, 32) // it gives the largest for one that is larger still
		size += precision
	}
	return demand{result: size}
}

func toReadPatterns(m *memory, args []ref.Val) demand {
	const perByte = 16 // a pattern is split into words
	return demand{scratch: perByte * m.sizeOf(args[2])}
}

// toMatchFiles also charges for the time, since every glob is tried on every file.
func toMatchFiles(m *memory, args []ref.Val) demand {
	globs, _ := textsOf(args[2])
	var size, count int64
	for _, glob := range globs {
		alternatives := int64(1)
		if strings.Contains(glob, "{") {
			alternatives = pathtext.MaxAlternatives
		}
		size, count = size+alternatives*(valueSize+int64(len(glob))), count+alternatives
	}
	return demand{scratch: size + count*m.sizeOf(args[1])}
}

func toMatch(m *memory, args []ref.Val) demand {
	size, _ := regexSize(textOf(args[1]), m.limit) // compiling it reports any error
	return demand{scratch: size}
}
