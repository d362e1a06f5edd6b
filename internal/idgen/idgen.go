// Package idgen derives the ids of tool calls and child sessions. They are deterministic, so that a replay derives the
// same ones, and they are stored in logs, so their form never changes.
package idgen

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
)

// Call returns the id of the nth call of a turn, both counted from 1. Every provider accepts its form.
func Call(session string, turn, n int) string {
	sum := sha256.Sum256([]byte(session))
	id := hex.AppendEncode(append(make([]byte, 0, 32), "call_"...), sum[:3])
	id = strconv.AppendInt(append(id, '_'), int64(turn), 10)
	return string(strconv.AppendInt(append(id, '_'), int64(n), 10))
}

// Child returns the id of the child session that an agent runs for a call, or for a thread of calls. It contains no
// part of the parent's id, so that a search for part of that id still finds only the parent.
func Child(parent, agent, thread string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", parent, agent, thread))
	return fmt.Sprintf("%.64s-%x", agent, sum[:8])
}
