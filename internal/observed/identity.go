package observed

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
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

// MessageIdentity returns the identity that a reply to Claude Code has both in its transcript and in a recording. Some
// gateways give every reply the same id, so it also covers the client's session and the tokens of the prompt.
func MessageIdentity(session, message string, input int64) []string {
	if session == "" || len(message) < MinUniqueID || input == 0 {
		return nil
	}
	return []string{Identity(session, message, strconv.FormatInt(input, 10))}
}

// TaskReplies gives the replies to Codex their identities. A copy may have new times, and a subagent's copy may lack
// the replies that made calls, but each keeps the id of its task. The zero value is ready to use.
type TaskReplies struct {
	replies map[[2]string]int
}

// Next returns the identity of a task's next reply, given the provider's id for the reply's first call, if it has one.
func (c *TaskReplies) Next(task, firstCall string) []string {
	if len(task) < MinUniqueID {
		return nil
	}
	if c.replies == nil {
		c.replies = map[[2]string]int{}
	}
	alike := [2]string{task, firstCall}
	c.replies[alike]++
	return []string{Identity(task, firstCall, strconv.Itoa(c.replies[alike]))}
}
