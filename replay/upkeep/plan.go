package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

// Selection chooses sessions to prune. One must meet every part that is set, and some part must be.
// A session's children go with it, and never without it. So do the earlier imports that it has superseded.
// With Sessions or Labels, so do the memos that those sessions wrote. Forgotten memos go with any selection.
type Selection struct {
	// Sessions are whole ids. One that has been pruned already is passed over.
	Sessions []string
	Labels   map[string]string
	// Since and Until bound when the session started: at or after Since, and before Until.
	Since, Until time.Time
	// IdleSince is a time before which its last event was, and those of its children.
	IdleSince time.Time
}

// ErrNoSelection means that a [Selection] has no part, or a label with no value, and so would take more than is likely to be meant.
var ErrNoSelection = eventlog.Invalid(errors.New("no sessions are selected"))

// Validate returns an [ErrNoSelection], or nil. Every prune begins with it.
func (s Selection) Validate() error {
	for key, value := range s.Labels {
		if value == "" {
			return fmt.Errorf("%w: the label %.80q has no value, which would select every session that lacks it", ErrNoSelection, key)
		}
	}
	if len(s.Sessions)+len(s.Labels) == 0 && !s.timed() {
		return ErrNoSelection
	}
	return nil
}

func (s Selection) timed() bool {
	return !s.Since.IsZero() || !s.Until.IsZero() || !s.IdleSince.IsZero()
}

// Pruning is what a prune does, or would do.
type Pruning struct {
	// Families are the sessions that go. Each begins with the one that was selected.
	Families [][]eventlog.Stream
	// Kept are the sessions that were selected and stay.
	Kept []Remark
	// Forks stay, and each has a copy of the first turns of a session that goes.
	Forks []Fork
	// Memos are erased from the log's memories.
	Memos []ErasedMemo
	// Undated counts the sessions that were not selected by time because they record none.
	Undated int
}

// Fork is a session and the one that it was forked from.
type Fork struct {
	Session string `json:"id"`
	Of      string `json:"fork_of"`
}

// PlanPrune finds what a prune would do, and changes nothing. An id that the log never had is an [eventlog.ErrNotFound].
func PlanPrune(ctx context.Context, log eventlog.Upkeep, selection Selection) (Pruning, error) {
	if err := selection.Validate(); err != nil {
		return Pruning{}, err
	}
	streams, err := log.Heads(ctx)
	if err != nil {
		return Pruning{}, err
	}
	p := planner{Selection: selection, byID: map[string]*member{}, named: map[string]bool{}}
	if err := checkKnown(selection.Sessions, streams); err != nil {
		return Pruning{}, err
	}
	for _, id := range selection.Sessions {
		p.named[id] = true
	}
	for _, stream := range streams {
		if !isSession(stream.Session) {
			continue
		}
		switch sum, err := projector.Summarize(ctx, log, stream); {
		case err == nil:
			p.add(sum)
		case errors.Is(err, eventlog.ErrDamaged):
			p.join(&member{Stream: stream, selected: p.named[stream.Session], obstacle: isDamaged})
		case !errors.Is(err, eventlog.ErrPruned):
			return Pruning{}, err
		}
	}
	plan := p.decide()
	if err := p.planMemos(ctx, log, streams, &plan); err != nil {
		return Pruning{}, err
	}
	return plan, nil
}

// checkKnown wants each id to have a session or a tombstone among the streams.
func checkKnown(ids []string, streams []eventlog.Stream) error {
	known := map[string]bool{}
	for i := 0; i < len(streams) && len(ids) > 0; i++ {
		known[streams[i].Session] = true
	}
	for _, id := range ids {
		tombstone, _, _ := eventlog.Tombstone{Stream: eventlog.Stream{Session: id}}.Seal() // only its name is of use
		switch {
		case !isSession(id):
			return fmt.Errorf("%.200q is a stream of the log's own: %w", id, eventlog.ErrNotFound)
		case !known[id] && !known[tombstone]:
			return fmt.Errorf("%.200q: %w", id, eventlog.ErrNotFound)
		}
	}
	return nil
}

