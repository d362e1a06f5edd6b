package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

// Selection chooses sessions to prune. A session must match every field that is set, and at least one must be set. A
// session's children are pruned with it and never without it, and so are the earlier imports that it superseded. If
// Sessions or Labels is set, the memos that those sessions wrote are erased too. Any selection erases forgotten memos.
type Selection struct {
	// Sessions are complete ids. An id that has already been pruned is skipped.
	Sessions []string
	Labels   map[string]string
	// Since and Until bound when the session started: at or after Since, and before Until.
	Since, Until time.Time
	// IdleSince selects sessions whose last event, and that of each of their children, came before this time.
	IdleSince time.Time
}

// ErrNoSelection means that a [Selection] is empty or has a label with no value, and so would prune more than is likely
// to be meant.
var ErrNoSelection = eventlog.Invalid(errors.New("no sessions are selected"))

// Validate returns an [ErrNoSelection], or nil. Every prune begins with it.
func (s Selection) Validate() error {
	for key, value := range s.Labels {
		if value == "" {
			return fmt.Errorf("%w: the label %.80q has no value, which would select every session that lacks it", ErrNoSelection, key)
		}
	}
	if !s.names() && !s.timed() {
		return ErrNoSelection
	}
	return nil
}

// names reports whether the selection asks for particular sessions, and not just for those of some time.
func (s Selection) names() bool { return len(s.Sessions)+len(s.Labels) > 0 }

func (s Selection) timed() bool {
	return !s.Since.IsZero() || !s.Until.IsZero() || !s.IdleSince.IsZero()
}

// Pruning is what a prune does, or would do.
type Pruning struct {
	// Families are the sessions that are pruned. Each family begins with the session that was selected, followed by its
	// descendants.
	Families [][]eventlog.Stream
	// Kept are the sessions that were selected and stay.
	Kept []Remark
	// Forks are the sessions that stay and hold a copy of the first turns of a pruned session.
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
	_, plan, err := planPrune(ctx, log, selection)
	return plan, err
}

func planPrune(ctx context.Context, log eventlog.Upkeep, selection Selection) (*planner, Pruning, error) {
	p, streams, err := planSessions(ctx, log, selection)
	if err != nil {
		return nil, Pruning{}, err
	}
	plan := p.decide()
	if err := p.planMemos(ctx, log, streams, &plan); err != nil {
		return nil, Pruning{}, err
	}
	return p, plan, nil
}

// planSessions returns a planner that knows every session of the log, and the streams that the log had.
func planSessions(ctx context.Context, log eventlog.Upkeep, selection Selection) (*planner, []eventlog.Stream, error) {
	if err := selection.Validate(); err != nil {
		return nil, nil, err
	}
	streams, err := log.Heads(ctx)
	if err != nil {
		return nil, nil, err
	}
	p := &planner{Selection: selection, byID: map[string]*candidate{}, named: map[string]bool{}}
	if err := checkIDsExist(selection.Sessions, streams); err != nil {
		return nil, nil, err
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
			p.register(&candidate{Stream: stream, selected: p.named[stream.Session], obstacle: isDamaged})
		case !errors.Is(err, eventlog.ErrPruned):
			return nil, nil, err
		}
	}
	return p, streams, nil
}

// checkIDsExist returns an error unless each id has a session or a tombstone among the streams.
func checkIDsExist(ids []string, streams []eventlog.Stream) error {
	known := map[string]bool{}
	for i := 0; i < len(streams) && len(ids) > 0; i++ {
		known[streams[i].Session] = true
	}
	for _, id := range ids {
		switch {
		case !isSession(id):
			return fmt.Errorf("%.200q is a stream of the log's own: %w", id, eventlog.ErrNotFound)
		case !known[id] && !known[storage.TombstoneID(id)]:
			return fmt.Errorf("%.200q: %w", id, eventlog.ErrNotFound)
		}
	}
	return nil
}

// finished reports whether a session may be pruned. An imported session is always finished, since nothing drives it. So
// is a cancelled one, even if no driver has ended it yet, since nothing starts after a cancel.
func finished(sum projector.Summary) bool {
	return sum.Observed() || sum.StopReason == eventlog.StopCancelled || sum.StopReason != "" && !sum.NeedsDriver
}

// candidate is the part of a session's summary that a plan needs. It is small enough to keep for every session.
type candidate struct {
	eventlog.Stream
	parent     string // the session that it is pruned with, if the log has that one
	children   []string
	forkOf     string
	selected   bool
	obstacle   string // why its family cannot be pruned, worded as the end of a sentence
	unfinished bool
	pruned     bool
}

