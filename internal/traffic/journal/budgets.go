package journal

import (
	"cmp"
	"fmt"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/controls/phrase"
	"github.com/agentlog/agentlog/internal/fold"
)

// assumedOutput is how many tokens a reply that is awaited is taken to have, if its session has had none.
const assumedOutput = 1000

// usage is what the budgets count.
type usage struct {
	charge eventlog.Charge
	worked time.Duration
}

// usageOf returns what a session has used. A child's time is left out, since its parent works or waits meanwhile.
func usageOf(s *fold.State) (u usage) {
	if u.charge = s.Charged(); s.Head().Seq > 0 && s.Started().Parent == "" {
		u.worked, _ = s.Worked()
	}
	return u
}

func (u *usage) add(more usage, times int) {
	fold.AddCharge(&u.charge, &more.charge, times)
	u.worked += time.Duration(times) * more.worked
}

// reservation is what a request in flight is expected to use, beyond what its session has stored.
type reservation struct {
	root   string
	charge eventlog.Charge
}

func (p *Pending) expectedCharge(s *fold.State) eventlog.Charge {
	setup, call := &p.request.setup, controls.ExpectedCall(s)
	used := eventlog.ModelUsage{Model: setup.Model, Usage: eventlog.Usage{Input: call.Input, Output: cmp.Or(call.Output, assumedOutput)}}
	if limit := int64(setup.Settings.MaxTokens); limit > 0 {
		used.Output = min(used.Output, limit)
	}
	if len(setup.Listings) > 0 {
		used.Listing = &setup.Listings[0]
	}
	return eventlog.Charge{Turns: 1, ModelCalls: 1, Usage: []eventlog.ModelUsage{used}}
}

// reserve returns why a budget does not allow the request, or else counts it as in flight. It does both under the
// journal's lock, so that of two requests which come together, the second is judged with the first. d is the draft of s.
func (p *Pending) reserve(s *session, d *draft) *Refusal {
	j := p.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.inFlight, p) // It is judged again if its append met a conflict.
	var family, run []eventlog.Charge
	for _, other := range j.inFlight {
		if run = append(run, other.charge); other.root == s.root {
			family = append(family, other.charge)
		}
	}
	if refusal := j.limits.judge(d.state.ChargedAlso(append(j.familyCharges(s), family...), 0)); refusal != nil {
		refusal.Message += inFlightNote(len(family))
		return refusal
	}
	if j.config.OneBudget {
		var others usage // The state has the session's own usage, which may go back to an earlier run.
		others.add(j.used, 1)
		others.add(d.counted, -1)
		if refusal := j.limits.judge(d.state.ChargedAlso(append(run, others.charge), others.worked)); refusal != nil {
			refusal.Message += inFlightNote(len(run)) + " The budget is that of the program's whole run."
			return refusal
		}
	}
	j.inFlight[p] = &reservation{s.root, p.expectedCharge(d.state)}
	return nil
}

func inFlightNote(requests int) string {
	if requests == 0 {
		return ""
	}
	return fmt.Sprintf(" That counts %s in flight.", phrase.Count(requests, "requests"))
}

// settle counts what a session has just stored, in place of what was reserved for that. The journal's lock is held.
func (j *Journal) settle(d *draft) {
	if j.config.OneBudget {
		j.used.add(usageOf(d.state), 1)
		j.used.add(d.counted, -1)
	}
	if reserved := j.inFlight[d.asking]; reserved != nil {
		if reserved.charge.ModelCalls = 0; d.state.Phase() != fold.PhaseAsked {
			delete(j.inFlight, d.asking)
		}
	}
}
