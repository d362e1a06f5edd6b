package playback

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/agentlog/agentlog/internal/sorting"
)

// noteDiverged marks the runs that lack the request which an exchange has just answered.
func (p *Player) noteDiverged(answered *exchange) {
	if answered.side {
		return
	}
	has := answered.runs()
	for _, r := range p.runs {
		r.diverged = r.diverged || !has[r]
	}
}

// runs returns the runs that have the request which an exchange answered.
func (e *exchange) runs() map[*run]bool {
	runs := map[*run]bool{e.session.run: true}
	for _, other := range e.sentAs {
		runs[other.session.run] = true
	}
	return runs
}

// canTakeOver reports whether a match may answer a repeat of a request that another run has answered so far. Its run
// must have every request up to now, and the same answers to this one, so that the program gets what that run got.
func (m match) canTakeOver(played, matches []match) bool {
	if m.sent || m.session.run.diverged {
		return false
	}
	for _, given := range played {
		own := slices.IndexFunc(matches, func(other match) bool {
			return other.session.group == m.session.group && slices.Contains(given.sentAs, other.exchange)
		})
		if own < 0 || !matches[own].answersLike(given) || len(m.doubtful) > 0 && len(given.doubtful) == 0 {
			return false
		}
	}
	return true
}

func (m match) answersLike(other match) bool {
	return m.response.Status == other.response.Status && m.response.Broken == other.response.Broken && bytes.Equal(m.saying(), other.saying())
}

// SeveralRuns introduces the alternatives in a report.
const SeveralRuns = "Several recorded runs match the program's first request, and the newest of the closest was chosen."

// Alternative is a run that has the program's first request, and did not answer it.
type Alternative struct {
	// Run is its value of the label that names a run.
	Run   string
	Began time.Time
	// Requests counts all of its requests, and Left those that the program would still have had to send.
	Requests, Left int
}

func (a Alternative) String() string {
	return fmt.Sprintf("recorded %s, requests: %d, not sent: %d", a.Began.Local().Format(time.DateTime), a.Requests, a.Left)
}

// alternatives lists the other runs that begin as the program did, with the closest to being played whole first. Their
// later requests need not match, since those may quote answers that the program was never given.
func (p *Player) alternatives() (all []Alternative) {
	first := slices.IndexFunc(p.played, func(e *exchange) bool { return !e.side })
	if first < 0 {
		return nil
	}
	others := p.played[first].runs()
	delete(others, p.played[first].session.run)
	requests, left := map[*run]int{}, map[*run]int{}
	for _, s := range p.sessions {
		requests[s.run] += len(s.exchanges)
		for _, e := range s.exchanges {
			if e.isLeft() {
				left[s.run]++
			}
		}
	}
	for r := range others {
		all = append(all, Alternative{Run: r.name, Began: r.began, Requests: requests[r], Left: left[r]})
	}
	sorting.Func(all, func(a, b Alternative) int {
		return cmp.Or(cmp.Compare(a.Left, b.Left), b.Began.Compare(a.Began), cmp.Compare(a.Run, b.Run))
	})
	return all
}
