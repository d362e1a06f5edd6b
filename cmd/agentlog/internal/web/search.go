package web

import (
	"context"
	"errors"
	"html/template"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/search"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

// These limits exist because a search shares its cores with the agents.
const (
	maxSearches = 4
	searchTime  = 90 * time.Second
)

const (
	sessionsPerSearch = 25
	matchesOfEach     = 5
	matchesPerPage    = 100
)

// matchRow is a match, with links to its turn and to the whole event.
type matchRow struct {
	search.Match
	To, Event string
}

func matchRowsOf(matches []search.Match, text string) (rows []matchRow) {
	for _, m := range matches {
		rows = append(rows, matchRow{m, turnPath(m.ID, m.Turn, url.Values{"find": {text}}), eventPath(m.ID, m.Seq)})
	}
	return rows
}

// sessionMatches is a session's first matches in a search of all sessions. More links to the rest.
type sessionMatches struct {
	projector.Summary
	Rows []matchRow
	Of   int
	More string
}

// searchEnd follows the matches, and says how far the search came.
type searchEnd struct {
	search.Outcome
	Shown, Skipped int
	Earlier, Later string
	Problem        string
	Problems       problems
}

// searcher returns what streams the matches of the list's q into its page, or nil if there is no text to look for.
// The list's other filters choose the sessions.
func (s *site) searcher(v *pageRequest) (func(send func(template.HTML)), error) {
	text := strings.TrimSpace(v.query.Get("q"))
	if text == "" {
		return nil, nil
	}
	query, err := search.New(text)
	if err != nil {
		return nil, badRequest("%v", err)
	}
	first, err := parseOrdinal(v.query.Get("matches"))
	if err != nil {
		return nil, err
	}
	filters, chosen := maps.Clone(v.query), map[string]*projector.Summary{}
	filters.Del("q")
	if _, err := v.eachSession(filters, func(sum *projector.Summary) { chosen[sum.Session] = sum }); err != nil {
		return nil, err
	}
	set := source.FromLog(s.Log, s.Name)
	set.NewestFirst, set.Filter.HasID = true, func(id string) bool { return chosen[id] != nil }
	pageFrom := func(n int) string { return linkTo("/", v.query, "matches", strconv.Itoa(n)) + "#matches" }
	return func(send func(template.HTML)) {
		var end searchEnd
		err := s.inSearchTurn(v.Context(), func(ctx context.Context) (err error) {
			end.Outcome, err = query.Each(ctx, set, 0, func(matches []search.Match) error {
				switch id := matches[0].ID; {
				case end.Skipped+1 < first:
					end.Skipped++
				case end.Shown == sessionsPerSearch:
					end.Later = pageFrom(end.Skipped + end.Shown + 1)
					return source.ErrStop
				default:
					end.Shown++
					rows := matchRowsOf(matches[:min(len(matches), matchesOfEach)], text)
					send(render("session-matches", sessionMatches{*chosen[id], rows, len(matches), searchPath(id, text)}))
				}
				return nil
			})
			return err
		})
		if end.Problems = problemsOf(nil, end.Notes); err != nil {
			end.Problem = v.messageOf(err).Message
		}
		if end.Skipped > 0 {
			end.Earlier = pageFrom(max(end.Skipped+1-sessionsPerSearch, 1))
		}
		send(render("search-end", end))
	}, nil
}

// inSearchTurn runs a search once there is room for another, and ends it if it takes too long.
func (s *site) inSearchTurn(ctx context.Context, run func(context.Context) error) error {
	tooLong := badRequest("The search took too long, and was stopped. Choose fewer sessions, or use agentlog search.")
	ctx, cancel := context.WithTimeoutCause(ctx, searchTime, tooLong)
	defer cancel()
	err := s.searches.Acquire(ctx, 1)
	if err == nil {
		defer s.searches.Release(1)
		err = run(ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return tooLong
	}
	return err
}

func searchPath(id, text string) string { return linkTo(sessionPath(id)+"/search", nil, "q", text) }

type searchPage struct {
	Session, Text string
	Rows          []matchRow
	Pager         pager
	Damage        string
}

// searchSession lists all the matches in one session.
func (s *site) searchSession(v *pageRequest) error {
	page := searchPage{Session: v.PathValue("id"), Text: strings.TrimSpace(v.query.Get("q"))}
	query, err := search.New(page.Text)
	if err != nil {
		return badRequest("Type a text to search for.")
	}
	if err := checkSessionID(page.Session); err != nil {
		return err
	}
	var matches []search.Match
	err = s.inSearchTurn(v.Context(), func(ctx context.Context) (err error) {
		matches, err = query.In(page.Session, prefetchEvents(ctx, s.Log, page.Session, 0))
		return err
	})
	if errors.Is(err, eventlog.ErrDamaged) {
		page.Damage = err.Error()
	} else if err != nil {
		return err
	}
	if matches, page.Pager, err = paged(v, "Matches", matches, matchesPerPage, 1); err != nil {
		return err
	}
	page.Rows = matchRowsOf(matches, page.Text)
	return show(v, frame{Title: "Search in " + page.Session, Section: "sessions"}, "search", page)
}
