package control

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
)

func init() {
	runtimeext.Settled = func(ctx context.Context, handler any, query url.Values) ([]*tally.Session, []error, error) {
		return handler.(*Handler).settledByQuery(ctx, query)
	}
}

// settledByQuery is [Handler.Sessions] for totals: among the sessions that it returns, each reply counts once. The
// sessions that cannot be read are returned as damage. A session that has the query's words brings its descendants.
func (h *Handler) settledByQuery(ctx context.Context, query url.Values) (sessions []*tally.Session, damage []error, err error) {
	f, err := filterOf(query)
	if err == nil && len(f.words) > 0 {
		f.only, err = h.catalog.treesWith(ctx, f.words)
		f.words = nil
	}
	if err != nil {
		return nil, nil, err
	}
	return h.settled(ctx, f)
}

// treesWith returns the ids of the sessions that have some words, and of all their descendants.
func (c *catalog) treesWith(ctx context.Context, words []string) (map[string]bool, error) {
	var (
		family lineage.Family
		all    []*entry
	)
	err := c.each(ctx, new(filter), func(e *entry) bool {
		if e.damage == nil {
			family.Add(e.Summary)
			all = append(all, e)
		}
		return true
	})
	var next []string
	children, found := map[string][]string{}, map[string]bool{}
	for _, e := range all {
		parent := cmp.Or(family.Parent(e.Session), e.Parent)
		if children[parent] = append(children[parent], e.Session); e.hasWords(words) {
			next = append(next, e.Session)
		}
	}
	for i := 0; i < len(next); i++ {
		if id := next[i]; !found[id] {
			found[id], next = true, append(next, children[id]...)
		}
	}
	return found, err
}

func (h *Handler) settled(ctx context.Context, f filter) (sessions []*tally.Session, damage []error, err error) {
	var failure error
	note := func(err error) {
		if errors.Is(err, eventlog.ErrDamaged) {
			damage = append(damage, err)
		} else if failure == nil {
			failure = err
		}
	}
	err = h.catalog.each(ctx, &f, func(e *entry) bool {
		if s, err := h.catalog.tallied(ctx, e); err != nil {
			note(err)
		} else {
			sessions = append(sessions, s)
		}
		return failure == nil
	})
	for _, s := range tally.Incomplete(sessions) {
		rows, err := tally.Read(ctx, h.config.Log, eventlog.Stream{Session: s.Summary.Session, Head: s.Summary.Head})
		if s.Rows, s.SummaryOnly = rows, false; err != nil {
			note(err)
		}
	}
	tally.Settle(sessions)
	return sessions, damage, errors.Join(err, failure)
}

// ownSummaries returns a page of a list with its costs filled in, and without the turns that another of the filter's
// sessions already counts. It reads those other sessions only if the page may hold copied turns.
func (h *Handler) ownSummaries(ctx context.Context, f filter, page []*entry) (summaries []projector.Summary, err error) {
	settled := map[string]*tally.Session{}
	if f.after = ""; slices.ContainsFunc(page, func(e *entry) bool { return tally.MayHoldCopies(&e.Summary) }) {
		all, _, err := h.settled(ctx, f)
		if err != nil {
			return nil, err
		}
		for _, s := range all {
			settled[s.Summary.Session] = s
		}
	}
	for _, e := range page {
		s := settled[e.Session]
		if s == nil {
			s, err = h.catalog.tallied(ctx, e)
		}
		switch {
		case s != nil:
			summaries = append(summaries, s.Own())
		case errors.Is(err, eventlog.ErrDamaged): // The index still knows the session.
			summaries = append(summaries, e.Summary)
		default:
			return nil, err
		}
	}
	return summaries, nil
}

// tallied returns an entry's session with rows of its own, since settling changes them. It can be added up by day
// and by model.
func (c *catalog) tallied(ctx context.Context, e *entry) (*tally.Session, error) {
	if e.damage != nil {
		return nil, e.damage
	}
	kept := e.tallied.Load()
	if kept == nil {
		var err error
		if kept, err = (tally.Query{By: tally.ByDayAndModel}).Load(ctx, c.log, "", e.Summary); err != nil {
			return nil, err
		}
		e.tallied.Store(kept)
	}
	s := *kept
	s.Rows = slices.Clone(s.Rows)
	return &s, nil
}
