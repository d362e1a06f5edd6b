package control

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
)

const (
	defaultLimit, maxLimit = 50, 1000
	maxWords               = 16
	maxDamage              = 20

	// imported is the status by which a filter selects sessions that came from transcripts.
	imported projector.Status = "imported"
)

var (
	statuses = []projector.Status{
		projector.StatusRunning, projector.StatusWaiting, projector.StatusPaused,
		projector.StatusCompleted, projector.StatusStopped, projector.StatusFailed, imported,
	}
	outcomes     = []projector.Outcome{projector.Passed, projector.Failed, projector.Unknown}
	filterParams = []string{"q", "status", "outcome", "label", "pending"}
)

// filter selects the sessions that match every field which is set.
type filter struct {
	words    []string
	statuses []projector.Status
	outcomes []projector.Outcome
	labels   map[string]string
	pending  *bool
	after    string
	// only, if set, has the ids of the sessions to choose from.
	only map[string]bool
}

func filterOf(query url.Values) (f filter, err error) {
	f = filter{words: strings.Fields(strings.ToLower(query.Get("q"))), labels: map[string]string{}, after: query.Get("after")}
	if len(f.words) > maxWords {
		return f, refusal(codeInvalid, "q: want up to %d words", maxWords)
	}
	for _, pair := range nonEmpty(query["label"]) {
		key, value, ok := strings.Cut(pair, "=")
		if earlier, again := f.labels[key]; !ok || key == "" || again && earlier != value {
			return f, refusal(codeInvalid, "label: want KEY=VALUE, with one value for each key, not %.80q", pair)
		}
		f.labels[key] = value
	}
	if text := query.Get("pending"); text != "" {
		pending, err := strconv.ParseBool(text)
		if f.pending = &pending; err != nil {
			return f, refusal(codeInvalid, "pending: want true or false, not %.40q", text)
		}
	}
	if f.statuses, err = valuesAmong(query, "status", statuses); err == nil {
		f.outcomes, err = valuesAmong(query, "outcome", outcomes)
	}
	return f, err
}

// nonEmpty drops empty values, which an HTML form sends for fields that were left blank.
func nonEmpty(values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" })
}

func valuesAmong[T ~string](query url.Values, name string, known []T) (chosen []T, err error) {
	for _, value := range nonEmpty(query[name]) {
		if chosen = append(chosen, T(value)); !slices.Contains(known, T(value)) {
			return nil, refusal(codeInvalid, "%s: want one of %v, not %.40q", name, known, value)
		}
	}
	return chosen, nil
}

func (f *filter) admits(e *entry) bool {
	status := e.Status
	if e.Observed() && e.Observer == "" {
		status = imported
	}
	return e.Labels[projector.LabelSuperseded] == "" && e.HasLabels(f.labels) &&
		(f.statuses == nil || slices.Contains(f.statuses, status)) &&
		(f.outcomes == nil || slices.Contains(f.outcomes, e.Outcome())) &&
		(f.pending == nil || *f.pending == (len(e.Pending) > 0)) &&
		(f.only == nil || f.only[e.Session]) && e.hasWords(f.words)
}

func (e *entry) hasWords(words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(e.words, word) })
}

// Sessions yields the summaries that GET /sessions would list for a query, the newest first and with no limit. It is for a
// service's own pages, and checks no access. Read them, and change nothing.
// A session that cannot be read is yielded as an [eventlog.ErrDamaged], and the others follow.
// A query that the route would refuse is an [eventlog.ErrInvalid].
func (h *Handler) Sessions(ctx context.Context, query url.Values) iter.Seq2[*projector.Summary, error] {
	return func(yield func(*projector.Summary, error) bool) {
		f, err := filterOf(query)
		if err == nil {
			err = h.catalog.each(ctx, &f, func(e *entry) bool { return yield(&e.Summary, e.damage) })
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func (c *catalog) each(ctx context.Context, f *filter, yield func(*entry) bool) error {
	begun := f.after == ""
	for stream, err := range c.streams(ctx) {
		if err != nil && !errors.Is(err, eventlog.ErrDamaged) {
			return err
		}
		if !begun {
			begun = stream.Session == f.after
			continue
		}
		e := &entry{damage: err}
		if err == nil {
			if e, err = c.entry(ctx, stream); errors.Is(err, eventlog.ErrPruned) { // since the listing began
				continue
			} else if err != nil {
				return err
			}
		}
		if (e.damage != nil || f.admits(e)) && !yield(e) {
			return nil
		}
	}
	if !begun {
		return refusal(codeInvalid, "after: there is no session %.200q", f.after)
	}
	return nil
}

// damaged reports the sessions that could not be read, so that a list does not seem to cover them.
type damaged struct {
	Count  int      `json:"damaged"`
	Damage []string `json:"damage"`
}

func (d *damaged) add(causes ...error) {
	for _, cause := range causes {
		if d.Count++; d.Count <= maxDamage {
			d.Damage = append(d.Damage, cause.Error())
		}
	}
}

type listDocument struct {
	Sessions []document.Session `json:"sessions"`
	Next     *string            `json:"next"`
	damaged
}

func (h *Handler) list(x *exchange) error {
	limit, err := numberIn("limit", cmp.Or(x.URL.Query().Get("limit"), strconv.Itoa(defaultLimit)), 1, maxLimit)
	if err = cmp.Or(checkQuery(x.URL, slices.Concat(filterParams, []string{"limit", "after"})...), err); err != nil {
		return err
	}
	f, err := x.filter()
	if err != nil {
		return err
	}
	var (
		doc  listDocument
		page []*entry
	)
	if f.after == "" { // An unreadable file is reported only on the first page.
		doc.add(h.config.Unreadable...)
	}
	err = h.catalog.each(x.Context(), &f, func(e *entry) bool {
		switch {
		case e.damage != nil:
			doc.add(e.damage)
		case len(page) == int(limit):
			doc.Next = new(page[limit-1].Session)
		default:
			page = append(page, e)
		}
		return doc.Next == nil
	})
	if err != nil {
		return err
	}
	summaries, err := h.ownSummaries(x.Context(), f, page)
	if err != nil {
		return err
	}
	for _, sum := range summaries {
		doc.Sessions = append(doc.Sessions, document.SessionOf(sum))
	}
	doc.damaged = x.visibleDamage(doc.damaged)
	return reply(x, http.StatusOK, doc)
}

type statsDocument struct {
	document.Stats
	damaged
}

func (h *Handler) stats(x *exchange) error {
	if err := checkQuery(x.URL, filterParams...); err != nil {
		return err
	}
	f, err := x.filter()
	if err != nil {
		return err
	}
	sessions, damage, err := h.settled(x.Context(), f)
	if err != nil {
		return err
	}
	doc := statsDocument{Stats: document.StatsOf(&tally.Query{}.Run(sessions).Totals)}
	doc.add(slices.Concat(h.config.Unreadable, damage)...)
	doc.damaged = x.visibleDamage(doc.damaged)
	return reply(x, http.StatusOK, doc)
}
