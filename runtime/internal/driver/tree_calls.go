package driver

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/internal/commit"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// treeCalls lets the sessions of one tree count each other's calls while they work, so that a rule that uses `called`
// or `count` holds for children that run at once. A tree is driven in one process, and its drivers share one treeCalls.
//
// A driver notes each call here before it stores the start, under the same lock under which it checks that it has
// counted everyone else's. So of two calls that start together, one is always judged against the other.
type treeCalls struct {
	mu       sync.Mutex
	sessions map[string]*sessionCalls
}

// sessionCalls is what one session knows of the calls that have started in it and below it.
type sessionCalls struct {
	started toolTotals
	// working has the children that may have started more since, each with the calls that it has reported.
	working map[string][]eventlog.ToolCount
}

// toolTotals counts calls by the name of their tool.
type toolTotals map[string]int

func (t toolTotals) add(other map[string]int, sign int) {
	for tool, calls := range other {
		t[tool] += sign * calls
	}
}

func (t toolTotals) subtract(counts []eventlog.ToolCount) {
	for _, count := range counts {
		t[count.Tool] -= count.Calls
	}
}

func callsOf(s *fold.State) *sessionCalls {
	calls := &sessionCalls{started: toolTotals{}, working: map[string][]eventlog.ToolCount{}}
	calls.started.add(s.StartedByTool(), 1)
	open := slices.DeleteFunc(slices.Clone(s.Batch()), func(c fold.Call) bool { return c.Child == "" || c.Finished() })
	for _, call := range append(open, s.Dismissed()...) {
		calls.working[call.Child] = s.ReportedBy(call.Child)
	}
	return calls
}

// note replaces what is known of a session, and forgets the children that have reported for the last time.
func (t *treeCalls) note(session string, calls *sessionCalls) {
	if t.sessions == nil {
		t.sessions = map[string]*sessionCalls{}
	}
	if earlier := t.sessions[session]; earlier != nil {
		for child := range earlier.working {
			if _, still := calls.working[child]; !still {
				delete(t.sessions, child)
			}
		}
	}
	t.sessions[session] = calls
}

func (d *driver) inTree() bool { return len(d.ancestors) > 0 || len(d.state.Children()) > 0 }

// shareCalls tells the tree which calls the session has stored.
func (d *driver) shareCalls() {
	if d.inTree() {
		d.tree.mu.Lock()
		defer d.tree.mu.Unlock()
		d.tree.note(d.session, callsOf(d.state))
	}
}

// countStart notes a call that is about to start. If others have started calls that the session has yet to count,
// it returns those instead, and the call must be judged again.
func (d *driver) countStart(call *fold.Call) (*eventlog.CallsCounted, error) {
	if !d.inTree() || call.Starts > 0 {
		return nil, nil
	}
	d.tree.mu.Lock()
	defer d.tree.mu.Unlock()
	own := callsOf(d.state)
	d.tree.note(d.session, own)
	elsewhere, err := d.callsElsewhere()
	if err != nil || !reflect.DeepEqual(elsewhere, d.state.Elsewhere()) {
		return &eventlog.CallsCounted{Elsewhere: elsewhere}, err
	}
	own.started[call.Tool]++
	return nil, nil
}

// callsElsewhere returns the calls that the session's state lacks: those at or below the session, and those at or below
// each of its ancestors. The calls that the session itself works for are left out.
func (d *driver) callsElsewhere() (elsewhere []eventlog.SessionCalls, err error) {
	known, bounds := maps.Clone(d.tree.sessions[d.session].started), d.state.Bounds()
	for i := 0; i <= min(len(bounds), len(d.ancestors)); i++ {
		session, reported := d.session, []eventlog.ToolCount(nil)
		if i > 0 {
			session, reported = bounds[i-1].Session, bounds[i-1].Ran
			above := d.ancestors[len(d.ancestors)-i]
			if call := above.state.Call(above.call); call != nil {
				known[call.Tool]++
			}
		}
		lacking, err := d.callsBelow(session, operator.MaxAncestors)
		if err != nil {
			return nil, err
		}
		lacking.add(known, -1)
		lacking.subtract(reported)
		if calls := fold.ToolCounts(lacking); calls != nil {
			elsewhere = append(elsewhere, eventlog.SessionCalls{Session: session, Calls: calls})
		}
	}
	return elsewhere, nil
}

// callsBelow counts the calls that have started in a session and its descendants. A session that has not been driven
// since the tree was taken up is read from the log.
func (d *driver) callsBelow(session string, depth int) (toolTotals, error) {
	if d.tree.sessions[session] == nil {
		s, err := commit.LoadOrNew(d.storage, d.pool.log, session)
		if err != nil {
			return nil, err
		}
		d.tree.note(session, callsOf(s))
	}
	calls := d.tree.sessions[session]
	total := maps.Clone(calls.started)
	if depth == 0 {
		return total, nil
	}
	for child, reported := range calls.working {
		below, err := d.callsBelow(child, depth-1)
		if err != nil {
			return nil, err
		}
		total.add(below, 1)
		total.subtract(reported)
	}
	return total, nil
}
