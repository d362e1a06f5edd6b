package transcript

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// codexRecord is a token_usage_record, which later versions write for every response, a compaction's included.
type codexRecord struct {
	Response scalar `json:"response_id"`
	Usage    usage  `json:"usage"`
	Thread   usage  `json:"thread_token_usage"`
}

// codexMeter gives each count of tokens to its reply. By the version, a count comes before the reply's items,
// among them, or after their outputs. Counts are repeated, and a reply that was interrupted has none.
type codexMeter struct {
	total     eventlog.Usage  // Codex's own running one, which tells a new count from a repeat
	early     *eventlog.Usage // waits for its reply
	unmetered *turn           // waits for its count

	recorded map[recordKey]bool
	// unpaired has, for a response's input and output, how many more records than counts have told of it.
	unpaired map[[2]int64]int
	// carried are the responses that are no reply, such as a compaction. They become passes of the next reply.
	carried []eventlog.ModelUsage

	// inherited is set in a task that is copied from another session. A count with no reply there is left to that session:
	// a subagent gets its parent's counts without the replies that made calls.
	inherited bool

	sum   eventlog.Usage
	stray bool // the sum has a count that is no reply's, from a version that writes no records
}

// recordKey has the thread's total, since a gateway may give every response the same id.
type recordKey struct {
	response scalar
	thread   int64
}

// count takes a token_count event.
func (m *codexMeter) count(total, last *eventlog.Usage) {
	if total == nil || last == nil || *total == m.total || last.Total() == 0 {
		return
	}
	if m.total = *total; !m.pairs(last, -1) {
		m.add(last)
	}
}

func (m *codexMeter) record(r *codexRecord) {
	used, key := r.Usage.counts(), recordKey{r.Response, r.Thread.InputTokens.n}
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

// pairs notes a record, with a sign of 1, or a count, with -1. It reports whether the other has told of that response already.
func (m *codexMeter) pairs(used *eventlog.Usage, sign int) bool {
	if m.unpaired == nil {
		m.unpaired = map[[2]int64]int{}
	}
	key := [2]int64{used.Input, used.Output}
	paired := m.unpaired[key]*sign < 0
	m.unpaired[key] += sign
	return paired
}

func (m *codexMeter) add(used *eventlog.Usage) {
	if m.sum = m.sum.Plus(*used); m.unmetered != nil {
		m.give(m.unmetered, used)
		m.unmetered = nil
		return
	}
	m.dropEarly()
	m.early = used
}

func (m *codexMeter) give(t *turn, used *eventlog.Usage) {
	if t.reply.Usage = used; len(m.carried) == 0 {
		return
	}
	for _, pass := range m.carried {
		t.reply.Usage = new(t.reply.Usage.Plus(pass.Usage))
	}
	t.reply.Passes, m.carried = slices.Concat(m.carried, []eventlog.ModelUsage{{Usage: *used}}), nil
}

// dropEarly gives up on finding a reply for the count that waits for one.
func (m *codexMeter) dropEarly() {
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

func (m *codexMeter) began(t *turn) {
	if t.reply.Usage, m.unmetered = nil, t; m.early != nil {
		m.give(t, m.early)
		m.early, m.unmetered = nil, nil
	}
}

// nextRequest marks a place that no count reaches across.
func (m *codexMeter) nextRequest() {
	m.dropEarly()
	m.unmetered = nil
}

// finish returns the totals if they hold more than the replies do, and else nil.
func (m *codexMeter) finish() *eventlog.UsageReported {
	if m.nextRequest(); !m.stray && len(m.carried) == 0 {
		return nil
	}
	return &eventlog.UsageReported{Usage: &m.sum}
}
