package fold

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
)

// inbox is the part that holds the messages that wait for the next turn, and keeps track of what the user has said.
type inbox struct {
	Goal, SubGoal string
	Queue         []item
	Latest        userMessage   // the latest user message
	Heard         userMessage   // the latest user message that has left the queue
	Unheard       []userMessage // the user messages in the queue that have not been struck, the earliest first
	Recalled      uint64        // the latest user message about which long-term memory was asked
}

// userMessage is the text of a user's message, and the sequence number of the event that holds it.
type userMessage struct {
	Seq  uint64
	Text string
}

func (in *inbox) start(goal string) { in.Goal = goal }

func (in *inbox) add(it item) { in.Queue = append(in.Queue, it) }

// noteFromUser takes note of a user's message. The first one is the goal, unless the session started with a goal.
func (in *inbox) noteFromUser(seq uint64, text string) {
	if in.Goal == "" {
		in.Goal = text
	} else {
		in.SubGoal = text
	}
	in.Latest = userMessage{seq, text}
	in.Unheard = append(in.Unheard, in.Latest)
}

// take removes the first n messages from the queue. latest is the last user message among them.
func (in *inbox) take(n int, latest userMessage) []item {
	n = min(n, len(in.Queue))
	taken := in.Queue[:n]
	in.Queue, in.Heard = append([]item(nil), in.Queue[n:]...), latest
	in.Unheard = without(in.Unheard, func(m userMessage) bool { return m.Seq <= latest.Seq })
	return taken
}

// strike forgets the text of a user's message, so that rules and reminders no longer read it.
func (in *inbox) strike(event uint64) {
	if in.Latest.Seq == event {
		in.Latest.Text, in.SubGoal = "", ""
	}
	if in.Heard.Seq == event {
		in.Heard.Text = ""
	}
	in.Unheard = without(in.Unheard, func(m userMessage) bool { return m.Seq == event })
}

func (in *inbox) markRecalled() { in.Recalled = in.Latest.Seq }

func (s *State) userSpoke(b *eventlog.UserSpoke) {
	kind := KindUser
	if s.inbox.Goal == "" {
		kind = KindGoal
	}
	if !s.answerQuestion(b) {
		s.inbox.add(s.newItem(kind, eventlog.RoleUser, b.Content))
	}
	s.noteUserMessage(b.Content)
}

// noteUserMessage has the rules, the budgets and the approvals take the latest event as the user's words.
func (s *State) noteUserMessage(content eventlog.Content) {
	s.inbox.noteFromUser(s.session.Head.Seq, content.Text())
	s.usage.userSpoke()
	s.past.userSpoke()
	s.batch.userSpoke()
	s.tally.userSpoke()
	s.guard.userSpoke()
}

func (s *State) contextAdded(b *eventlog.ContextAdded) {
	kind := KindRuntime
	if b.Pinned {
		kind = KindGoal
	}
	s.inbox.add(s.newItem(kind, b.Role, b.Content))
}

// mention queues a message from the runtime, which the model hears whenever it is next asked.
func (s *State) mention(content eventlog.Content) {
	if len(content) > 0 {
		s.inbox.add(s.newItem(KindRuntime, eventlog.RoleUser, content))
	}
}

// tell queues a message from the runtime, and has the model answer it. It does not count as the user's.
func (s *State) tell(message string) {
	s.mention(eventlog.Text(message))
	s.turn.setFollowUp(true)
}

// deliver moves the first n messages of the inbox to the history. latest is the last user message among them.
func (s *State) deliver(n int, latest userMessage) {
	for _, it := range s.inbox.take(n, latest) {
		s.history.add(it)
	}
}

func (s *State) deliverAll() { s.deliver(len(s.inbox.Queue), s.inbox.Latest) }

// Goal is the one given at the start, or else the first user message.
func (s *State) Goal() string { return s.inbox.Goal }

// SubGoal is what the user has asked most recently, or empty while that is the goal itself.
func (s *State) SubGoal() string { return s.inbox.SubGoal }

