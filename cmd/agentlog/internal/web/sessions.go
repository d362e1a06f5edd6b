package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

const (
	sessionsPerPage = 50
	labelsInRow     = 4
	maxProblems     = 10
)

type sessionsPage struct {
	Query    url.Values
	Labels   []link // the labels that filter the list, each with a link that removes it
	Filtered bool
	Tiles    []tile
	Rows     []sessionRow
	Pager    pager
	Problems problems
	// Agent is set if the visitor can start a session.
	Agent    string
	Statuses []projector.Status
	Outcomes []projector.Outcome
}

type link struct{ Text, To string }

type sessionRow struct {
	projector.Summary
	Tags []link
}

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
	found, damage, err := runtimeext.Settled(v.Context(), s.API, v.query)
	if err != nil {
		return err
	}
	totals := tally.Query{}.Run(found)
	// Imports are in the order of their files. Those with no time go last.
	slices.SortStableFunc(found, func(a, b *tally.Session) int { return cmp.Compare(b.Summary.Started, a.Summary.Started) })
	page := sessionsPage{
		Query: v.query, Filtered: linkTo("/", v.query, "from", "") != "/", Tiles: reportTiles(totals),
		Problems: problemsOf(damage, s.Notes),
		Statuses: []projector.Status{
			projector.StatusRunning, projector.StatusWaiting, projector.StatusPaused,
			projector.StatusCompleted, projector.StatusStopped, projector.StatusFailed, "imported",
		},
		Outcomes: []projector.Outcome{projector.Passed, projector.Failed, projector.Unknown},
	}
	page.Tiles = slices.Insert(page.Tiles, 0, tile{
		Name: "Sessions", Value: screen.Number(totals.Sessions), Note: outcomesText(&totals.Totals),
	})
	if found, page.Pager, err = paged(v, "Sessions", found, sessionsPerPage, 1); err != nil {
		return err
	}
	for _, session := range found {
		tags := tagsOf(&session.Summary, v.query)
		page.Rows = append(page.Rows, sessionRow{session.Own(), tags[:min(len(tags), labelsInRow)]})
	}
	for _, pair := range v.query["label"] {
		if pair != "" {
			page.Labels = append(page.Labels, link{pair, withLabels(v.query, slices.DeleteFunc(slices.Clone(v.query["label"]), func(other string) bool { return other == pair }))})
		}
	}
	if v.canSteer() {
		page.Agent = s.Agent
	}
	return show(v, frame{Title: "Sessions", Section: "sessions", Live: true}, "sessions", page)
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
	for _, key := range slices.Sorted(maps.Keys(sum.Labels)) {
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
	return linkTo("/", changed, "from", "")
}

// question is a call that waits for a person.
type question struct {
	projector.Pending
	Arguments []argument
	InDoubt   bool
	// Asks is set for a question to the user, and Suspended for a call that waits for a result from outside.
	Asks, Suspended bool
	// Seen is the last of the user's messages that the page shows. An approval is sent with it.
	Seen uint64
	// Of is the session that made the call, if the page is not that one's.
	Of *projector.Summary
	// API is where to answer, if the visitor may.
	API string
}

// ownPending returns a session's calls that wait for an operator, without those of its descendants, which list their own.
func ownPending(sum *projector.Summary) []projector.Pending {
	return slices.DeleteFunc(slices.Clone(sum.Pending), func(p projector.Pending) bool { return p.Session != sum.Session || !view.NeedsOperator(p) })
}

// questionOf returns a question whose answer is sent to session, which is the call's own or one of its ancestors.
func (v *pageRequest) questionOf(p projector.Pending, session string, of *projector.Summary) question {
	q := question{Pending: p, InDoubt: p.Reason == projector.WaitInDoubt, Seen: projector.LastSeq(p.Unheard), Of: of}
	q.Asks, q.Suspended = p.Reason == projector.WaitQuestion, p.Reason == projector.WaitCompletion
	for _, arg := range sessionview.Arguments(p.Args) {
		q.Arguments = append(q.Arguments, argument{arg[0], excerpt{Text: arg[1]}})
	}
	if v.canSteer() {
		q.API = "/api" + sessionPath(session) + "/calls/" + url.PathEscape(p.Call)
	}
	return q
}

type waitingPage struct {
	Questions []question
	Pager     pager
	Problems  problems
}

// waiting lists the pending calls with the longest wait first, so that a new call does not move the others under the
// pointer.
func (s *site) waiting(v *pageRequest) error {
	const questionsInPage = 25
	type waiter struct {
		projector.Pending
		of *projector.Summary
	}
	var all []waiter
	damage, err := v.eachSession(url.Values{"pending": {"true"}}, func(sum *projector.Summary) {
		for _, p := range ownPending(sum) {
			all = append(all, waiter{p, sum})
		}
	})
	if err != nil {
		return err
	}
	slices.SortStableFunc(all, func(a, b waiter) int { return cmp.Compare(a.of.Updated, b.of.Updated) })
	page := waitingPage{Problems: problemsOf(damage, source.Notes{})}
	if all, page.Pager, err = paged(v, "Calls", all, questionsInPage, 1); err != nil {
		return err
	}
	for _, w := range all {
		page.Questions = append(page.Questions, v.questionOf(w.Pending, w.Session, w.of))
	}
	return show(v, frame{Title: "Waiting", Section: "waiting", Live: true}, "waiting", page)
}
