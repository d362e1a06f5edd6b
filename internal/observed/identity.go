package observed

import (
	"crypto/sha256"
	"encoding/hex"
)

// MinUniqueID is the length from which an id may be unique. A shorter one is likely a counter, or a gateway's constant.
const MinUniqueID = 16

// Identity hashes fields that every copy of a reply keeps into one entry of [eventlog.ModelReplied.Identity].
func Identity(fields ...string) string {
	text := make([]byte, 0, 128)
	for _, field := range fields {
		text = append(append(text, field...), 0)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:10])
}