// LastUserMessage is the text of the latest user message.
func (s *State) LastUserMessage() string { return s.inbox.Latest.Text }

// LastUserMessageSeq is the sequence number of the latest user message, or zero.
func (s *State) LastUserMessageSeq() uint64 { return s.inbox.Latest.Seq }

// HeardSeq is the sequence number of the latest user message that has entered the history, or zero.
func (s *State) HeardSeq() uint64 { return s.inbox.Heard.Seq }

// NeedsRecall reports whether long-term memory is yet to be asked about the latest user message.
func (s *State) NeedsRecall() bool { return s.inbox.Recalled < s.inbox.Latest.Seq }

// textsForRules returns, without repeats, each user message that the model has not heard, the latest first, and then
// the last one that it has heard.
func (in *inbox) textsForRules() (texts []string) {
	if len(in.Unheard) == 0 {
		return slices.Compact([]string{in.Latest.Text, in.Heard.Text})
	}
	seen := map[string]bool{}
	add := func(m userMessage) {
		if !seen[m.Text] {
			seen[m.Text], texts = true, append(texts, m.Text)
		}
	}
	add(in.Latest) // If it was struck, it is not among the unheard, and counts as an empty message.
	for _, m := range slices.Backward(in.Unheard) {
		add(m)
	}
	add(in.Heard)
	return texts
}

// These bound the messages that a pending call shows. The log has the rest.
const (
	maxUnheard      = 10
	maxUnheardRunes = 1000
)

// UnheardMessage is something that the user has said, and that the model had not heard when it made a call.
type UnheardMessage struct {
	// Seq is the event that holds the message, in the session that the user speaks to.
	Seq  uint64 `json:"seq"`
	Text string `json:"text"`
	// Cut is set if the middle of a long text is left out.
	Cut bool `json:"cut,omitzero"`
	// Skipped counts the messages just before this one that are left out.
	Skipped int `json:"skipped,omitzero"`
}

// Unheard is what the user has said since the model last heard them, the earliest first. Of more than ten messages,
// it has the first five and the last five. For a child with a pending call, it is what the user has said to the root.
func (s *State) Unheard() (shown []UnheardMessage) {
	if s.session.Start.Parent != "" {
		return slices.Clone(s.rootUnheard)
	}
	all, skipped := s.inbox.Unheard, len(s.inbox.Unheard)-maxUnheard
	if skipped > 0 {
		all = slices.Concat(all[:maxUnheard/2], last(all, maxUnheard/2))
	}
	for _, m := range all {
		shown = append(shown, shorten(m))
	}
	if skipped > 0 {
		shown[maxUnheard/2].Skipped = skipped
	}
	return shown
}

// shorten keeps both ends of a long message, since people put their request before or after what they paste.
func shorten(m userMessage) UnheardMessage {
	head, tail := FirstRunes(m.Text, maxUnheardRunes/2), len(m.Text)
	for range maxUnheardRunes / 2 {
		_, size := utf8.DecodeLastRuneInString(m.Text[:tail])
		tail -= size
	}
	if tail <= len(head) {
		return UnheardMessage{Seq: m.Seq, Text: m.Text}
	}
	return UnheardMessage{Seq: m.Seq, Text: head + " […] " + m.Text[tail:], Cut: true}
}

// FirstRunes returns the first n runes of a text. It copies them, so that the result does not keep a long text alive.
func FirstRunes(text string, n int) string {
	if len(text) <= n && utf8.ValidString(text) {
		return strings.Clone(text)
	}
	var start strings.Builder
	start.Grow(min(len(text), n))
	for _, r := range text {
		if n--; n < 0 {
			break
		}
		start.WriteRune(r)
	}
	return start.String()
}

// UserMessages are the texts that a policy's rules read as the user's word, without repeats: each message that the
// model has not heard yet, the latest first, and then the last one that it has heard.
func (s *State) UserMessages() []string { return s.inbox.textsForRules() }
