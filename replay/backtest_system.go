package replay

import (
	"cmp"
	"math"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/meter"
	"github.com/agentlog/agentlog/internal/sorting"
)

// The limits on all sessions together cannot be judged one session at a time. So each backtest records what its session
// used, and when. Once all sessions have been read, one meter is run over all those records in order of time.

// meterEntry is one thing to tell the meter. If need is set, a call wanted to start. If event is set, a model call is
// to be counted. Otherwise, the session's use changed.
type meterEntry struct {
	at     eventlog.Time
	turn   int
	limits *systemLimits
	use    meter.Use
	need   *meter.Need
	event  eventlog.Event
	// gate is what became of the need in the recording. It is nil if the recording was under these same limits.
	gate *Finding
	// waited is the time until which the call was held back.
	waited eventlog.Time
	// output is the lowest output limit under which the model would have written its reply as it did.
	output int64
}

// systemLimits is a candidate's limits on all sessions. Equal limits have the same text.
type systemLimits struct {
	*controls.Policy
	text string
}

// systemUsage is a backtest's record of what its session used of the limits on all sessions.
type systemUsage struct {
	limits    *systemLimits // nil if the candidate has none
	unchanged bool          // the limits are the same as the session's own
	use       meter.Use
	waiting   bool // the call that starts next is being held back
	lastGate  int  // the index of that call's entry, or -1 if it has none
	entries   []meterEntry
}

func (u *systemUsage) useLimits(candidate, own *controls.Policy) {
	text := candidate.SystemText()
	u.limits, u.unchanged = nil, own != nil && own.SystemText() == text
	if text != "" {
		u.limits = &systemLimits{candidate, text}
	}
}

// noteUse records what the session is using, if that has changed.
func (u *systemUsage) noteUse(at eventlog.Time, use meter.Use) {
	if use.Waiting = false; use != u.use {
		u.use, u.entries = use, append(u.entries, meterEntry{at: at, limits: u.limits, use: use})
	}
}

func (b *backtest) beforeSystem(e eventlog.Event) {
	u := &b.system
	if u.limits != nil {
		u.noteUse(b.state.LatestTime(), meter.UseOf(b.state))
	}
	switch body := e.Body.(type) {
	case *eventlog.Throttled:
		b.wantsToStart(e, body.Call, body)
	case *eventlog.CallStarted:
		b.wantsToStart(e, body.Call, nil)
	case *eventlog.ModelAsked:
		b.wantsToStart(e, "", nil)
	case *eventlog.ModelReplied:
		b.repliedUnderSystem(body)
	case *eventlog.Ended, *eventlog.Paused, *eventlog.Claimed:
		u.waiting = false
	}
	if u.limits == nil {
		return
	}
	if body, at := b.metered(e.Body), max(e.At, b.state.LatestTime()); body != nil {
		u.entries = append(u.entries, meterEntry{at: at, limits: u.limits, event: eventlog.Event{Head: e.Head, At: at, Body: body}})
	}
}

// metered returns as much of an event as the meter counts, or nil if the meter ignores it.
func (b *backtest) metered(body eventlog.Body) eventlog.Body {
	switch body := body.(type) {
	case *eventlog.ModelAsked:
		return &eventlog.ModelAsked{
			Request: body.Request, Model: b.state.Model(), Estimate: cmp.Or(body.Estimate, b.state.ContextEstimate()),
			Limit: body.Limit, MaxOutput: body.MaxOutput,
		}
	case *eventlog.ModelReplied:
		return &eventlog.ModelReplied{Request: body.Request, Model: cmp.Or(body.Model, b.state.Model()), Usage: body.Usage, Passes: body.Passes, Cost: body.Cost}
	case *eventlog.ModelFailed, *eventlog.Ended, *eventlog.Paused, *eventlog.Claimed:
		return body
	}
	return nil
}

// wantsToStart takes a tool call, or with an empty id a model call, that is about to start. throttled is the limit that
// held it back, if one did. Only the first event of a wait is a gate.
func (b *backtest) wantsToStart(e eventlog.Event, call string, throttled *eventlog.Throttled) {
	u := &b.system
	again := u.waiting
	u.waiting = throttled != nil
	if again {
		u.extendWait(e.At, throttled)
		return
	}
	u.lastGate = -1
	if u.limits == nil && (throttled == nil || u.unchanged) {
		return
	}
	need := meter.NeedOf(b.state, call)
	if need.Free {
		return
	}
	if call == "" {
		_, need.MaxOutput = b.state.OutputLimit() // A call that is held back has not recorded its own maximum yet.
		if asked, ok := e.Body.(*eventlog.ModelAsked); ok {
			need.MaxOutput = asked.MaxOutput
		}
		need.Limit = b.policy.AtRequest(b.state, &b.tally).Limit.Tokens
	}
	b.result.evaluated++
	gate := findingAt(b.state, call)
	gate.Was, gate.Evidence = verdictOn(throttled), b.evidence
	if throttled != nil {
		gate.Control = throttled.Control
	}
	switch unpriced := meter.CheckPrice(b.policy, need); {
	case u.limits == nil:
		gate.Now = verdictOn(nil)
		b.result.Findings, b.evidence = append(b.result.Findings, gate), EvidenceShadow
	case e.At == 0:
		b.result.gap("system: times are not recorded")
	case u.unchanged:
		b.result.matched[gate.Control]++
		u.entries = append(u.entries, meterEntry{at: e.At, limits: u.limits, use: u.use, need: &need})
	case unpriced != nil:
		b.result.gap("system.cost: " + unpriced.Error())
	default:
		u.lastGate, u.entries = len(u.entries), append(u.entries, meterEntry{at: e.At, limits: u.limits, use: u.use, need: &need, gate: &gate})
	}
}

