package web

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
)

const (
	minSpendBars, maxSpendBars = 7, 90
	// maxSpendModels is how many models have a colour of their own.
	maxSpendModels = 5
)

// measure is what the chart of spend adds up: cost, or tokens if no cost is known.
type measure struct {
	title      string
	of         func(projector.Spend) float64
	tick, text func(float64) string
}

var (
	costMeasure = measure{
		title: "Cost",
		of:    func(s projector.Spend) float64 { return float64(*cmp.Or(s.Cost, new(eventlog.Money))) },
		tick:  func(n float64) string { return "$" + shortNumber(eventlog.Money(n).USD()) },
		text:  func(n float64) string { return view.CostText(projector.Spend{Cost: new(eventlog.Money(n))}) },
	}
	tokenMeasure = measure{
		title: "Tokens", tick: shortNumber, text: shortNumber,
		of: func(s projector.Spend) float64 {
			u := cmp.Or(s.Usage, new(eventlog.Usage))
			return float64(u.Input + u.Output)
		},
	}
)

// period is the time that one bar stands for.
type period struct {
	name         string
	months, days int
	// label and tooltip are layouts for the period's first day.
	label, tooltip string
	start          func(day time.Time) time.Time
}

// periods has the shortest first. A week begins on Monday.
var periods = []period{
	{"day", 0, 1, "Jan 2", time.DateOnly, func(day time.Time) time.Time { return day }},
	{"week", 0, 7, "Jan 2", "Week of 2006-01-02", func(day time.Time) time.Time { return day.AddDate(0, 0, -int(day.Weekday()+6)%7) }},
	{"month", 1, 0, "Jan 2006", "January 2006", func(day time.Time) time.Time { return day.AddDate(0, 0, 1-day.Day()) }},
}

// covering returns the starts of the periods from one day to another, or nil if the chart has no room for so many.
func (p period) covering(first, last time.Time) (starts []time.Time) {
	for start := p.start(last); len(starts) < minSpendBars || !start.Before(p.start(first)); start = start.AddDate(0, -p.months, -p.days) {
		if starts = append(starts, start); len(starts) > maxSpendBars {
			return nil
		}
	}
	slices.Reverse(starts)
	return starts
}

// spendTable is the amounts of the chart's bars.
type spendTable struct {
	measure
	period  period
	starts  []time.Time          // of each bar
	last    time.Time            // the last day with any spend
	byBar   []map[string]float64 // by model
	byModel map[string]float64
	undated float64
	// skipsEmpty is set if even the months are too many, so that only those with any spend have a bar.
	skipsEmpty bool
}

// spendChart draws a report by day and model as a stacked bar for each day, or for each week or month if the days are
// too many. It returns nil if no day has any spend.
func spendChart(r *tally.Report) *chart {
	t := spendTable{measure: costMeasure, byModel: map[string]float64{}}
	if t.of(r.Spend) == 0 {
		t.measure = tokenMeasure
	}
	if t.add(r.Groups); t.starts == nil {
		return nil
	}
	models := sorting.Collect(maps.Keys(t.byModel), func(a, b string) int {
		return cmp.Or(cmp.Compare(t.byModel[b], t.byModel[a]), cmp.Compare(a, b))
	})
	most := 0.0
	for _, amounts := range t.byBar {
		most = max(most, sum(amounts, models))
	}
	c := newChart(t.title+" by "+t.period.name+" and model", len(t.starts), most, t.tick)
	stacked := make([]float64, len(t.starts))
	for i := range min(len(models), maxSpendModels+1) {
		some, name := models[i:i+1], modelName(models[i])
		if i == maxSpendModels && len(models) > i+1 {
			some, name = models[i:], screen.Count(len(models)-i, "other model")
		}
		layer := layer{Name: name + " " + t.text(sum(t.byModel, some)), Class: "layer-" + strconv.Itoa(i)}
		for at, amounts := range t.byBar {
			if amount := sum(amounts, some); amount > 0 {
				layer.Bars = append(layer.Bars, c.bar(at, stacked[at], stacked[at]+amount))
				stacked[at] += amount
			}
		}
		c.Layers = append(c.Layers, layer)
	}
	var labels []string
	for at, start := range t.starts {
		labels = append(labels, start.Format(t.period.label))
		c.Spots = append(c.Spots, hotspot{c.edge(float64(at)), c.edge(1), link{Text: t.barText(at, models)}})
	}
	c.labelSteps(labels)
	c.Note = t.note(r)
	return c
}

// add fills the table from groups that are in order of time.
func (t *spendTable) add(groups []*tally.Group) {
	var (
		days  []time.Time
		dated []*tally.Group
	)
	for _, g := range groups {
		if day, err := time.Parse(time.DateOnly, g.Key); err != nil {
			t.undated += t.of(g.Spend)
		} else if t.of(g.Spend) > 0 {
			days, dated = append(days, day), append(dated, g)
		}
	}
	if days == nil {
		return
	}
	t.chooseBars(days)
	for range t.starts {
		t.byBar = append(t.byBar, map[string]float64{})
	}
	for i, g := range dated {
		at, _ := slices.BinarySearchFunc(t.starts, t.period.start(days[i]), time.Time.Compare)
		t.byBar[at][g.Model] += t.of(g.Spend)
		t.byModel[g.Model] += t.of(g.Spend)
	}
}

// chooseBars takes the shortest period with which all the days fit.
func (t *spendTable) chooseBars(days []time.Time) {
	t.last = days[len(days)-1]
	for _, t.period = range periods {
		if t.starts = t.period.covering(days[0], t.last); t.starts != nil {
			return
		}
	}
	for _, day := range days {
		t.starts = append(t.starts, t.period.start(day))
	}
	t.starts, t.skipsEmpty = slices.Compact(t.starts), true
}

func sum(amounts map[string]float64, models []string) (total float64) {
	for _, model := range models {
		total += amounts[model]
	}
	return total
}

func modelName(model string) string { return view.ClipMiddle(cmp.Or(model, "unknown model"), 40) }

func (t *spendTable) barText(at int, models []string) string {
	var parts []string
	for _, model := range models {
		if amount := t.byBar[at][model]; amount > 0 {
			parts = append(parts, modelName(model)+" "+t.text(amount))
		}
	}
	return t.starts[at].Format(t.period.tooltip) + ": " + cmp.Or(strings.Join(parts, ", "), "nothing")
}

// note says which days the chart covers, and what it leaves out, so that a missing amount does not look like zero.
func (t *spendTable) note(r *tally.Report) string {
	note := t.starts[0].Format(time.DateOnly) + " to " + t.last.Format(time.DateOnly) + "."
	if t.skipsEmpty {
		note += " Months with no spend are left out."
	}
	var missing []string
	if t.undated > 0 {
		missing = append(missing, t.text(t.undated)+" with no recorded time")
	}
	if t.title == costMeasure.title && r.Spend.Unpriced > 0 {
		missing = append(missing, screen.Count(r.Spend.Unpriced, "turn")+" of unknown cost")
	} else if r.Spend.Unmetered > 0 {
		missing = append(missing, screen.Count(r.Spend.Unmetered, "turn")+" of unknown usage")
	}
	if missing != nil {
		note += " Not drawn: " + strings.Join(missing, "; ") + "."
	}
	return note
}
