package playback

import (
	"cmp"
	"maps"

	"github.com/agentlog/agentlog/internal/sorting"
)

// maxListed bounds the misses, the alternatives and the other routes that a report lists.
const maxListed = 5

// Report says what a player has done so far.
type Report struct {
	// Answered and Missed count the model requests. Misses has the first few of those that were missed.
	Answered, Missed int
	Misses           []Miss
	// Differed names the kinds of values that were not as recorded, in the requests that were answered.
	Differed []string
	// Unplayed lists what is left of the runs that the program began. Incomplete is set if that is a failure of its own:
	// no miss explains it, and [Config.Partial] does not allow it.
	Unplayed   []Unplayed
	Incomplete bool
	// Alternatives has the likeliest few of the runs that the program may have been meant to repeat, if it missed or is
	// incomplete. MoreAlternatives counts the rest.
	Alternatives     []Alternative
	MoreAlternatives int
	// OtherSessions counts the sessions of the other runs.
	OtherSessions int
	// Refused has the first few routes, such as "POST /v1/embeddings", that were asked for and are never recorded.
	Refused []string
}

// Bypassed reports whether no model request came at all, in which case nothing has been tested.
func (r *Report) Bypassed() bool { return r.Answered+r.Missed == 0 }

func (r *Report) add(miss Miss) *Miss {
	r.Missed++
	if miss.Request = r.Answered + r.Missed; len(r.Misses) < maxListed {
		r.Misses = append(r.Misses, miss)
	}
	return &miss
}

// Report returns what has been answered and missed, and what is left.
func (p *Player) Report() Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	report := p.report
	for _, k := range sorting.Collect(maps.Keys(p.differed), cmp.Compare) {
		report.Differed = append(report.Differed, kindNames[k])
	}
	report.Unplayed = p.unplayed()
	report.Incomplete = len(report.Unplayed) > 0 && report.Missed == 0 && !p.partial
	if report.Missed > 0 || report.Incomplete {
		all := p.alternatives()
		report.Alternatives, report.MoreAlternatives = all[:min(len(all), maxListed)], max(len(all)-maxListed, 0)
	}
	for _, s := range p.sessions {
		if !s.group.used && report.Answered > 0 {
			report.OtherSessions++
		}
	}
	return report
}
