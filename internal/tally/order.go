package tally

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/projector"
)

// labelForkedFrom names the session that an imported one was forked from.
const labelForkedFrom = "forked_from"

// maxDepth ends the search for a session's ancestors, which a transcript can make into a circle.
const maxDepth = 256

// name is the session's id without the suffix that an import gives it if its own is taken.
func (s *Session) name() string {
	if !s.Summary.Observed() {
		return s.Summary.Session
	}
	return withoutSuffix(s.Summary.Session)
}

func withoutSuffix(id string) string {
	name, _ := idgen.SplitVariant(id)
	return name
}

// noteGuardedStarts gives each session the start time by which its copies are found. A guarded session starts at its
// first hook, which is not quite when its transcript does.
func noteGuardedStarts(sessions []*Session) {
	guarded := map[string]eventlog.Time{}
	for _, s := range sessions {
		if s.Summary.Observer == projector.ObserverGuard {
			guarded[s.name()] = s.Summary.Started
		}
	}
	for _, s := range sessions {
		s.started = cmp.Or(guarded[s.name()], s.Summary.Started)
	}
}

// families maps each session to the one that it was forked from or started by.
type families map[string]string

func familiesOf(sessions []*Session) families {
	f := families{}
	for _, s := range sessions {
		if from := cmp.Or(s.Summary.ForkOf, s.Summary.Labels[labelForkedFrom], s.Summary.Parent); from != "" {
			f[s.name()] = max(f[s.name()], withoutSuffix(from))
		}
	}
	return f
}

// root returns the earliest known ancestor of a session, and how many generations lie between them.
func (f families) root(id string) (root string, depth int) {
	for ; f[id] != "" && depth < maxDepth; depth++ {
		id = f[id]
	}
	return id, depth
}

// sortOriginalsFirst puts each session before those that copied from it. An ancestor comes before its descendants. If
// no file names an ancestor, as with a resumed session, the original is the one that ended or continued first after the
// part that they share. A file with no times, such as a checkpoint, comes last.
//
// If several sources have the same session, the copy with the most turns comes first. Next comes one in a log, which
// has the labels, and then the one with more of the last turn.
func sortOriginalsFirst(sessions []*Session, family families) {
	type same struct {
		name    string
		started eventlog.Time
	}
	type rank struct {
		depth int
		times []eventlog.Time
	}
	ranks := map[same]*rank{}
	rankOf := make(map[*Session]*rank, len(sessions))
	for _, s := range sessions {
		id := same{s.name(), s.started}
		r := cmp.Or(ranks[id], new(rank))
		_, r.depth = family.root(id.name)
		if times := s.times(); cmp.Or(len(times)-len(r.times), slices.Compare(times, r.times)) > 0 {
			r.times = times
		}
		ranks[id], rankOf[s] = r, r
	}
	slices.SortFunc(sessions, func(a, b *Session) int {
		if x, y := rankOf[a], rankOf[b]; x != y {
			return cmp.Or(x.depth-y.depth, compareBool(x.times[0] == 0, y.times[0] == 0), slices.Compare(x.times, y.times),
				cmp.Compare(a.name(), b.name()), cmp.Compare(a.Summary.Started, b.Summary.Started))
		}
		return cmp.Or(b.turns()-a.turns(), compareBool(b.InLog, a.InLog), cmp.Compare(a.Summary.Session, b.Summary.Session),
			cmp.Compare(b.Summary.Updated, a.Summary.Updated), cmp.Compare(b.Summary.Head.Seq, a.Summary.Head.Seq), cmp.Compare(a.Source, b.Source))
	})
}

// times returns the times of the session's turns, followed by that of its last event.
func (s *Session) times() []eventlog.Time {
	times := make([]eventlog.Time, 0, len(s.Rows)+1)
	for i := range s.Rows {
		if s.Rows[i].Turn > 0 {
			times = append(times, s.Rows[i].At)
		}
	}
	return append(times, s.Summary.Updated)
}

func (s *Session) turns() int {
	for _, row := range slices.Backward(s.Rows) {
		if row.Turn > 0 {
			return row.Turn
		}
	}
	return 0
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
