package idgen

import (
	"strconv"
	"strings"
)

// Variant returns the nth id under which an import may store a session: its own id, then ID~2, ID~3 and so on.
func Variant(session string, n int) string {
	if n == 1 {
		return session
	}
	return session + "~" + strconv.Itoa(n)
}

// SplitVariant separates the suffix that [Variant] adds, such as "~2", from the session's own id.
func SplitVariant(id string) (own, suffix string) {
	if at := strings.LastIndex(id, "~"); at > 0 {
		if _, err := strconv.ParseUint(id[at+1:], 10, 64); err == nil {
			return id[:at], id[at:]
		}
	}
	return id, ""
}
