package playback

import (
	"fmt"
	"slices"
)

// group is the sessions that are known to be from one run of a program. A program that plays one of them is expected to
// play them all.
type group struct {
	sessions []*session
	used     bool
}

// Unplayed is a session with requests that the program was expected to send, and did not.
type Unplayed struct {
	Session string
	// Left counts those requests, and All counts all that the run recorded in the session.
	Left, All int
	// First is the number of the first one that is left, and Model is the model that it asks for.
	First int
	Model string
}

func (u Unplayed) String() string {
	return fmt.Sprintf("not played: %d of %d in session %s, first request %d, to the model %.80q", u.Left, u.All, u.Session, u.First, u.Model)
}

// UnplayedCauses says why a program may leave recordings unplayed.
func (r *Report) UnplayedCauses() string {
	const causes = "program stopped early or skipped a step, or one of its clients goes around playback and may have called a real model."
	if len(r.Alternatives) > 0 {
		return "If the right run was chosen, the " + causes
	}
	return "The " + causes
}

// noteSent counts a request as sent in each group that has it. Runs often open with the same request, so the one that
// answers it need not be the one that the program goes on with.
func noteSent(chosen match, matches []match) {
	for _, m := range slices.Concat([]match{chosen}, matches) {
		m.attempted = true
		if !m.sent && !slices.ContainsFunc(chosen.sentAs, func(e *exchange) bool { return e.session.group == m.session.group }) {
			m.sent, chosen.sentAs = true, append(chosen.sentAs, m.exchange)
		}
	}
}

// isLeft reports whether the program should have sent a request, and has not. An honest run may leave out a side request,
// one that was cut short, and further attempts that only failed again.
func (e *exchange) isLeft() bool {
	failed := e.response.Status/100 != 2
	return !e.sent && !e.side && e.response.Broken == "" && (!failed || !e.attempted)
}

// unplayed lists the sessions of a group that have requests left.
func (g *group) unplayed() (all []Unplayed) {
	for _, s := range g.sessions {
		left := slices.DeleteFunc(slices.Clone(s.exchanges), func(e *exchange) bool { return !e.isLeft() })
		if len(left) > 0 {
			all = append(all, Unplayed{Session: s.id, Left: len(left), All: len(s.exchanges), First: left[0].number(), Model: left[0].request.model})
		}
	}
	return all
}

// unplayed lists what is left of the groups that the program began. A group does not count as begun for a request that
// is also in one which was played whole.
func (p *Player) unplayed() (all []Unplayed) {
	whole := map[*group]bool{}
	for _, g := range p.groups {
		whole[g] = g.used && len(g.unplayed()) == 0
	}
	// A side request may be answered from any run, so it says which run is meant only if nothing else does.
	played := slices.DeleteFunc(slices.Clone(p.played), func(e *exchange) bool { return e.side })
	if len(played) == 0 {
		played = p.played
	}
	listed := map[*group]bool{}
	inWhole := func(e *exchange) bool { return whole[e.session.group] }
	for _, e := range played {
		if g := e.session.group; !listed[g] && !slices.ContainsFunc(e.sentAs, inWhole) {
			listed[g], all = true, append(all, g.unplayed()...)
		}
	}
	return all
}
