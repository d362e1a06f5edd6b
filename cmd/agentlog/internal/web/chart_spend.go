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
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
)

const (
	minSpendDays, maxSpendDays = 7, 90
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
		title: "Cost by day and model",
		of:    func(s projector.Spend) float64 { return float64(*cmp.Or(s.Cost, new(eventlog.Money))) },
		tick:  func(n float64) string { return "$" + shortNumber(eventlog.Money(n).USD()) },
		text:  func(n float64) string { return view.CostText(projector.Spend{Cost: new(eventlog.Money(n))}) },
	}
	tokenMeasure = measure{
		title: "Tokens by day and model", tick: shortNumber, text: shortNumber,
		of: func(s projector.Spend) float64 {
			u := cmp.Or(s.Usage, new(eventlog.Usage))
			return float64(u.Input + u.Output)
		},
	}
)

// spendTable is the amounts of the days that the chart has room for, and what it leaves out.
type spendTable struct {
	measure
	days             []time.Time
	byDay            []map[string]float64 // by model
	byModel          map[string]float64
	earlier, undated float64
}

// spendChart draws a report by day and model as a stacked bar for each day. It returns nil if no day has any spend.
func spendChart(r *tally.Report) *chart {
	t := spendTable{measure: costMeasure, byModel: map[string]float64{}}
	if t.of(r.Spend) == 0 {
		t.measure = tokenMeasure
	}
	if t.add(r.Groups); t.days == nil {
		return nil
	}
	models := slices.SortedFunc(maps.Keys(t.byModel), func(a, b string) int {
		return cmp.Or(cmp.Compare(t.byModel[b], t.byModel[a]), cmp.Compare(a, b))
	})
	most := 0.0
	for _, amounts := range t.byDay {
		most = max(most, sum(amounts, models))
	}
	c := newChart(t.title, len(t.days), most, t.tick)
	stacked := make([]float64, len(t.days))
	for i := range min(len(models), maxSpendModels+1) {
		some, name := models[i:i+1], modelName(models[i])
		if i == maxSpendModels && len(models) > i+1 {
			some, name = models[i:], screen.Count(len(models)-i, "other model")
		}
		layer := layer{Name: name + " " + t.text(sum(t.byModel, some)), Class: "layer-" + strconv.Itoa(i)}
		for day, amounts := range t.byDay {
			if amount := sum(amounts, some); amount > 0 {
				layer.Bars = append(layer.Bars, c.bar(day, stacked[day], stacked[day]+amount))
				stacked[day] += amount
			}
		}
		c.Layers = append(c.Layers, layer)
	}
	var labels []string
	for day, date := range t.days {
		labels = append(labels, date.Format("Jan 2"))
		c.Spots = append(c.Spots, hotspot{c.edge(float64(day)), c.edge(1), link{Text: t.dayText(day, models)}})
	}
	c.labelSteps(labels)
	c.Note = t.note(r)
	return c
}

// add fills the table from groups that are in order of time. The days end at the last that has any spend.
func (t *spendTable) add(groups []*tally.Group) {
	var last time.Time
	for _, g := range slices.Backward(groups) {
		amount := t.of(g.Spend)
		date, err := time.Parse(time.DateOnly, g.Key)
		if err != nil || amount <= 0 {
			t.undated += amount
			continue
		}
		if t.days == nil {
			last = date
		}
		back := int(last.Sub(date).Hours() / 24)
		if back >= maxSpendDays {
			t.earlier += amount
			continue
		}
		for len(t.days) < max(back+1, minSpendDays) {
			t.days, t.byDay = append(t.days, last.AddDate(0, 0, -len(t.days))), append(t.byDay, map[string]float64{})
		}
		t.byDay[back][g.Model] += amount
		t.byModel[g.Model] += amount
	}
	slices.Reverse(t.days)
	slices.Reverse(t.byDay)
}

func sum(amounts map[string]float64, models []string) (total float64) {
	for _, model := range models {
		total += amounts[model]
	}
	return total
}

func modelName(model string) string { return view.ClipMiddle(cmp.Or(model, "unknown model"), 40) }

func (t *spendTable) dayText(day int, models []string) string {
	var parts []string
	for _, model := range models {
		if amount := t.byDay[day][model]; amount > 0 {
			parts = append(parts, modelName(model)+" "+t.text(amount))
		}
	}
	return t.days[day].Format(time.DateOnly) + ": " + cmp.Or(strings.Join(parts, ", "), "nothing")
}

// note says which days the chart covers, and what it leaves out, so that a missing amount does not look like zero.
func (t *spendTable) note(r *tally.Report) string {
	note := t.days[0].Format(time.DateOnly) + " to " + t.days[len(t.days)-1].Format(time.DateOnly) + "."
	var missing []string
	if t.earlier > 0 {
		missing = append(missing, t.text(t.earlier)+" on earlier days")
	}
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
