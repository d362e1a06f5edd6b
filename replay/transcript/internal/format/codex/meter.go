package codex

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
)

// usageRecord is a token_usage_record, which later versions write for every response, a compaction's included.
type usageRecord struct {
	Response loose.Scalar  `json:"response_id"`
	Usage    chatmsg.Usage `json:"usage"`
	Thread   chatmsg.Usage `json:"thread_token_usage"`
}

// meter gives each count of tokens to its reply. Depending on the version, a count comes before the reply's items,
// among them, or after their outputs. Counts may be repeated, and an interrupted reply has none.
type meter struct {
	total     eventlog.Usage  // Codex's running total, which distinguishes a new count from a repeat
	early     *eventlog.Usage // a count that waits for its reply
	unmetered *observed.Turn  // a reply that waits for its count

	recorded map[recordKey]bool
	// unpaired is keyed by a response's input and output tokens. It has how many more records than counts have reported
	// them.
	unpaired map[[2]int64]int
	// carried is the usage of responses that are not replies, such as a compaction. It becomes passes of the next
	// reply.
	carried []eventlog.ModelUsage

	// inherited is set during a task that was copied from another session. A count with no reply is then left to that
	// session, since a subagent gets its parent's counts without the replies that made calls.
	inherited bool

	sum   eventlog.Usage
	stray bool // sum includes a count that belongs to no reply, from a version that writes no records
}

// recordKey identifies a usage record. It includes the thread's total, since a gateway may give every response the same
// id.
type recordKey struct {
	response loose.Scalar
	thread   int64
}

// count takes a token_count event.
func (m *meter) count(total, last *eventlog.Usage) {
	if total == nil || last == nil || *total == m.total || last.Total() == 0 {
		return
	}
	if m.total = *total; !m.pairs(last, -1) {
		m.add(last)
	}
}

// record takes a token_usage_record.
func (m *meter) record(r *usageRecord) {
	used, key := r.Usage.Counts(), recordKey{r.Response, r.Thread.InputTokens.N}
	if used == nil || used.Total() == 0 || m.recorded[key] && key != (recordKey{}) {
		return
	}
	if m.recorded == nil {
		m.recorded = map[recordKey]bool{}
	}
	if m.recorded[key] = true; !m.pairs(used, 1) {
		m.add(used)
	}
}

// pairs registers a record (sign 1) or a count (sign -1). It reports whether the other kind has already reported that
// response.
func (m *meter) pairs(used *eventlog.Usage, sign int) bool {
	if m.unpaired == nil {
		m.unpaired = map[[2]int64]int{}
	}
	key := [2]int64{used.Input, used.Output}
	paired := m.unpaired[key]*sign < 0
	m.unpaired[key] += sign
	return paired
}

func (m *meter) add(used *eventlog.Usage) {
	if m.sum = m.sum.Plus(*used); m.unmetered != nil {
		m.give(m.unmetered, used)
		m.unmetered = nil
		return
	}
	m.dropEarly()
	m.early = used
}

func (m *meter) give(t *observed.Turn, used *eventlog.Usage) {
	if t.Reply.Usage = used; len(m.carried) == 0 {
		return
	}
	for _, pass := range m.carried {
		t.Reply.Usage = new(t.Reply.Usage.Plus(pass.Usage))
	}
	t.Reply.Passes, m.carried = slices.Concat(m.carried, []eventlog.ModelUsage{{Usage: *used}}), nil
}

// dropEarly gives up on finding a reply for the count that waits for one.
func (m *meter) dropEarly() {
	switch {
	case m.early == nil:
	case m.inherited:
		m.sum = m.sum.Beyond(*m.early)
	case len(m.recorded) > 0:
		m.carried = append(m.carried, eventlog.ModelUsage{Usage: *m.early})
	default:
		m.stray = true
	}
	m.early = nil
}

// began takes a reply that has just begun.
func (m *meter) began(t *observed.Turn) {
	if t.Reply.Usage, m.unmetered = nil, t; m.early != nil {
		m.give(t, m.early)
		m.early, m.unmetered = nil, nil
	}
}

// nextRequest marks a boundary between requests. No count is given to a reply on the other side of it.
func (m *meter) nextRequest() {
	m.dropEarly()
	m.unmetered = nil
}

// finish returns the totals if they hold more than the replies do, and else nil.
func (m *meter) finish() *eventlog.UsageReported {
	if m.nextRequest(); !m.stray && len(m.carried) == 0 {
		return nil
	}
	return &eventlog.UsageReported{Usage: &m.sum}
}
