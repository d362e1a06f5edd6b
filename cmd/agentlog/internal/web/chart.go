package web

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/replay"
)

// chart has lines or stacked bars over discrete steps. Positions are percentages of the plot from its top left, so it fits any
// width.
type chart struct {
	Title, Note string
	Lines       []series
	Layers      []layer
	// Marks are vertical lines, and Marked is their legend.
	Marks          []percent
	Marked         string
	XTicks, YTicks []tick
	// NarrowTicks take the place of XTicks on a narrow screen.
	NarrowTicks []tick
	Spots       []hotspot

	steps int
	top   float64
}

type series struct {
	Name, Class string
	Points      []point
	// Area fills the space below the line, and Dotted shows each point.
	Area, Dotted bool
}

// layer is the bars of one colour.
type layer struct {
	Name, Class string
	Bars        []bar
}

type bar struct{ X, Y, Width, Height percent }

type percent float64

func (p percent) String() string { return strconv.FormatFloat(float64(p), 'f', 2, 64) }

type point struct {
	X, Y percent
	// afterGap breaks the line before this point.
	afterGap bool
}

type tick struct {
	At   percent
	Text string
}

// hotspot is a vertical strip with a tooltip, and perhaps a link.
type hotspot struct {
	From, Width percent
	link
}

// newChart returns a chart whose axis has room for values up to most.
func newChart(title string, steps int, most float64, word func(float64) string) *chart {
	const ticks = 4
	unit := roundUp(max(most, 1) / ticks)
	c := &chart{Title: title, steps: steps, top: unit * math.Ceil(max(most, 1)/unit)}
	for value := 0.0; value <= c.top; value += unit {
		c.YTicks = append(c.YTicks, tick{c.point(0, value).Y, word(value)})
	}
	return c
}

// roundUp rounds up to 1, 2 or 5 times a power of ten.
func roundUp(n float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(max(n, 1))))
	for _, factor := range []float64{1, 2, 5} {
		if n <= factor*power {
			return factor * power
		}
	}
	return 10 * power
}

// edge returns where a step begins. Steps count from 0.
func (c *chart) edge(step float64) percent { return percent(100 * step / float64(c.steps)) }

func (c *chart) point(step int, value float64) point {
	return point{X: c.edge(float64(step) + 0.5), Y: percent(100 - 100*value/c.top)}
}

// bar returns the bar of a step that reaches from one value up to another.
func (c *chart) bar(step int, from, to float64) bar {
	const share, widest = 0.7, 8
	top, width := c.point(step, to), min(c.edge(share), widest)
	return bar{top.X - width/2, top.Y, width, c.point(step, from).Y - top.Y}
}

// labelSteps puts a label under as many of the steps as there is room for.
func (c *chart) labelSteps(labels []string) {
	// These are how many characters fit across the narrowest plot that shows each set of ticks.
	const wide, narrow, longest = 70, 34, 12
	size := 0
	for i := range labels {
		labels[i] = view.ClipMiddle(labels[i], longest)
		size = max(size, utf8.RuneCountInString(labels[i])+2)
	}
	ticks := func(room int) (ticks []tick) {
		every := (len(labels)*size + room - 1) / room
		for step := every / 2; step+(every-1)/2 < len(labels); step += every {
			ticks = append(ticks, tick{c.point(step, 0).X, labels[step]})
		}
		return ticks
	}
	c.XTicks, c.NarrowTicks = ticks(wide), ticks(narrow)
}

// Path returns the line as an SVG path.
func (s series) Path() string {
	var path strings.Builder
	for i, p := range s.Points {
		if i == 0 || p.afterGap {
			path.WriteByte('M')
		}
		path.WriteString(p.X.String() + "," + p.Y.String() + " ")
	}
	return path.String()
}

// Outline returns the path closed along the axis, for filling.
func (s series) Outline() string {
	return fmt.Sprintf("%s%v,100 %v,100", s.Path(), s.Points[len(s.Points)-1].X, s.Points[0].X)
}

// shortNumber formats a number in about three digits, such as 12.3k.
func shortNumber(n float64) string {
	for _, unit := range []string{"", "k", "M", "B"} {
		if n < 999.5 {
			return strconv.FormatFloat(n, 'g', 3, 64) + unit
		}
		n /= 1000
	}
	return strconv.FormatFloat(n, 'g', 3, 64) + "T"
}

