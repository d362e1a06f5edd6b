package journal

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

// joinState is what a journal knows of a session in order to join requests to it.
type joinState struct {
	id   string
	busy bool // a request has the session, or it is being ended
	// loaded and replied are the journal's clock when the session came into memory, and when it last got a reply.
	loaded, replied uint64
	used            time.Time
	size            int

	history    history
	dialogue   []key
	answered   bool // the history ends with the reply to the last request
	open       bool // the last reply's calls have no results yet
	overBudget bool // a budget has refused its last request
	replies    *replies
	agent      key
	side       bool   // it is for side requests
	stored     string // the provider's id for the conversation, if the provider holds it

	taskCalls []*taskCall
	call      string // the parent's call that started the session, if that is known
	linked    bool   // the parent names the session
}

// replies are those that a session was given, whether or not they are still in its history.
type replies struct {
	has   map[key]bool     // the key of each, and that of its calls' ids
	byID  map[string]entry // by the provider's id for the response
	count int
	// last is the latest, and lastID is its id.
	last   entry
	lastID string
}

func (r *replies) add(reply entry, id string) {
	if r.has == nil {
		r.has, r.byID = map[key]bool{}, map[string]entry{}
	}
	r.has[reply.key], r.has[cmp.Or(reply.ids, reply.key)], r.byID[id] = true, true, reply
	r.last, r.lastID, r.count = reply, id, r.count+1
}

// fit says how a request goes with a session. A higher one is better.
type fit int

const (
	noFit            fit = iota
	fitDroppedReply      // It goes on from a reply that the program had dropped.
	fitEarlierPoint      // It goes on from an earlier point, or asks the same again.
	fitRewordedReply     // It has the previous request, and then a reply that cannot be recognised.
	fitEditedHistory     // It goes on from the last reply, with another history before that.
	fitWholeHistory      // It has the whole history.
)

const (
	// maxRepliesBack is how many of a request's last replies are looked for in a session.
	maxRepliesBack = 8
	// minDistinctText is the length from which two conversations are unlikely to have the same reply.
	minDistinctText = 40
)

// match is a session that a request may belong to.
type match struct {
	*session
	fit fit
	// ownsCalls and ownsReply are set if the session was given the request's last calls, and its last reply. They tell it
	// from another with the same opening.
	ownsCalls, ownsReply, sameAgent bool
	shared                          int
}

func (m match) compare(other match) int {
	rank := func(b bool) int {
		if b {
			return 1
		}
		return 0
	}
	return cmp.Or(rank(m.ownsCalls)-rank(other.ownsCalls), rank(m.ownsReply)-rank(other.ownsReply), int(m.fit-other.fit),
		m.shared-other.shared, rank(m.sameAgent)-rank(other.sameAgent), rank(other.busy)-rank(m.busy), cmp.Compare(other.loaded, m.loaded))
}

// place is where a request goes. If it has no session, it begins one.
type place struct {
	match
	parent     *session
	taskCall   *taskCall
	sent       history // the request's whole history, with what the provider holds of it
	lacksStart bool
}

// placeFor finds a request's place. The journal's lock is held.
func (j *Journal) placeFor(p *Pending) place {
	if p.request.isChained() {
		return j.placeChained(p)
	}
	r, at := p.request, place{sent: p.own}
	dialogue := p.own.dialogue()
	var calls, reply key
	for _, e := range p.own {
		if e.isReply() {
			calls, reply = cmp.Or(e.ids, calls), cmp.Or(e.ids, e.key)
		}
	}
	for _, s := range j.sessions {
		if s.name != r.name || s.side != r.side || s.stored != "" {
			continue
		}
		m := match{session: s, fit: s.fitOf(r, p.own, dialogue), sameAgent: s.agent == r.agent}
		if m.fit == noFit {
			continue
		}
		m.ownsCalls, m.ownsReply = s.replies.has[calls], s.replies.has[reply]
		if m.shared = s.history.shared(p.own); at.session == nil || m.compare(at.match) > 0 {
			at.match = m
		}
	}
	switch {
	case at.session == nil:
		j.placeOpening(p, &at)
	case at.fit == fitEarlierPoint && r.client != "" && !r.side && at.isSideQuestion(dialogue):
		r.side = true
		return j.placeFor(p)
	case at.fit == fitDroppedReply && at.open: // Two branches are at work.
		at.match, at.parent = match{}, at.session
	}
	return at
}

