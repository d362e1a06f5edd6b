package reportview

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/ci"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/replay/compare"
)

// ForCI returns the report for a build server. A broken pair fails only if the comparison as a whole is a regression.
func (c *Comparison) ForCI() *ci.Report {
	r := c.Report
	outcomes := append([]string{c.headline()}, c.outcomeSentences()...)
	if warning := c.selfComparisonWarning(); warning != "" {
		outcomes = append([]string{warning}, outcomes...)
	}
	report := &ci.Report{Title: "agentlog compare", Summary: append([]string{"A: " + c.A.title(), "B: " + c.B.title()}, outcomes...)}
	for _, row := range c.usageRows() {
		if row.Measure != nil {
			report.Summary = append(report.Summary, fmt.Sprintf("Mean %s: %s → %s, %s, over %s.", row.name, row.amount(row.A),
				row.amount(row.B), row.change(), screen.Count(row.Pairs, "pair")))
		}
	}
	report.Summary = append(report.Summary, c.leftOut(false)...)
	whole, broken := ci.Passed, ci.Noted
	switch r.Summary.Verdict {
	case compare.Regression:
		whole, broken = ci.Failed, ci.Failed
	case compare.Inconclusive:
		whole = ci.Inconclusive
	default:
	}
	report.Cases = []ci.Case{{Name: "no regression", Status: whole, Detail: outcomes}}
	for _, note := range c.Notes().Broken {
		report.Cases = append(report.Cases, ci.Case{
			Name: note.File, Status: ci.Failed, Detail: []string{"It could not be read: " + note.Reason()},
		})
	}
	statuses := map[compare.Change]ci.Status{compare.Broken: broken, compare.Fixed: ci.Noted, compare.NoOutcome: ci.Inconclusive}
	for i := range r.Pairs {
		pair := &r.Pairs[i]
		detail := []string{fmt.Sprintf("%s: %s → %s", strings.ReplaceAll(string(pair.Change), "_", " "), trialsText(&pair.A),
			trialsText(&pair.B))}
		if pair.Change == compare.Broken || pair.Change == compare.Fixed {
			a, b := examplePair(pair)
			detail = append(detail, "sessions "+a+" and "+b)
		}
		report.Cases = append(report.Cases, ci.Case{
			Name: r.PairBy + "=" + pair.Task, Status: cmp.Or(statuses[pair.Change], ci.Passed), Detail: detail,
		})
	}
	for _, task := range r.A.Unpaired {
		report.Cases = append(report.Cases, ci.Case{Name: r.PairBy + "=" + task, Status: ci.Inconclusive, Detail: []string{"only in A"}})
	}
	return report
}
