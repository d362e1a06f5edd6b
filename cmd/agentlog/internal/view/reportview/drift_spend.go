package reportview

import (
	"fmt"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/source"
)

// PlanDocument is the JSON of replay --dry-run.
type PlanDocument struct {
	Plan *drift.Plan `json:"estimate"`
	view.Files
}

// Plan returns the estimate of what a replay against a model would take.
func Plan(plan *drift.Plan, options *drift.Options, notes source.Notes) *screen.Page {
	p := new(screen.Page)
	p.Line(screen.Quiet(fmt.Sprintf("Dry run of %s in %s: no model was called.", screen.Count(plan.Steps, "step"),
		screen.Count(plan.Sessions, "session"))))
	p.Line(screen.Strong(fmt.Sprintf("It would take %s, and about %s tokens in and %s out.",
		screen.Count(plan.Calls, "call"), screen.Number(plan.InputTokens), screen.Number(plan.OutputTokens))))
	if plan.CostUSD == nil {
		p.Line(screen.Plain("For the cost, give the prices: --set 'prices.NAME={input: 3, output: 15}', in dollars per million tokens."))
	} else {
		p.Line(screen.Plain("That is about " + dollarsText(*plan.CostUSD) + ", if nothing is cached and the replies are as long as the recorded ones."))
		p.Line(screen.Quiet("Prices that the policy does not give are the list prices of " + pricing.Date + "."))
	}
	if plan.Kept > 0 {
		p.Line(screen.Plain("Already kept, and not asked again: " + screen.Count(plan.Kept, "answer") + "."))
	}
	if options.Free {
		p.Line(screen.Plain("A free run may end sooner, or take up to twice its recording's turns."))
	}
	if options.MaxCalls > 0 && plan.Calls > options.MaxCalls || options.MaxCost > 0 && *plan.CostUSD > options.MaxCost.USD() {
		p.Line(screen.Caution("A cap would stop it before the end."))
	}
	addCounts(p, "Against the recordings", plan.Changes)
	addCounts(p, "Cannot be replayed", plan.Gaps)
	view.AddFileCounts(p, notes)
	return p
}

func dollarsText(dollars float64) string {
	return view.CostText(projector.Spend{Cost: new(eventlog.USD(dollars))})
}

func spentText(spent drift.Spent) string {
	text := "It took " + screen.Count(spent.Calls, "call")
	if spent.WithoutUsage < spent.Calls {
		text += fmt.Sprintf(", %s tokens in and %s out", screen.Number(spent.InputTokens), screen.Number(spent.OutputTokens))
	}
	if spent.CostUSD != nil && spent.Calls > 0 {
		text += ", " + dollarsText(*spent.CostUSD)
	}
	if spent.WithoutUsage > 0 {
		text += " (no usage was reported for " + screen.Number(spent.WithoutUsage) + ")"
	}
	if spent.Reused > 0 {
		text += ", and " + screen.Count(spent.Reused, "answer") + " from before"
	}
	return text + "."
}
