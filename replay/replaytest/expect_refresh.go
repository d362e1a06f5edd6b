package replaytest

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/runtime/policy"
)

// refresh asks the models for the answers that the file lacks, or for all. The caps cover all sessions together. It
// stops at the first session that is left incomplete, and the file has each answer as soon as it is paid for.
func (t *liveTest) refresh(all bool) error {
	t.tb.Helper()
	mode, maxCost := askMissing, cmp.Or(t.MaxCost, eventlog.USD(defaultMaxUSD))
	if all {
		mode = askAll
	}
	calls, cost, unpriced := 0, eventlog.Money(0), 0
	defer func() {
		t.tb.Helper()
		t.tb.Logf("replaytest: the refresh made %d calls, %s", calls, costText(cost, unpriced))
	}()
	for _, p := range t.parts {
		model := t.file.modelFor(p, mode)
		if calls >= t.MaxCalls || cost >= maxCost { // To a replay, a cap of zero would be none.
			model.live = nil
		}
		report, err := t.replayWithin(p, model, t.MaxCalls-calls, maxCost-cost)
		if err != nil {
			return err
		}
		spent := report.Summary.Spent
		if model.live != nil {
			if calls += spent.Calls; spent.CostUSD == nil {
				unpriced += spent.Calls
			} else {
				cost += eventlog.USD(*spent.CostUSD)
			}
		}
		switch {
		case spent.Unanswered == 0:
		case p.model == nil:
			return fmt.Errorf("session %s cannot be refreshed, since its agent has no Model", p.Session)
		case model.onlyStandsIn:
			return fmt.Errorf("session %s cannot be refreshed by a scripted model, since its answers are those of %s", p.Session, model.Name())
		case model.live != nil && spent.FirstError != "":
			return fmt.Errorf("the refresh stopped at session %s: %s", p.Session, p.masked(spent.FirstError))
		default:
			return fmt.Errorf("the refresh reached its cap, of %d calls or $%g, at session %s. The answers so far are kept: refresh with %s=1 "+
				"to go on, or raise MaxCalls or MaxCost", t.MaxCalls, maxCost.USD(), p.Session, refreshVariable)
		}
	}
	return nil
}

// costText words what a refresh cost, given the number of its calls whose cost is not known.
func costText(cost eventlog.Money, unpriced int) string {
	switch {
	case unpriced == 0:
		return fmt.Sprintf("for $%.4f", cost.USD())
	case cost == 0:
		return "whose cost is not known"
	}
	return fmt.Sprintf("for $%.4f plus the unknown cost of %d of them", cost.USD(), unpriced)
}

// replayWithin replays a part under what is left of the caps. The default cap on cost gives way if there are no prices.
func (t *liveTest) replayWithin(p *part, model *keptModel, calls int, cost eventlog.Money) (*drift.Report, error) {
	if model.live == nil {
		return t.replay(p, model, 0, 0)
	}
	report, err := t.replay(p, model, calls, cost)
	if errors.Is(err, policy.ErrNoPrice) && t.MaxCost == 0 { // No model has been called.
		return t.replay(p, model, calls, 0)
	}
	return report, err
}

// refreshCommand runs this test alone, and never from the cache of go test.
func (t *liveTest) refreshCommand() string {
	levels := strings.Split(t.tb.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	return fmt.Sprintf("%s=1 go test -count=1 -run '%s' .", refreshVariable, strings.ReplaceAll(strings.Join(levels, "/"), "'", `'\''`))
}
