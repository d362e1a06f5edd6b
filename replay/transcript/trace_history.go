package transcript

import (
	"crypto/sha256"

	"github.com/agentlog/agentlog/eventlog"
)

// then returns the digest of a list of messages after one more is added.
func (d digest) then(next digest) digest { return sha256.Sum256(append(d[:], next[:]...)) }

// digest is the same for a reply and for its copy in a later request. That copy may lack the reasoning and the text
// beside the calls, and spell their arguments in another way.
func (m *spanMessage) digest() digest {
	sum := sha256.New()
	writeFields(sum, string(m.role))
	calls := m.blocks.Calls()
	for _, call := range calls {
		writeFields(sum, call.ProviderID, call.Tool, canonicalArguments(call.Args))
	}
	if len(calls) == 0 {
		writeFields(sum, withoutSpace(m.blocks.Text()))
	}
	for _, b := range m.blocks {
		if b.Result != nil && m.role != eventlog.RoleAssistant {
			writeFields(sum, b.Result.Call, b.Result.Content.Text())
		} else if b.Media != nil {
			writeFields(sum, b.Media.URL, string(b.Media.Data))
		}
	}
	return digest(sum.Sum(nil))
}

// sentHistory is a request's messages without the system's, which a program may write anew for each request.
type sentHistory struct {
	messages []spanMessage
	// digests has that of each message, and upTo that of each message with all before it.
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

// recollection is what a session has said so far, by which the next request's history is told from its news.
type recollection struct {
	messages, beginnings map[digest]bool
	// asked has the histories that were sent as a whole request, and were answered.
	asked map[digest]bool
	// replies has how many messages came before each reply, when it was last seen.
	replies map[digest]int
}

func newRecollection() recollection {
	return recollection{map[digest]bool{}, map[digest]bool{}, map[digest]bool{}, map[digest]int{}}
}

// split returns how many of a request's messages are history: the beginning that it shares with an earlier request, or
// all up to the last of the session's replies. It also reports whether messages before that reply were left out.
func (r *recollection) split(h sentHistory) (old int, cut bool) {
	for i, m := range h.messages {
		place, isReply := r.replies[h.digests[i]]
		rewritten := m.role == eventlog.RoleAssistant && i > 0 && r.asked[h.upTo[i-1]] // The program changed the reply.
		if r.beginnings[h.upTo[i]] || rewritten {
			old, cut = i+1, false
		} else if isReply {
			old, cut = i+1, i < place
		}
	}
	return old, cut
}

func (r *recollection) add(h sentHistory, reply *spanMessage) {
	for i := range h.messages {
		r.messages[h.digests[i]], r.beginnings[h.upTo[i]] = true, true
	}
	r.asked[h.whole()] = true
	if reply != nil && len(reply.blocks) > 0 {
		d := reply.digest()
		r.messages[d], r.beginnings[h.whole().then(d)], r.replies[d] = true, true, len(h.messages)
	}
}