// isSideQuestion reports whether a dialogue adds a message to an earlier point of the session's current run, whose calls
// are still open. Claude Code and Codex rewind only to a user's message, so from them that is a side request.
func (s *joinState) isSideQuestion(dialogue []key) bool {
	shared := dialogue[:len(dialogue)-1]
	if !s.open || !hasPrefix(s.dialogue, shared) || hasPrefix(s.dialogue, dialogue) {
		return false
	}
	return !slices.ContainsFunc(s.dialogue[len(shared):], func(k key) bool { return !s.replies.has[k] })
}

func hasPrefix(keys, prefix []key) bool {
	return len(keys) >= len(prefix) && slices.Equal(keys[:len(prefix)], prefix)
}

// fitOf judges a request by what the session has said to it. An opening has nothing of that, so it fits only as the
// retry of one that failed.
func (s *session) fitOf(r *request, sent history, dialogue []key) fit {
	failed := !s.answered && !s.busy && len(s.history) > 0
	if failed && s.agent == r.agent && s.history.shared(sent) == len(s.history) && sent.lastReply() < len(s.history) {
		return fitWholeHistory
	}
	asked := s.dialogue
	if s.answered {
		asked = asked[:len(asked)-1]
	}
	last := s.history.lastReply()
	switch {
	case sent.lastReply() < 0:
		return noFit
	case !s.busy && hasPrefix(dialogue, s.dialogue) && last >= 0 && s.replies.has[s.history[last].key]:
		return fitWholeHistory
	}
	found := s.fitByReply(r, sent)
	if found == fitEditedHistory && slices.Equal(dialogue, asked) && s.answered {
		return fitEarlierPoint // The model had only repeated itself.
	}
	if found < fitEditedHistory && (s.answered || s.busy) && s.hasRewordedReply(sent, dialogue, asked) {
		return fitRewordedReply
	}
	if found == noFit && s.overBudget && s.agent == r.agent && overlaps(s.dialogue, dialogue) {
		return fitDroppedReply // A program that trims its history may have nothing left but the message that was refused.
	}
	return found
}

// overlaps reports whether a later dialogue begins with the end of an earlier one.
func overlaps(earlier, later []key) bool {
	for i := range earlier {
		if hasPrefix(later, earlier[i:]) {
			return true
		}
	}
	return false
}

// fitByReply looks for the last of a request's replies that the session was given.
func (s *session) fitByReply(r *request, sent history) fit {
	back := 0
	for i := len(sent) - 1; i >= 0 && back < maxRepliesBack; i-- {
		e := &sent[i]
		if !e.isReply() {
			continue
		}
		if back++; !s.replies.has[e.key] && !s.replies.has[e.ids] {
			continue
		}
		at := len(s.history) - 1
		for at >= 0 && !s.history[at].isEchoOf(e) {
			at--
		}
		// Many conversations have a reply such as "Done.", so that needs the same words before it, or none at all.
		sameBefore := at > 0 && i > 0 && s.history[at-1].key == sent[i-1].key || i == 0 && s.agent == r.agent
		isDistinct := s.replies.has[e.ids] || e.ids == 0 && len(contentOf(e.blocks).Text()) >= minDistinctText
		switch {
		case r.name.session == "" && (back > 1 && !s.replies.has[e.ids] || !isDistinct && !sameBefore):
		case at < 0:
			return fitDroppedReply
		case at == s.history.lastReply():
			return fitEditedHistory
		default:
			return fitEarlierPoint
		}
	}
	return noFit
}

// hasRewordedReply reports whether a request has the dialogue of the session's last one, followed by just one reply.
func (s *session) hasRewordedReply(sent history, dialogue, asked []key) bool {
	before := s.history
	if s.answered {
		before = before[:before.lastReply()]
	}
	if n := len(before); n > 0 && before[n-1].isReply() { // The model went on with that text, so it comes back longer.
		asked = asked[:len(asked)-1]
	}
	return len(asked) > 0 && hasPrefix(dialogue, asked) && len(sent[:sent.lastReply()].dialogue()) == len(asked)
}

