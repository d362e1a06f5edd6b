package filelog

import (
	"encoding/binary"
	"hash/crc32"
)

// withChecksum appends a checksum of the key and the value, since bbolt checks only its meta pages.
func withChecksum(key, value []byte) []byte {
	return binary.BigEndian.AppendUint32(value, entryChecksum(key, value))
}

// verifyChecksum undoes withChecksum, and reports whether the checksum matched.
func verifyChecksum(key, stored []byte) (value []byte, ok bool) {
	n := len(stored) - crc32.Size
	if n < 0 || binary.BigEndian.Uint32(stored[n:]) != entryChecksum(key, stored[:n]) {
		return nil, false
	}
	return stored[:n], true
}

func entryChecksum(key, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value)
}
