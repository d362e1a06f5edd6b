package storage

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxSessionID leaves room for a prefix and two UUIDs, and keeps ids usable as keys and in URLs.
const maxSessionID = 200

// CheckSessionID reports why id cannot name a session. An id is 1 to 200 bytes of printable UTF-8 without spaces.
func CheckSessionID(id string) error {
	unfit := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }
	if id == "" || len(id) > maxSessionID || !utf8.ValidString(id) || strings.ContainsFunc(id, unfit) {
		return Invalid(fmt.Errorf("session id %.80q: want 1 to %d bytes of printable text without spaces", id, maxSessionID))
	}
	return nil
}

// SystemPrefix begins the ids of the streams that hold a log's own state, such as its kill switch. Those streams are
// not sessions.
const SystemPrefix = "agentlog:"

// TombstonePrefix begins the id of the stream that replaces a pruned session.
const TombstonePrefix = SystemPrefix + "pruned:"

// HashedIDPrefix follows TombstonePrefix when a session's id is too long to fit, and is followed by the id's SHA-256.
// No session's own id can start with it.
const HashedIDPrefix = SystemPrefix

// TombstoneID returns the id of the stream that replaces a session when it is pruned.
func TombstoneID(session string) string {
	if len(TombstonePrefix+session) <= maxSessionID {
		return TombstonePrefix + session
	}
	return fmt.Sprintf("%s%s%x", TombstonePrefix, HashedIDPrefix, sha256.Sum256([]byte(session)))
}

// CopyPrefix begins the ids of the streams that mark sessions as copies.
const CopyPrefix = SystemPrefix + "copy:"

// CopyMarkID returns the id of the stream that marks a session as a copy, or all sessions if session is empty.
func CopyMarkID(session string) string {
	if session == "" {
		return CopyPrefix + "all"
	}
	return fmt.Sprintf("%s%x", CopyPrefix, sha256.Sum256([]byte(session)))
}