// contextChart plots the size of each turn's request. It returns nil if there is none to show.
func contextChart(o *outline, query url.Values) *chart {
	const dottedUpTo, maxMarks, spots = 40, 400, 100
	turns, most, sized, estimated := o.turns[:o.shown()], 0, 0, 0
	counts := func(t *turnInfo) bool { return t.asked > 0 && !t.bySubagent }
	for i := range turns {
		if t := &turns[i]; counts(t) {
			if most, sized = max(most, t.tokens, t.window), sized+1; !t.reported {
				estimated++
			}
		}
	}
	if sized == 0 || !o.state.Mode().UsesModel() {
		return nil
	}
	c := newChart("Context", len(turns), float64(most), shortNumber)
	size := series{Name: "tokens sent", Class: "main", Area: true, Dotted: len(turns) <= dottedUpTo}
	window := series{Name: "window", Class: "limit"}
	cuts := 0
	for i := range turns {
		t := &turns[i]
		if cuts += len(t.compactions); len(t.compactions) > 0 && (c.Marks == nil || c.edge(float64(i))-c.Marks[len(c.Marks)-1] >= 100.0/maxMarks) {
			c.Marks = append(c.Marks, c.edge(float64(i)))
		}
		if counts(t) {
			size.Points = append(size.Points, c.point(i, float64(t.tokens)))
		}
		if y := c.point(i, float64(t.window)).Y; counts(t) && t.window > 0 {
			window.extend(c.edge(float64(i)), c.edge(float64(i+1)), y)
		}
	}
	c.Lines, c.Marked = []series{size}, screen.Count(cuts, "compaction")
	if window.Points != nil {
		c.Lines = append(c.Lines, window)
	} else {
		c.Note = "No window is recorded. "
	}
	if estimated > 0 {
		c.Note += "Estimated for " + screen.Count(estimated, "turn") + " with no reported usage."
	}
	c.XTicks, c.NarrowTicks = c.numberSteps(6), c.numberSteps(4)
	from := 0
	for some := range slices.Chunk(turns, (len(turns)+spots-1)/spots) {
		c.Spots = append(c.Spots, hotspot{
			c.edge(float64(from)), c.edge(float64(len(some))), link{turnsText(from+1, some), turnPath(o.state.Session(), from+1, query)},
		})
		from += len(some)
	}
	return c
}

// numberSteps returns up to so many ticks at round numbers. Steps are numbered from 1.
func (c *chart) numberSteps(most int) (ticks []tick) {
	every := int(roundUp(float64(c.steps) / float64(most)))
	for n := every; n <= c.steps; n += every {
		ticks = append(ticks, tick{c.point(n-1, 0).X, screen.Number(n)})
	}
	return ticks
}

// extend adds a horizontal segment. If the line is at that height already, it only lengthens the last one.
func (s *series) extend(from, to, y percent) {
	if n := len(s.Points); n > 0 && s.Points[n-1].Y == y {
		s.Points[n-1].X = to
	} else {
		s.Points = append(s.Points, point{X: from, Y: y}, point{X: to, Y: y})
	}
}

func turnsText(first int, turns []turnInfo) string {
	most, cuts := 0, ""
	for _, t := range turns {
		if most = max(most, t.tokens); len(t.compactions) > 0 {
			cuts = "; compacted (" + cmp.Or(string(t.compactions[0]), "by the harness") + ")"
		}
	}
	if len(turns) == 1 {
		return fmt.Sprintf("Turn %d: %s%s", first, screen.Count(most, "token"), cuts)
	}
	return fmt.Sprintf("Turns %d to %d: up to %s%s", first, first+len(turns)-1, screen.Count(most, "token"), cuts)
}

// sweepChart plots the share of sessions that each value would change. A good value separates the sessions that failed
// from those that passed. Sessions that could not be judged are a bar above the share, which they might raise. Where no
// change was found but some were not judged, the lines have no point, since the share is not known to be zero.
func sweepChart(key string, values []string, reports []replay.Report, linkTo func(run int) string) *chart {
	c := newChart("Sessions changed, by "+key, len(values), 100, func(n float64) string { return shortNumber(n) + "%" })
	lines := []series{
		{Name: "of all", Class: "main"}, {Name: "of those that passed", Class: "good"}, {Name: "of those that failed", Class: "bad"},
	}
	unjudged := layer{Name: "could not be judged", Class: "unjudged"}
	for run, value := range values {
		s := &reports[run].Summary
		for i, share := range [][2]int{{s.Changed, s.Sessions}, {s.ChangedPassed, s.Passed}, {s.ChangedFailed, s.Failed}} {
			if share[1] > 0 && (share[0] > 0 || s.Inconclusive == 0) {
				line, p := &lines[i], c.point(run, percentOf(share[0], share[1]))
				p.afterGap = line.Points != nil && line.Points[len(line.Points)-1].X != c.point(run-1, 0).X
				line.Points, line.Dotted = append(line.Points, p), true
			}
		}
		text := fmt.Sprintf("%s: %s of %s changed", value, screen.Number(s.Changed), screen.Count(s.Sessions, "session"))
		if s.Inconclusive > 0 {
			text += ", and " + screen.Number(s.Inconclusive) + " could not be judged"
			unjudged.Bars = append(unjudged.Bars, c.bar(run, percentOf(s.Changed, s.Sessions), percentOf(s.Changed+s.Inconclusive, s.Sessions)))
		}
		c.Spots = append(c.Spots, hotspot{c.edge(float64(run)), c.edge(1), link{text, linkTo(run)}})
	}
	if c.labelSteps(slices.Clone(values)); unjudged.Bars != nil {
		c.Layers = []layer{unjudged}
	}
	c.Lines = slices.DeleteFunc(lines, func(s series) bool { return s.Points == nil })
	return c
}

func percentOf(part, whole int) float64 { return 100 * float64(part) / float64(whole) }
