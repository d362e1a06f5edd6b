package when

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/agentlog/agentlog/internal/sorting"
)

// maxKeyBytes bounds the work of finding a key. All the values that take more to write out share one.
const maxKeyBytes = 64 << 10

// key stands for a value in the index. Values that CEL takes as equal have the same key.
type key [sha256.Size]byte

// keyWriter writes a value out, to be hashed.
type keyWriter struct {
	bytes []byte
	// loose is set if values that are not equal to this one may have its key too.
	loose    bool
	tooLarge bool
}

func (w *keyWriter) keyOf(value ref.Val) key {
	w.bytes, w.tooLarge = w.bytes[:0], false
	if w.write(value); w.tooLarge {
		w.loose = true
		return key{}
	}
	return sha256.Sum256(w.bytes)
}

// begin writes the kind of a value and its size, and reports whether there is room for that many more bytes.
func (w *keyWriter) begin(kind byte, size int) bool {
	w.bytes = binary.AppendUvarint(append(w.bytes, kind), uint64(size))
	w.tooLarge = w.tooLarge || len(w.bytes)+size > maxKeyBytes
	return !w.tooLarge
}

func (w *keyWriter) write(value ref.Val) {
	switch v := value.(type) {
	case types.Null:
		w.begin('0', 0)
	case types.Bool:
		if v {
			w.begin('t', 0)
		} else {
			w.begin('f', 0)
		}
	case types.Int, types.Uint, types.Double:
		w.writeNumber(float64(v.ConvertToType(types.DoubleType).(types.Double)))
	case types.String:
		if w.begin('s', len(v)) {
			w.bytes = append(w.bytes, v...)
		}
	case *types.Optional:
		if !v.HasValue() {
			w.begin('-', 0)
		} else if w.begin('+', 0) {
			w.write(v.GetValue())
		}
	case traits.Lister:
		w.begin('l', int(v.Size().(types.Int)))
		for each := v.Iterator(); !w.tooLarge && each.HasNext() == types.True; {
			w.write(each.Next())
		}
	case traits.Mapper:
		w.writeMap(v)
	default:
		w.writeOther()
	}
}

// writeNumber takes any number as a double, as CEL does when it compares an integer with one.
func (w *keyWriter) writeNumber(n float64) {
	w.loose = w.loose || math.IsNaN(n) || math.Abs(n) >= exactInDouble
	if n == 0 {
		n = 0 // and not minus zero
	}
	if w.begin('n', 8) {
		w.bytes = binary.BigEndian.AppendUint64(w.bytes, math.Float64bits(n))
	}
}

func (w *keyWriter) writeMap(m traits.Mapper) {
	if !w.begin('m', int(m.Size().(types.Int))) {
		return
	}
	var names []types.String
	for each := m.Iterator(); each.HasNext() == types.True; {
		name, isText := each.Next().(types.String)
		if !isText {
			w.writeOther()
			return
		}
		names = append(names, name)
	}
	sorting.Func(names, cmp.Compare)
	for i := 0; i < len(names) && !w.tooLarge; i++ {
		w.write(names[i])
		w.write(m.Get(names[i]))
	}
}

// writeOther is for what JSON does not have, such as a time or a map with numbers for keys.
func (w *keyWriter) writeOther() {
	w.loose = true
	w.begin('?', 0)
}