// placeOpening places a request that has nothing that any session was told. It is a subagent's first, a retry, a
// compacted history, a side request or a new conversation.
func (j *Journal) placeOpening(p *Pending, at *place) {
	r := p.request
	if at.parent, at.taskCall = j.startedBy(p); at.parent != nil {
		return
	}
	dialogue := p.own.dialogue()
	for _, s := range j.sessions {
		if s.name != r.name || s.side != r.side || s.agent != r.agent || s.stored != "" {
			continue
		}
		m := match{session: s}
		switch {
		case r.name.session != "" && s.repeats(dialogue):
			m.fit = fitEditedHistory
		case s.busy:
		case s.hasGrownInto(p.own):
			m.fit = fitEditedHistory
		case s.isSummedUpIn(p.own):
			m.fit = fitRewordedReply
		case r.name.session != "" && (s.id == p.namedID || r.side):
			m.fit = fitEarlierPoint
		}
		if m.fit != noFit && (at.session == nil || m.compare(at.match) > 0) {
			at.match = m
		}
	}
	at.fit = min(at.fit, fitEarlierPoint) // The higher fits served only to choose among the sessions.
}

// repeats reports whether a dialogue is that of the session's last request.
func (s *joinState) repeats(dialogue []key) bool {
	if s.answered {
		return slices.Equal(s.dialogue[:len(s.dialogue)-1], dialogue)
	}
	return slices.Equal(s.dialogue, dialogue)
}

// hasGrownInto reports whether a history is the session's last request, with the reply written into its last message.
// That is how an agent with a scratchpad goes on. If a budget refused the request, the message need only have grown.
func (s *joinState) hasGrownInto(sent history) bool {
	last := len(sent) - 1
	sameLength := s.answered && s.history.lastReply() == len(sent) || s.overBudget && len(s.history) == len(sent)
	if !sameLength || last < 0 || s.history.shared(sent) != last {
		return false
	}
	textOf := func(e entry) string { return strings.TrimSpace(contentOf(e.blocks).Text()) }
	was, now, reply := textOf(s.history[last]), textOf(sent[last]), textOf(s.replies.last)
	same := 0
	for same < min(len(was), len(now)) && was[same] == now[same] {
		same++
	}
	grown := was != "" && len(now) > len(was) && strings.HasSuffix(now, was[same:]) // A template may have words after the scratchpad.
	return grown && reply != "" && (s.overBudget || strings.Count(now, reply) > strings.Count(was, reply))
}

// isSummedUpIn reports whether a history quotes the answer that a longer session ended with, as it does when the program
// has asked for a summary, and starts again from that.
func (s *joinState) isSummedUpIn(sent history) bool {
	if s.replies.count < 2 || !s.answered || s.open {
		return false
	}
	summary := strings.TrimSpace(contentOf(s.replies.last.blocks).Text())
	return len(summary) >= minDistinctText && slices.ContainsFunc(sent, func(e entry) bool {
		return e.role != eventlog.RoleTool && slices.ContainsFunc(e.blocks, func(b block) bool { return strings.Contains(b.Text, summary) })
	})
}

// placeChained places a request that names a response or a conversation, whose history the provider holds.
func (j *Journal) placeChained(p *Pending) place {
	r, at := p.request, place{sent: p.own, lacksStart: p.request.previous != ""}
	for _, s := range j.sessions {
		m, base := match{session: s}, s.history.lastReply()
		switch reply, known := s.replies.byID[r.previous]; {
		case r.previous == "" && s.stored == r.stored:
			m.fit = fitWholeHistory
		case r.previous == "":
		case known:
			for base >= 0 && (s.history[base].key != reply.key || s.history[base].ids != reply.ids) {
				base--
			}
			if m.fit = fitEarlierPoint; base < 0 {
				m.fit = fitDroppedReply
			} else if r.previous == s.replies.lastID {
				m.fit = fitWholeHistory
			}
		}
		if m.fit != noFit && (at.session == nil || m.compare(at.match) > 0) {
			at.match, at.sent, at.lacksStart = m, s.history.through(base).with(r.messages), m.fit == fitDroppedReply
		}
	}
	if at.fit == fitDroppedReply { // The session no longer has the history of that reply.
		at.match, at.parent = match{}, at.session
	}
	return at
}
