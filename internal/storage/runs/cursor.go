package runs

import (
	"crypto/sha256"
	"encoding/binary"
)

// Cursor reads the fields of a stored value. After an error it gives zero values, so callers check once.
type Cursor struct {
	Data []byte
	Err  error
}

// Take reads n bytes.
func (c *Cursor) Take(n uint64) []byte {
	if c.Err == nil && n > uint64(len(c.Data)) {
		c.Err = ErrMalformed
	}
	if c.Err != nil {
		return nil
	}
	field := c.Data[:n:n]
	c.Data = c.Data[n:]
	return field
}

// Uvarint reads a number.
func (c *Cursor) Uvarint() uint64 {
	value, n := binary.Uvarint(c.Data)
	if c.Err == nil && n <= 0 {
		c.Err = ErrMalformed
	}
	if c.Take(uint64(n)) == nil {
		return 0
	}
	return value
}

// Sized reads what [AppendSized] wrote.
func (c *Cursor) Sized() []byte { return c.Take(c.Uvarint()) }

// Hash reads a SHA-256.
func (c *Cursor) Hash() (h [sha256.Size]byte) {
	copy(h[:], c.Take(uint64(len(h))))
	return h
}

// AppendSized writes a field with its length first.
func AppendSized(b, field []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}
