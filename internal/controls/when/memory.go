package when

import (
	"fmt"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// CEL's own limits on cost and memory look at a value only once it has been made. So conditions keep their own account,
// which is charged before each value is made. It goes by the values alone, and so gives the same answer on replay.
// These numbers are part of the rules.
const (
	// baseMemory is what any condition may hold at once.
	baseMemory = 64 << 20
	// memoryPerInput is how much more it may hold for each byte of the call's arguments and the user's message.
	memoryPerInput = 8
	// turnover is how many times its memory a condition may use up in all, which bounds the time that it takes.
	turnover = 16
	// valueSize is what a value takes apart from its text or its elements.
	valueSize = 32
)

// memoryName is how a node finds the account. No expression can spell it.
const memoryName = "@memory"

// memory is the account of one evaluation, in bytes.
type memory struct {
	limit      int64
	held, used int64
}

func newMemory(scope *Scope) memory {
	return memory{limit: baseMemory + memoryPerInput*int64(len(scope.Call.Args)+len(scope.Message)+len(scope.Answer))}
}

func memoryOf(frame *interpreter.ExecutionFrame) *memory {
	account, _ := frame.ResolveName(memoryName)
	return account.(*memory)
}

// demand is what an operation needs: the size of its result, and the scratch space that it frees again.
type demand struct{ result, scratch int64 }

// charge ends the evaluation if there is no room. It panics as CEL's own limits do, because || and && would pass over
// an error value.
func (m *memory) charge(d demand) {
	need := d.result + d.scratch
	if m.held+need > m.limit {
		cancel("it needs more memory than the %d MiB that a condition may use", m.limit)
	}
	if m.held, m.used = m.held+d.result, m.used+need; m.used > turnover*m.limit {
		cancel("it works through more than the %d MiB of text and lists that a condition may", turnover*m.limit)
	}
}

func cancel(format string, bytes int64) {
	panic(interpreter.EvalCancelledError{Cause: interpreter.MemoryLimitExceeded, Message: fmt.Sprintf(format, bytes>>20)})
}

// sizeOf is the size of a value when it is written out. What it holds twice counts twice, since formatting the value,
// comparing it or quoting it in an error would go through it twice. The count stops once it is over the limit.
func (m *memory) sizeOf(value ref.Val) int64 { return m.addSize(0, value) }

func (m *memory) addSize(size int64, value ref.Val) int64 {
	if list, ok := value.(*literalList); ok {
		return size + list.size
	}
	size += valueSize + lengthOf(value)
	switch v := value.(type) {
	case *types.Optional:
		if v.HasValue() {
			return m.addSize(size, v.GetValue())
		}
	case traits.Iterable:
		mapped, isMap := value.(traits.Mapper)
		for each := v.Iterator(); size <= m.limit && each.HasNext() == types.True; {
			element := each.Next()
			if size = m.addSize(size, element); isMap {
				size = m.addSize(size, mapped.Get(element))
			}
		}
	}
	return size
}

// lengthOf is the bytes of a text, and zero for any other value.
func lengthOf(value ref.Val) int64 {
	switch v := value.(type) {
	case types.String:
		return int64(len(v))
	case types.Bytes:
		return int64(len(v))
	}
	return 0
}
