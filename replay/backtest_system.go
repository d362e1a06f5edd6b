package replay

import (
	"cmp"
	"math"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/meter"
)

// The limits on all sessions together cannot be judged a session at a time. So each backtest
// keeps a timeline of what its session used, and when all are in, one meter is run over them all.

// moment is one entry of a timeline. It is a call that wanted to start, a model call to count, or else a new use.
type moment struct {
	at     eventlog.Time
	turn   int
	limits *limits
	use    meter.Use
	need   *meter.Need
	event  eventlog.Event
	// gate is what became of the need. It is nil if that was under these same limits.
	gate *Finding
	// waited is until when the call was held back.
	waited eventlog.Time
	// output is the shortest limit under which the model would have written its reply as it did.
	output int64
}

// limits is a candidate's limits on all sessions, with the text that tells them from others.
type limits struct {
	*controls.Policy
	text string
}

// timeline is a backtest's record of its session's use.
type timeline struct {
	limits    *limits // nil if the candidate has none
	unchanged bool    // they are the session's own
	use       meter.Use
	waiting   bool // for the call that starts next
	wanted    int  // the position of that call's moment, if it has one, or else -1
	moments   []moment
}

func (t *timeline) follow(candidate, own *controls.Policy) {
	text := candidate.SystemLimits()
	t.limits, t.unchanged = nil, own != nil && own.SystemLimits() == text
	if text != "" {
		t.limits = &limits{candidate, text}
	}
}

// hold notes what the session holds, if that has changed.
func (t *timeline) hold(at eventlog.Time, use meter.Use) {
	if use.Waiting = false; use != t.use {
		t.use, t.moments = use, append(t.moments, moment{at: at, limits: t.limits, use: use})
	}
}

func (b *backtest) beforeSystem(e eventlog.Event) {
	t := &b.timeline
	if t.limits != nil {
		t.hold(b.state.Latest(), meter.UseOf(b.state))
	}
	switch body := e.Body.(type) {
	case *eventlog.Throttled:
		b.wanted(e, body.Call, body)
	case *eventlog.CallStarted:
		b.wanted(e, body.Call, nil)
	case *eventlog.ModelAsked:
		b.wanted(e, "", nil)
	case *eventlog.ModelReplied:
		b.repliedUnderSystem(body)
	case *eventlog.Ended, *eventlog.Paused, *eventlog.Claimed:
		t.waiting = false
	}
	if t.limits == nil {
		return
	}
	if body, at := b.metered(e.Body), max(e.At, b.state.Latest()); body != nil {
		t.moments = append(t.moments, moment{at: at, limits: t.limits, event: eventlog.Event{Head: e.Head, At: at, Body: body}})
	}
}

// metered is as much of an event as the meter counts, or nil.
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

// wanted takes a call when it first wanted to start, with the limit that held it back, if one did.
func (b *backtest) wanted(e eventlog.Event, call string, throttled *eventlog.Throttled) {
	t := &b.timeline
	again := t.waiting
	t.waiting = throttled != nil
	if again {
		t.goesOn(e.At, throttled)
		return
	}
	t.wanted = -1
	if t.limits == nil && (throttled == nil || t.unchanged) {
		return
	}
	need := meter.NeedOf(b.state, call)
	if need.Free {
		return
	}
	if call == "" {
		_, need.MaxOutput = b.state.OutputLimit() // a call that is held back has not recorded its own yet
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
	case t.limits == nil:
		gate.Now = verdictOn(nil)
		b.result.Findings, b.evidence = append(b.result.Findings, gate), EvidenceShadow
	case e.At == 0:
		b.result.gap("system: times are not recorded")
	case t.unchanged:
		b.result.matched[gate.Control]++
		t.moments = append(t.moments, moment{at: e.At, limits: t.limits, use: t.use, need: &need})
	case unpriced != nil:
		b.result.gap("system.cost: " + unpriced.Error())
	default:
		t.wanted, t.moments = len(t.moments), append(t.moments, moment{at: e.At, limits: t.limits, use: t.use, need: &need, gate: &gate})
	}
}

// repliedUnderSystem notes how long a reply was. One that the limit on cost cuts off counts as a call that it refuses.
func (b *backtest) repliedUnderSystem(reply *eventlog.ModelReplied) {
	if !awaited(b.state, reply) {
		return
	}
	t := &b.timeline
	given, _ := b.state.OutputLimit()
	wasCut := given.Reason == eventlog.StopSystemLimit && b.state.CutOff(reply)
	switch {
	case wasCut && t.limits == nil:
		b.changed(given.Control, "", verdictRefuse, verdictOn(nil), cutMessage(given.Tokens, 0))
	case t.limits == nil || t.wanted < 0:
	case wasCut:
		m := &t.moments[t.wanted]
		m.output, m.gate.Was, m.gate.Control = int64(given.Tokens)+1, verdictRefuse, given.Control
	case reply.Usage != nil && (given.Tokens == 0 || reply.Usage.Output <= int64(given.Tokens)): // else it heeds no limit
		t.moments[t.wanted].output = reply.Usage.Output
	}
}

// goesOn takes a later event of a wait, which may be its end one way or the other.
func (t *timeline) goesOn(at eventlog.Time, throttled *eventlog.Throttled) {
	if t.wanted < 0 {
		return
	}
	m := &t.moments[t.wanted]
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

// end lets go of what a session held when its recording broke off.
func (t *timeline) end(s *fold.State) []moment {
	if t.limits != nil {
		t.hold(s.Latest(), meter.Use{})
	}
	return slices.DeleteFunc(t.moments, func(m moment) bool { return m.at == 0 })
}

// judgeTogether adds to the results what their limits would have done. Every call is taken to have run when it did, so once
// one session would have waited or gone another way, the others would have met another load, and later findings are shadows.
func judgeTogether(results []*Result) {
	type owned struct {
		*moment
		result *Result
	}
	var all []owned
	differsFrom := eventlog.Time(math.MaxInt64)
	for _, r := range results {
		if r.partedAt != 0 {
			differsFrom = min(differsFrom, r.partedAt)
		}
		for i := range r.moments {
			all = append(all, owned{&r.moments[i], r})
		}
	}
	slices.SortStableFunc(all, func(a, b owned) int { return cmp.Compare(a.at, b.at) })
	meters, parted, differed := map[string]*meter.Meter{}, map[*Result]bool{}, false
	for _, m := range all {
		if meters[m.limits.text] == nil {
			meters[m.limits.text] = meter.New(m.limits.Policy)
		}
		f := m.play(meters[m.limits.text], m.result)
		if f == nil || parted[m.result] {
			continue
		}
		if differed || m.at > differsFrom {
			f.Evidence = EvidenceShadow
		}
		differed, parted[m.result] = true, f.Was == verdictRefuse || f.Now == verdictRefuse
		m.result.insert(*f, parted[m.result])
	}
	for _, r := range results {
		r.moments = nil
		r.judge()
	}
}

// play gives the meter a moment, and returns a finding if it would have gone otherwise.
func (m *moment) play(shared *meter.Meter, r *Result) *Finding {
	session := r.Source + " " + r.ID // two sources may use one id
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
		if ends := m.limits.WaitEnds(m.at); ends != 0 && now.Until == ends && m.waited >= ends { // the recorded wait is too long for it
			now.Refused = true
		}
		m.gate.Control, m.gate.Message = now.Control, now.Message
	}
	if m.gate.Now = verdictOn(now); m.gate.Now == m.gate.Was {
		return nil
	}
	return m.gate
}

// insert keeps the findings in the order of their turns. If the session would have gone another way, the later ones are shadows.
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
