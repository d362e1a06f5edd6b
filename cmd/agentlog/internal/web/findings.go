package web

import (
	"net/url"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/replay"
)

// shownBacktest is the backtest whose findings a session's page shows.
type shownBacktest struct {
	link
	// Findings counts those in the whole session. Earlier and Later link to the nearest ones on its other pages.
	Findings       int
	Earlier, Later string
	Gaps           []string
	// Gone is set if the backtest is no longer kept.
	Gone bool
}

// addFindings shows the findings of the backtest that the visitor has come from, each at its call or else at its turn.
func (p *sessionPage) addFindings(v *pageRequest) {
	id := v.query.Get("backtest")
	if id == "" {
		return
	}
	done, ok := v.site.backtests.cache.Get(id)
	if !ok || done.problem != "" {
		p.Backtest = &shownBacktest{link: link{To: backtestPath(url.PathEscape(id))}, Gone: true}
		return
	}
	run := done.run(v.query)
	p.Backtest = &shownBacktest{link: link{done.heading(run), linkTo(backtestPath(id), url.Values{"run": v.query["run"]})}}
	results := done.reports[run].Sessions
	i := slices.IndexFunc(results, func(r replay.Result) bool { return r.ID == p.Session })
	if i < 0 {
		return
	}
	p.Backtest.Findings, p.Backtest.Gaps = len(results[i].Findings), results[i].Gaps
	for _, f := range results[i].Findings {
		switch turn := max(min(f.Turn, p.Pager.Of), 1); {
		case turn < p.Pager.From:
			p.Backtest.Earlier = turnPath(p.Session, turn, v.query)
		case turn-p.Pager.From < len(p.Turns):
			p.Turns[turn-p.Pager.From].mark(markedFinding{f, p.Backtest.link})
		case p.Backtest.Later == "":
			p.Backtest.Later = turnPath(p.Session, turn, v.query)
		}
	}
}

// markedFinding is a finding in a timeline, with a link to its backtest.
type markedFinding struct {
	replay.Finding
	Backtest link
}

func (t *turnBlock) mark(f markedFinding) {
	for _, item := range t.Items {
		if item.Call != nil && f.Call != "" && item.Call.id == f.Call {
			item.Call.Findings = append(item.Call.Findings, f)
			return
		}
	}
	t.Findings = append(t.Findings, f)
}

// would rewords a control's message for a backtest, since the recorded call may well have run.
var would = strings.NewReplacer(
	"The call was not run", "The call would not have run", "It was not run", "It would not have run",
	"was not run this time", "would not have run this time", "which did not run either", "which would not have run either",
).Replace
