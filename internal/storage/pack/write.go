package pack

import (
	"encoding/binary"
	"math"
	"slices"
)

// The functions in this file append one msgpack value in its shortest form, as the msgpack library does. Appending to a
// slice takes a fraction of the time that the library takes to write to an io.Writer.

func appendBool(out []byte, value bool) []byte {
	if value {
		return append(out, codeTrue)
	}
	return append(out, codeFalse)
}

func appendUint(out []byte, n uint64) []byte {
	switch {
	case n <= math.MaxInt8:
		return append(out, byte(n))
	case n <= math.MaxUint8:
		return append(out, codeUint8, byte(n))
	case n <= math.MaxUint32:
		return appendWide(out, codeUint16, n)
	}
	return binary.BigEndian.AppendUint64(append(out, codeUint64), n)
}

func appendInt(out []byte, n int64) []byte {
	switch {
	case n >= 0:
		return appendUint(out, uint64(n))
	case n >= minFixedInt:
		return append(out, byte(n))
	case n >= math.MinInt8:
		return append(out, codeInt8, byte(n))
	case n >= math.MinInt16:
		return binary.BigEndian.AppendUint16(append(out, codeInt16), uint16(n))
	case n >= math.MinInt32:
		return binary.BigEndian.AppendUint32(append(out, codeInt32), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(out, codeInt64), uint64(n))
}

// appendWide appends a number or a length in 16 bits, or else in 32.
func appendWide(out []byte, code16 byte, n uint64) []byte {
	if n <= math.MaxUint16 {
		return binary.BigEndian.AppendUint16(append(out, code16), uint16(n))
	}
	return binary.BigEndian.AppendUint32(append(out, code16+1), uint32(n))
}

func appendString(out []byte, text string) []byte {
	switch n := len(text); {
	case n <= maxFixedString:
		out = append(out, codeFixedString|byte(n))
	case n <= math.MaxUint8:
		out = append(out, codeStr8, byte(n))
	default:
		out = appendWide(out, codeStr16, uint64(n))
	}
	return append(out, text...)
}

func appendBinary(out, data []byte) []byte {
	if len(data) <= math.MaxUint8 {
		return append(append(out, codeBin8, byte(len(data))), data...)
	}
	return append(appendWide(out, codeBin16, uint64(len(data))), data...)
}

// container is the header of an array or a map, whose members are counted while they are appended.
type container struct {
	start int // where the header is
	isMap bool
}

// beginContainer leaves room for the header of a container with few members.
func beginContainer(out []byte, isMap bool) ([]byte, container) {
	return append(out, 0), container{len(out), isMap}
}

// end fills in the header, once n elements or entries have been appended.
func (c container) end(out []byte, n int) []byte {
	var short, wide byte = codeFixedArray, codeArray16
	if c.isMap {
		short, wide = codeFixedMap, codeMap16
	}
	if n <= maxFixedCount {
		out[c.start] = short | byte(n)
		return out
	}
	return slices.Replace(out, c.start, c.start+1, appendWide(nil, wide, uint64(n))...)
}
