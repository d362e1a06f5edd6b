package tally

import (
	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/projector"
)

// SettleTree fills in the costs of a tree's summaries, and removes from each descendant's summary the turns that it
// copied. A fork at the top keeps its count of turns, but only its own spending. load is called only for a session
// whose summary could change, and returns nil to leave that summary as it is.
func SettleTree(tree *lineage.Tree, load func(projector.Summary) *Session) {
	var sessions []*Session
	summaries := map[*Session]*projector.Summary{}
	add := func(sum *projector.Summary) {
		if !sum.Observed() && (sum.Spend.Unpriced == sum.Spend.Unmetered || pricing.LookUp(sum.Model) == nil) {
			return
		}
		if s := load(*sum); s != nil {
			sessions, summaries[s] = append(sessions, s), sum
		}
	}
	add(&tree.Top)
	for i := range tree.Below {
		add(&tree.Below[i])
	}
	Settle(sessions)
	for s, sum := range summaries {
		for i := range s.Rows {
			s.Rows[i].Copy = s.Rows[i].Copy || s.Rows[i].From != ""
		}
		own := s.Own()
		if sum.Spend = own.Spend; sum.Observed() {
			sum.Turns, sum.Calls, sum.CopiedTurns = own.Turns, own.Calls, own.CopiedTurns
		}
	}
}