// repliedUnderSystem notes how long a reply was. A reply that the cost limit cuts off counts as a call that it refuses.
func (b *backtest) repliedUnderSystem(reply *eventlog.ModelReplied) {
	if !awaited(b.state, reply) {
		return
	}
	u := &b.system
	given, _ := b.state.OutputLimit()
	wasCut := given.Reason == eventlog.StopSystemLimit && b.state.CutOff(reply)
	switch {
	case wasCut && u.limits == nil:
		b.changed(given.Control, "", verdictRefuse, verdictOn(nil), cutMessage(given.Tokens, 0))
	case u.limits == nil || u.lastGate < 0:
	case wasCut:
		m := &u.entries[u.lastGate]
		m.output, m.gate.Was, m.gate.Control = int64(given.Tokens)+1, verdictRefuse, given.Control
	case reply.Usage != nil && (given.Tokens == 0 || reply.Usage.Output <= int64(given.Tokens)): // Otherwise the model ignores limits.
		u.entries[u.lastGate].output = reply.Usage.Output
	}
}

// extendWait takes a later event of a wait: the call starts, is refused, or goes on waiting.
func (u *systemUsage) extendWait(at eventlog.Time, throttled *eventlog.Throttled) {
	if u.lastGate < 0 {
		return
	}
	m := &u.entries[u.lastGate]
	m.waited = at
	if throttled != nil && throttled.Refused {
		m.gate.Was = verdictRefuse
	}
}

const verdictRefuse = "refuse"

func verdictOn(throttled *eventlog.Throttled) string {
	if throttled == nil {
		return string(eventlog.VerdictAllow)
	}
	return either(throttled.Refused, verdictRefuse, "wait")
}

// end releases what the session was using when its recording ended, and returns the entries that have a time.
func (u *systemUsage) end(s *fold.State) []meterEntry {
	if u.limits != nil {
		u.noteUse(s.LatestTime(), meter.Use{})
	}
	return slices.DeleteFunc(u.entries, func(m meterEntry) bool { return m.at == 0 })
}

// judgeSystemLimits adds to the results what the limits on all sessions would have done. Every call is assumed to have
// run when it did. Once one session would have waited or diverged, the others would have met a different load, so later
// findings are shadows.
func judgeSystemLimits(results []*Result) {
	type owned struct {
		*meterEntry
		result *Result
	}
	var all []owned
	differsFrom := eventlog.Time(math.MaxInt64)
	for _, r := range results {
		if r.divergedAt != 0 {
			differsFrom = min(differsFrom, r.divergedAt)
		}
		for i := range r.meterEntries {
			all = append(all, owned{&r.meterEntries[i], r})
		}
	}
	sorting.Stable(all, func(a, b owned) int { return cmp.Compare(a.at, b.at) })
	meters, diverged, differed := map[string]*meter.Meter{}, map[*Result]bool{}, false
	for _, m := range all {
		if meters[m.limits.text] == nil {
			meters[m.limits.text] = meter.New(m.limits.Policy)
		}
		f := m.feed(meters[m.limits.text], m.result)
		if f == nil || diverged[m.result] {
			continue
		}
		if differed || m.at > differsFrom {
			f.Evidence = EvidenceShadow
		}
		differed, diverged[m.result] = true, f.Was == verdictRefuse || f.Now == verdictRefuse
		m.result.insert(*f, diverged[m.result])
	}
	for _, r := range results {
		r.meterEntries = nil
		r.judge()
	}
}

// feed gives an entry to the meter. It returns a finding if the meter decides otherwise than the recording did.
func (m *meterEntry) feed(shared *meter.Meter, r *Result) *Finding {
	session := r.Source + " " + r.ID // Two sources may use the same id.
	switch {
	case m.event.Body != nil:
		shared.Observe(session, m.event)
		return nil
	case m.need == nil:
		shared.SetUse(session, m.use)
		return nil
	}
	m.need.Session = session
	now := shared.Admit(m.at, *m.need)
	if limit := shared.Limit(session, eventlog.OutputLimit{}); now == nil && limit.Tokens > 0 && int64(limit.Tokens) < m.output {
		now = &eventlog.Throttled{Control: limit.Control, Refused: true, Message: cutMessage(0, limit.Tokens)}
	}
	if now != nil || m.gate != nil && m.gate.Was != verdictOn(nil) {
		shared.SetUse(session, m.use)
	}
	if m.gate == nil {
		return nil
	}
	if now != nil {
		r.matched[now.Control]++
		if ends := m.limits.WaitDeadline(m.at); ends != 0 && now.Until == ends && m.waited >= ends { // The recorded wait outlasts the candidate's.
			now.Refused = true
		}
		m.gate.Control, m.gate.Message = now.Control, now.Message
	}
	if m.gate.Now = verdictOn(now); m.gate.Now == m.gate.Was {
		return nil
	}
	return m.gate
}

// insert adds a finding in the order of turns. If the finding changes the session's course, later ones become shadows.
func (r *Result) insert(f Finding, changesCourse bool) {
	at := len(r.Findings)
	for at > 0 && r.Findings[at-1].Turn > f.Turn {
		at--
	}
	for i := at; changesCourse && i < len(r.Findings); i++ {
		r.Findings[i].Evidence = EvidenceShadow
	}
	r.Findings = slices.Insert(r.Findings, at, f)
}
