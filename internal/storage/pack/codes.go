package pack

// The first byte of a msgpack value. In each family of codes, the next one has twice as many bytes for its number or
// length.
const (
	codeNil   = 0xc0
	codeFalse = 0xc2
	codeTrue  = 0xc3

	codeBin8, codeBin16, codeBin32                = 0xc4, 0xc5, 0xc6
	codeUint8, codeUint16, codeUint32, codeUint64 = 0xcc, 0xcd, 0xce, 0xcf
	codeInt8, codeInt16, codeInt32, codeInt64     = 0xd0, 0xd1, 0xd2, 0xd3
	codeStr8, codeStr16, codeStr32                = 0xd9, 0xda, 0xdb
	codeArray16, codeArray32                      = 0xdc, 0xdd
	codeMap16, codeMap32                          = 0xde, 0xdf
)

// These codes hold a small number or length in their own low bits.
const (
	codeFixedMap, codeFixedArray, maxFixedCount = 0x80, 0x90, 0x0f
	codeFixedString, maxFixedString             = 0xa0, 0x1f
	minFixedInt                                 = -32 // and any int8 above it is its own code
)
