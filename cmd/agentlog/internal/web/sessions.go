package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

const (
	sessionsPerPage = 50
	// sessionsAboveMatches keeps the list short when the matches of a search follow it.
	sessionsAboveMatches = 5
	maxProblems          = 10
)

type sessionsPage struct {
	Query    url.Values
	Labels   []link // the labels that filter the list, each with a link that removes it
	Filtered bool
	// Searches is set if the matches of a search follow the list.
	Searches bool
	Tiles    []tile
	Chart    *chart
	Rows     []sessionRow
	Pager    pager
	Problems problems
	// Agent is set if the visitor can start a session.
	Agent    string
	Statuses []projector.Status
	Outcomes []projector.Outcome
}

type link struct{ Text, To string }

// problems lists what could not be read, so that a list does not seem to cover everything.
type problems struct {
	Count int
	First []string
}

func problemsOf(damage []error, notes source.Notes) problems {
	for _, note := range notes.Broken {
		damage = append(damage, note)
	}
	p := problems{Count: len(damage)}
	for _, err := range damage[:min(len(damage), maxProblems)] {
		p.First = append(p.First, err.Error())
	}
	return p
}

func (s *site) sessions(v *pageRequest) error {
	stream, err := s.searcher(v)
	if err != nil {
		return err
	}
	found, damage, err := runtimeext.Settled(v.Context(), s.API, v.query)
	if err != nil {
		return err
	}
	totals := tally.Query{By: tally.ByDayAndModel}.Run(found)
	// Imports are in the order of their files. Those with no time go last.
	sorting.Stable(found, func(a, b *tally.Session) int { return cmp.Compare(b.Summary.Started, a.Summary.Started) })
	page := sessionsPage{
		Query: v.query, Filtered: linkTo("/", v.query, "from", "") != "/", Tiles: reportTiles(totals),
		Problems: problemsOf(damage, s.Notes), Searches: stream != nil,
		Statuses: []projector.Status{
			projector.StatusRunning, projector.StatusWaiting, projector.StatusPaused,
			projector.StatusCompleted, projector.StatusStopped, projector.StatusFailed, "imported",
		},
		Outcomes: []projector.Outcome{projector.Passed, projector.Failed, projector.Unknown},
	}
	page.Tiles = slices.Insert(page.Tiles, 0, tile{
		Name: "Sessions", Value: screen.Number(totals.Sessions), Note: outcomesText(&totals.Totals),
	})
	trees, size := treesOf(found), sessionsAboveMatches
	if !page.Searches {
		page.Chart, size = spendChart(totals), sessionsPerPage
	}
	if trees, page.Pager, err = paged(v, "Rows", trees, size, 1); err != nil {
		return err
	}
	for _, tree := range trees {
		page.Rows = append(page.Rows, tree.row(v.query, page.Filtered && !page.Searches))
	}
	for _, pair := range v.query["label"] {
		if pair != "" {
			page.Labels = append(page.Labels, link{pair, withLabels(v.query, slices.DeleteFunc(slices.Clone(v.query["label"]), func(other string) bool { return other == pair }))})
		}
	}
	if v.canSteer() {
		page.Agent = s.Agent
	}
	return show(v, frame{Title: "Sessions", Section: "sessions", Live: !page.Searches, Stream: stream}, "sessions", page)
}

func outcomesText(t *projector.Totals) string {
	passed, failed := t.Outcomes[projector.Passed], t.Outcomes[projector.Failed]
	if passed+failed == 0 {
		return ""
	}
	return screen.Number(passed) + " passed, " + screen.Number(failed) + " failed"
}

// reportTiles is usageTiles with notes on the copies that were left out, and on where the prices come from.
func reportTiles(r *tally.Report) []tile {
	tiles := usageTiles(&r.Totals)
	turns, cost := &tiles[0], &tiles[len(tiles)-1]
	if r.CopiedTurns > 0 {
		turns.Note = "without " + screen.Number(r.CopiedTurns) + " copied"
	}
	if len(r.UnknownModels) > 0 {
		cost.Note = "no price for " + screen.Clip(strings.Join(r.UnknownModels, ", "), 80)
	} else if r.PricesOf != "" && cost.Note == "" {
		cost.Note = "at list prices of " + r.PricesOf
	}
	return tiles
}

// usageTiles shows turns, calls, tokens and cost. It says so if a sum is unknown or a lower bound.
func usageTiles(t *projector.Totals) []tile {
	tokens, cost := tile{Name: "Tokens", Value: "unknown", Tone: "quiet"}, tile{Name: "Cost", Value: "unknown", Tone: "quiet"}
	if u := t.Spend.Usage; u != nil {
		tokens = tile{
			Name: tokens.Name, Value: shortNumber(float64(u.Input + u.Output)),
			Note: shortNumber(float64(u.Input)) + " in, " + shortNumber(float64(u.Output)) + " out",
		}
		if t.Spend.Unmetered+t.Spend.Interrupted > 0 {
			tokens.Value, tokens.Note = "≥ "+tokens.Value, tokens.Note+"; not all are recorded"
		}
	}
	if t.Spend.Cost != nil {
		amount, remark, _ := strings.Cut(strings.Replace(view.CostText(t.Spend), "at least ", "≥ ", 1), " (")
		cost = tile{Name: cost.Name, Value: amount, Note: strings.TrimSuffix(remark, ")")}
	}
	return []tile{{Name: "Turns", Value: screen.Number(t.Turns)}, {Name: "Tool calls", Value: screen.Number(t.ToolCalls)}, tokens, cost}
}

// tagsOf returns a session's labels, each with a link that filters the list by it.
func tagsOf(sum *projector.Summary, query url.Values) (tags []link) {
	for _, key := range sorting.Keys(sum.Labels) {
		if pair := key + "=" + sum.Labels[key]; key != projector.LabelOutcome {
			others := slices.DeleteFunc(slices.Clone(query["label"]), func(other string) bool { return other == pair })
			tags = append(tags, link{screen.Clip(pair, 40), withLabels(query, append(others, pair))})
		}
	}
	return tags
}

func withLabels(query url.Values, labels []string) string {
	changed := url.Values{}
	maps.Copy(changed, query)
	changed["label"] = slices.DeleteFunc(labels, func(pair string) bool { return pair == "" })
	return linkTo("/", changed, "from", "", "matches", "")
}