const isDamaged = "is damaged"

type planner struct {
	Selection
	named      map[string]bool
	candidates []*candidate
	byID       map[string]*candidate
	undated    int
	imported   lineage.Family
}

func (p *planner) register(c *candidate) {
	p.candidates, p.byID[c.Session] = append(p.candidates, c), c
}

func (p *planner) add(sum projector.Summary) {
	c := &candidate{
		Stream: eventlog.Stream{Session: sum.Session, Head: sum.Head},
		parent: sum.Parent, children: sum.Children, forkOf: sum.ForkOf,
	}
	if p.imported.Add(sum); sum.Observed() {
		c.parent = cmp.Or(sum.Labels[projector.LabelSuperseded], c.parent)
	}
	filter := source.Filter{Labels: p.Labels}
	c.selected = (len(p.named) == 0 || p.named[sum.Session]) && filter.Admits(sum)
	if c.selected && p.timed() && sum.Started == 0 {
		c.selected = false
		p.undated++
	}
	filter.Since, filter.Until = p.Since, p.Until
	recent := !p.IdleSince.IsZero() && !sum.Updated.Time().Before(p.IdleSince)
	c.selected = c.selected && filter.Admits(sum) && !recent
	switch c.unfinished = !finished(sum); {
	case c.unfinished && sum.StopReason != "":
		c.obstacle = "has a request to stop that no driver has carried out"
	case c.unfinished:
		c.obstacle = "is " + string(sum.Status)
	case recent:
		c.obstacle = "has a later event"
	}
	p.register(c)
}

// root returns a candidate's topmost ancestor. The walk is bounded, since a log from elsewhere may have a cycle of
// parents. Each session in a cycle is then its own root.
func (p *planner) root(c *candidate) *candidate {
	const maxDepth = 1024
	for at, depth := c, 0; depth < maxDepth; depth++ {
		if p.byID[at.parent] == nil {
			return at
		}
		at = p.byID[at.parent]
	}
	return c
}

// families returns the descendants of each root.
func (p *planner) families() map[*candidate][]*candidate {
	for _, c := range p.candidates {
		c.parent = cmp.Or(p.imported.Parent(c.Session), c.parent)
	}
	for _, c := range p.candidates {
		for _, id := range c.children {
			if child := p.byID[id]; child != nil && child.obstacle == isDamaged { // it cannot name its parent
				child.parent = c.Session
			}
		}
	}
	descendants := map[*candidate][]*candidate{}
	for _, c := range p.candidates {
		if root := p.root(c); root != c {
			descendants[root] = append(descendants[root], c)
		}
	}
	return descendants
}

func (p *planner) decide() Pruning {
	plan, descendants := Pruning{Undated: p.undated}, p.families()
	for _, c := range p.candidates {
		switch root := p.root(c); {
		case c.selected && root == c:
			plan.addFamily(append([]*candidate{c}, descendants[c]...))
		case c.selected && !root.selected:
			plan.Kept = append(plan.Kept, Remark{c.Session, "it goes only with " + root.Session + ", which is not selected"})
		}
	}
	for _, c := range p.candidates {
		// A session that is named and not in the log was pruned earlier.
		if parent := p.byID[c.forkOf]; !c.pruned && (parent != nil && parent.pruned || parent == nil && p.named[c.forkOf]) {
			plan.Forks = append(plan.Forks, Fork{c.Session, c.forkOf})
		}
	}
	return plan
}

// unjudged returns the damaged sessions that a selection by label may be meant for.
func (p *planner) unjudged() (remarks []Remark) {
	for _, c := range p.candidates {
		if c.obstacle == isDamaged && len(p.named) == 0 && p.root(c) == c {
			remarks = append(remarks, Remark{c.Session, "it is damaged, so its labels cannot be read"})
		}
	}
	return remarks
}

func (p *Pruning) addFamily(family []*candidate) {
	switch i := slices.IndexFunc(family, func(c *candidate) bool { return c.obstacle != "" }); {
	case i == 0:
		p.Kept = append(p.Kept, Remark{family[0].Session, "it " + family[0].obstacle})
	case i > 0:
		p.Kept = append(p.Kept, Remark{family[0].Session, family[i].Session + ", which goes with it, " + family[i].obstacle})
	default:
		streams := make([]eventlog.Stream, len(family))
		for i, c := range family {
			streams[i], c.pruned = c.Stream, true
		}
		p.Families = append(p.Families, streams)
	}
}
