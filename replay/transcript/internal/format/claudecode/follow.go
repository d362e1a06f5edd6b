package claudecode

import "github.com/agentlog/agentlog/replay/transcript/internal/convo"

// Follower reads a file that is still being written, from its start or from one of its turns.
type Follower struct{ *reader }

// All that a reader needs to know of the earlier lines is whose file it is.
const savedSession, savedSubagent = "session", "subagent"

// Follow returns a reader that goes on from where [Follower.Saved] was called. For a file's start, saved is empty.
func Follow(saved string) Follower {
	r := newReader(0)
	if saved != "" {
		r.messages, r.subagent = 1, saved == savedSubagent
	}
	return Follower{r}
}

// Saved returns what [Follow] needs in order to go on from here.
func (f Follower) Saved() string {
	switch {
	case f.messages == 0:
		return ""
	case f.subagent:
		return savedSubagent
	}
	return savedSession
}

// Inherited is always false, since nothing in a line says that it is a copy.
func (Follower) Inherited() bool { return false }

// SoFar returns the conversation that has been read.
func (f Follower) SoFar() *convo.Conversation { return f.Conversation }

// Finish has nothing to do.
func (Follower) Finish() {}
