package playback

import (
	"maps"
	"slices"
)

// maxListed bounds the misses and the other routes that a report lists.
const maxListed = 5

// Report says what a player has done so far.
type Report struct {
	// Answered and Missed count the model requests. Misses has the first few of those that were missed.
	Answered, Missed int
	Misses           []Miss
	// Differed names the kinds of values that were not as recorded, in the requests that were answered.
	Differed []string
	// Unused lists the sessions that have exchanges left, of the runs that were played from. If nothing was played, it
	// lists all sessions.
	Unused []Unused
	// OtherSessions counts the sessions of the other runs.
	OtherSessions int
	// Refused has the first few routes, such as "POST /v1/embeddings", that were asked for and are never recorded.
	Refused []string
}

// Bypassed reports whether no model request came at all, in which case nothing has been tested.
func (r *Report) Bypassed() bool { return r.Answered+r.Missed == 0 }

// Unused says how many of a session's exchanges were not played.
type Unused struct {
	Session   string
	Left, All int
}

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
	for _, k := range slices.Sorted(maps.Keys(p.differed)) {
		report.Differed = append(report.Differed, kindNames[k])
	}
	for _, s := range p.sessions {
		unused := Unused{Session: s.id, All: len(s.exchanges)}
		for _, e := range s.exchanges {
			if !e.played {
				unused.Left++
			}
		}
		if !s.run.used && report.Answered > 0 {
			report.OtherSessions++
		} else if unused.Left > 0 {
			report.Unused = append(report.Unused, unused)
		}
	}
	return report
}