// finished holds of any imported session, since nothing drives one. It holds of a cancelled one whether or not a driver
// has been there to end it, since nothing starts after a cancel.
func finished(sum projector.Summary) bool {
	return sum.Format != "" || sum.StopReason == eventlog.StopCancelled || sum.StopReason != "" && !sum.NeedsDriver
}

// member is as much of a session's summary as a plan needs, which is little enough to keep for all.
type member struct {
	eventlog.Stream
	above    string // the session that it goes with, if the log has that
	children []string
	forkOf   string
	selected bool
	obstacle string // to pruning its family, as the end of a sentence about it
	goes     bool
}

const isDamaged = "is damaged"

type planner struct {
	Selection
	named    map[string]bool
	members  []*member
	byID     map[string]*member
	undated  int
	imported projector.Family
}

func (p *planner) join(m *member) { p.members, p.byID[m.Session] = append(p.members, m), m }

func (p *planner) add(sum projector.Summary) {
	m := &member{Stream: eventlog.Stream{Session: sum.Session, Head: sum.Head}, above: sum.Parent, children: sum.Children, forkOf: sum.ForkOf}
	if p.imported.Add(sum); sum.Format != "" {
		m.above = cmp.Or(sum.Labels[projector.LabelSuperseded], m.above)
	}
	filter := source.Filter{Labels: p.Labels}
	m.selected = (len(p.named) == 0 || p.named[sum.Session]) && filter.Admits(sum)
	if m.selected && p.timed() && sum.Started == 0 {
		m.selected = false
		p.undated++
	}
	filter.Since, filter.Until = p.Since, p.Until
	recent := !p.IdleSince.IsZero() && !sum.Updated.Time().Before(p.IdleSince)
	m.selected = m.selected && filter.Admits(sum) && !recent
	switch {
	case !finished(sum) && sum.StopReason != "":
		m.obstacle = "has a request to stop that no driver has carried out"
	case !finished(sum):
		m.obstacle = "is " + string(sum.Status)
	case recent:
		m.obstacle = "has a later event"
	}
	p.join(m)
}

// eldest is bounded, since a log from elsewhere may have a cycle of parents. Each member of one is then its own.
func (p *planner) eldest(m *member) *member {
	const maxDepth = 1024
	for at, depth := m, 0; depth < maxDepth; depth++ {
		if p.byID[at.above] == nil {
			return at
		}
		at = p.byID[at.above]
	}
	return m
}

// families gives those that go with each eldest session.
func (p *planner) families() map[*member][]*member {
	for _, m := range p.members {
		m.above = cmp.Or(p.imported.Parent(m.Session), m.above)
	}
	for _, m := range p.members {
		for _, id := range m.children {
			if child := p.byID[id]; child != nil && child.obstacle == isDamaged { // it cannot name its parent
				child.above = m.Session
			}
		}
	}
	below := map[*member][]*member{}
	for _, m := range p.members {
		if eldest := p.eldest(m); eldest != m {
			below[eldest] = append(below[eldest], m)
		}
	}
	return below
}

func (p *planner) decide() Pruning {
	plan, below := Pruning{Undated: p.undated}, p.families()
	for _, m := range p.members {
		switch eldest := p.eldest(m); {
		case m.selected && eldest == m:
			plan.take(append([]*member{m}, below[m]...))
		case m.selected && !eldest.selected:
			plan.Kept = append(plan.Kept, Remark{m.Session, "it goes only with " + eldest.Session + ", which is not selected"})
		}
	}
	for _, m := range p.members {
		if parent := p.byID[m.forkOf]; parent != nil && parent.goes && !m.goes {
			plan.Forks = append(plan.Forks, Fork{m.Session, m.forkOf})
		}
	}
	return plan
}

func (p *Pruning) take(family []*member) {
	switch i := slices.IndexFunc(family, func(m *member) bool { return m.obstacle != "" }); {
	case i == 0:
		p.Kept = append(p.Kept, Remark{family[0].Session, "it " + family[0].obstacle})
	case i > 0:
		p.Kept = append(p.Kept, Remark{family[0].Session, family[i].Session + ", which goes with it, " + family[i].obstacle})
	default:
		streams := make([]eventlog.Stream, len(family))
		for i, m := range family {
			streams[i], m.goes = m.Stream, true
		}
		p.Families = append(p.Families, streams)
	}
}
