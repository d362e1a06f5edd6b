package eventlog

import (
	"encoding/binary"
	"hash/crc32"
)

// cursor reads the fields of a stored value. After an error it gives zero values, so callers check once.
type cursor struct {
	data []byte
	err  error
}

func (c *cursor) take(n uint64) []byte {
	if c.err == nil && n > uint64(len(c.data)) {
		c.err = errFrame
	}
	if c.err != nil {
		return nil
	}
	field := c.data[:n:n]
	c.data = c.data[n:]
	return field
}

func (c *cursor) uvarint() uint64 {
	value, n := binary.Uvarint(c.data)
	if c.err == nil && n <= 0 {
		c.err = errFrame
	}
	if c.take(uint64(n)) == nil {
		return 0
	}
	return value
}

func (c *cursor) sized() []byte { return c.take(c.uvarint()) }

func (c *cursor) hash() (h Hash) {
	copy(h[:], c.take(uint64(len(h))))
	return h
}

func appendSized(b, field []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}

// withChecksum guards a bucket's value, since bbolt checks only its meta pages.
func withChecksum(key, value []byte) []byte {
	return binary.BigEndian.AppendUint32(value, entryChecksum(key, value))
}

func checked(key, stored []byte) (value []byte, ok bool) {
	n := len(stored) - crc32.Size
	if n < 0 || binary.BigEndian.Uint32(stored[n:]) != entryChecksum(key, stored[:n]) {
		return nil, false
	}
	return stored[:n], true
}

func entryChecksum(key, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value)
}
