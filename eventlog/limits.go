package eventlog

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog/internal/runs"
)

// MaxEventSize bounds one encoded event, and with it what a reader allocates for one record.
// It is several times the largest request that a model API accepts.
const MaxEventSize = runs.MaxEventSize // 128 MiB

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

// SystemPrefix begins the ids of the streams that hold a log's own state, such as its kill switch. They are no sessions.
const SystemPrefix = "agentlog:"
