package replay

import "github.com/agentlog/agentlog/eventlog"

// treeInfo is what it takes to judge a session together with its ancestors and descendants.
type treeInfo struct {
	root         string          // the root session of the tree, or empty if the session has no parent and no child
	findingTimes []eventlog.Time // when each of its findings was made
}

// afterEvent notes the time of the findings that an event has brought, and the tree that the session belongs to.
func (b *backtest) afterEvent(e eventlog.Event) {
	tree := &b.result.tree
	for len(tree.findingTimes) < len(b.result.Findings) {
		tree.findingTimes = append(tree.findingTimes, max(e.At, b.state.LatestTime()))
	}
	switch body := e.Body.(type) {
	case *eventlog.Bounded:
		if len(body.Bounds) > 0 {
			tree.root = body.Bounds[len(body.Bounds)-1].Session
		}
	case *eventlog.CallStarted:
		if body.Child != "" && tree.root == "" {
			tree.root = b.state.Session()
		}
	case *eventlog.ChildReported:
		b.childReported(body)
	}
}

// childReported adds what a child has used since its last report to what the candidate's stop cuts off.
func (b *backtest) childReported(report *eventlog.ChildReported) {
	now, was := Remainder{Turns: report.Spent.Turns, TurnsWithoutUsage: report.Spent.Unmetered, Tokens: new(int64)}, b.reported[report.Child]
	for _, used := range report.Spent.Usage {
		*now.Tokens += used.Total()
	}
	if b.reported[report.Child] = now; was.Tokens != nil {
		now = Remainder{now.Turns - was.Turns, new(*now.Tokens - *was.Tokens), now.TurnsWithoutUsage - was.TurnsWithoutUsage}
	}
	if b.remainder != nil {
		b.remainder.add(now)
	}
}

// shadowTrees marks a finding as a shadow if another session of the same tree would have diverged by then.
func shadowTrees(results []*Result) {
	diverged := map[string][]*Result{}
	for _, r := range results {
		if r.tree.root != "" && r.divergedAt != 0 {
			diverged[r.tree.root] = append(diverged[r.tree.root], r)
		}
	}
	for _, r := range results {
		for _, other := range diverged[r.tree.root] {
			for i, at := range r.tree.findingTimes {
				if other.ID != r.ID && other.divergedAt <= at {
					r.Findings[i].Evidence = EvidenceShadow
				}
			}
		}
	}
}
