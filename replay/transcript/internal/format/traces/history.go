package traces

import (
	"crypto/sha256"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// digest is the SHA-256 hash of a message, or of a list of messages.
type digest [sha256.Size]byte

// then returns the digest of a list of messages after one more is added.
func (d digest) then(next digest) digest { return sha256.Sum256(append(d[:], next[:]...)) }

// digest returns a hash that is the same for a reply and for its copy in a later request. That copy may lack the
// reasoning and the text beside the calls, and may format their arguments differently.
func (m *spanMessage) digest() digest {
	sum := sha256.New()
	convo.WriteFields(sum, string(m.role))
	calls := m.Blocks.Calls()
	for _, call := range calls {
		convo.WriteFields(sum, call.ProviderID, call.Tool, loose.Canonical(call.Args))
	}
	if len(calls) == 0 {
		convo.WriteFields(sum, convo.WithoutSpace(m.Blocks.Text()))
	}
	for _, b := range m.Blocks {
		if b.Result != nil && m.role != eventlog.RoleAssistant {
			convo.WriteFields(sum, b.Result.Call, b.Result.Content.Text())
		} else if b.Media != nil {
			convo.WriteFields(sum, b.Media.URL, string(b.Media.Data))
		}
	}
	return digest(sum.Sum(nil))
}

// sentHistory is a request's messages without the system messages, which a program may rewrite for each request.
type sentHistory struct {
	messages []spanMessage
	// digests has the digest of each message, and upTo has the digest of each message together with all before it.
	digests, upTo []digest
}

func historyOf(input []spanMessage) (h sentHistory) {
	for _, m := range input {
		if m.role != eventlog.RoleSystem {
			d := m.digest()
			h.messages, h.digests, h.upTo = append(h.messages, m), append(h.digests, d), append(h.upTo, h.whole().then(d))
		}
	}
	return h
}

func (h sentHistory) whole() digest {
	if len(h.upTo) == 0 {
		return digest{}
	}
	return h.upTo[len(h.upTo)-1]
}

// seenHistory is what a session has said so far. It distinguishes the history in the next request from its new
// messages.
type seenHistory struct {
	messages, prefixes map[digest]bool
	// asked has the histories that were sent as a whole request, and were answered.
	asked map[digest]bool
	// replies has how many messages came before each reply, when it was last seen.
	replies map[digest]int
}

func newSeenHistory() seenHistory {
	return seenHistory{map[digest]bool{}, map[digest]bool{}, map[digest]bool{}, map[digest]int{}}
}

// split returns how many of a request's messages are history: either the prefix that it shares with an earlier request,
// or all up to the session's last reply. It also reports whether messages before that reply were left out.
func (r *seenHistory) split(h sentHistory) (old int, cut bool) {
	for i, m := range h.messages {
		place, isReply := r.replies[h.digests[i]]
		rewritten := m.role == eventlog.RoleAssistant && i > 0 && r.asked[h.upTo[i-1]] // The program changed the reply.
		if r.prefixes[h.upTo[i]] || rewritten {
			old, cut = i+1, false
		} else if isReply {
			old, cut = i+1, i < place
		}
	}
	return old, cut
}

func (r *seenHistory) add(h sentHistory, reply *spanMessage) {
	for i := range h.messages {
		r.messages[h.digests[i]], r.prefixes[h.upTo[i]] = true, true
	}
	r.asked[h.whole()] = true
	if reply != nil && len(reply.Blocks) > 0 {
		d := reply.digest()
		r.messages[d], r.prefixes[h.whole().then(d)], r.replies[d] = true, true, len(h.messages)
	}
}
