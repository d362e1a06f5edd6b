package replay

import "github.com/agentlog/agentlog/eventlog"

// kinship is what it takes to judge a session together with its ancestors and descendants.
type kinship struct {
	root  string          // empty for a session that has neither
	found []eventlog.Time // when each of its findings was made
}

// afterEvent notes the time of the findings that an event has brought.
func (b *backtest) afterEvent(e eventlog.Event) {
	k := &b.result.kinship
	for len(k.found) < len(b.result.Findings) {
		k.found = append(k.found, max(e.At, b.state.Latest()))
	}
	switch body := e.Body.(type) {
	case *eventlog.Bounded:
		if len(body.Bounds) > 0 {
			k.root = body.Bounds[len(body.Bounds)-1].Session
		}
	case *eventlog.CallStarted:
		if body.Child != "" && k.root == "" {
			k.root = b.state.Session()
		}
	case *eventlog.ChildReported:
		b.childReported(body)
	}
}

// childReported adds what a child has used since its last report to what a stop cuts off.
func (b *backtest) childReported(report *eventlog.ChildReported) {
	now, was := Remainder{Turns: report.Spent.Turns, TurnsWithoutUsage: report.Spent.Unmetered, Tokens: new(int64)}, b.reported[report.Child]
	for _, used := range report.Spent.Usage {
		*now.Tokens += used.Total()
	}
	if b.reported[report.Child] = now; was.Tokens != nil {
		now = Remainder{now.Turns - was.Turns, new(*now.Tokens - *was.Tokens), now.TurnsWithoutUsage - was.TurnsWithoutUsage}
	}
	if b.cut != nil {
		b.cut.add(now)
	}
}

// shadowTrees takes a finding for a shadow if another session of its tree would have gone another way by then.
func shadowTrees(results []*Result) {
	parted := map[string][]*Result{}
	for _, r := range results {
		if r.kinship.root != "" && r.partedAt != 0 {
			parted[r.kinship.root] = append(parted[r.kinship.root], r)
		}
	}
	for _, r := range results {
		for _, other := range parted[r.kinship.root] {
			for i, at := range r.kinship.found {
				if other.ID != r.ID && other.partedAt <= at {
					r.Findings[i].Evidence = EvidenceShadow
				}
			}
		}
	}
}
