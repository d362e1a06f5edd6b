package web

import (
	"net/url"
	"strconv"
)

func sessionPath(id string) string { return "/sessions/" + url.PathEscape(id) }

// turnPath links to a turn of the timeline. If the query names a backtest, its findings are shown there.
func turnPath(id string, turn int, query url.Values) string {
	return linkTo(sessionPath(id), query, "turn", strconv.Itoa(turn)) + "#turn-" + strconv.Itoa(turn)
}

// linkTo returns a path with a query. pairs are names and values to change in the query, and an empty value removes its
// name.
func linkTo(path string, query url.Values, pairs ...string) string {
	changed := url.Values{}
	for name, values := range query {
		if len(values) > 1 || query.Get(name) != "" {
			changed[name] = values
		}
	}
	for i := 0; i < len(pairs); i += 2 {
		if changed.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			changed.Del(pairs[i])
		}
	}
	return (&url.URL{Opaque: path, RawQuery: changed.Encode()}).String()
}

// pager has the links for a list that is shown one page at a time.
type pager struct {
	What                        string
	From, To, Of                int
	First, Earlier, Later, Last string
}

// pageOf returns the page that holds item number at, counted from 1. If at is latest, it returns the end of the list.
// link returns the address of the page that holds an item.
func pageOf(what string, at, size, of int, link func(at int) string) pager {
	start := func(at int) int { return (min(max(at, 1), max(of, 1))-1)/size*size + 1 }
	p := pager{What: what, From: start(at), Of: of}
	if at == latest {
		p.From = max(of-size+1, 1)
	}
	if p.To = min(p.From+size-1, of); p.From > 1 {
		p.First, p.Earlier = link(1), link(start(p.From-1))
	}
	if p.To < of {
		p.Later, p.Last = link(p.To+1), link(start(of))
	}
	return p
}

// anchor makes the links lead to the element with an id.
func (p *pager) anchor(id string) {
	for _, to := range []*string{&p.First, &p.Earlier, &p.Later, &p.Last} {
		if *to != "" {
			*to += "#" + id
		}
	}
}

const latest = -1

// paged returns the page of items that the query's "from" asks for. By default that is the page with item number usual.
func paged[Item any](v *pageRequest, what string, items []Item, size, usual int) ([]Item, pager, error) {
	at, err := parseOrdinal(v.query.Get("from"))
	if at == 0 {
		at = usual
	}
	p := pageOf(what, at, size, len(items), func(at int) string { return linkTo(v.URL.EscapedPath(), v.query, "from", strconv.Itoa(at)) })
	return items[p.From-1 : p.To], p, err
}

func requestPath(id string, turn int) string { return sessionPath(id) + "/turns/" + strconv.Itoa(turn) }

func eventPath(id string, seq uint64) string {
	return sessionPath(id) + "/events/" + strconv.FormatUint(seq, 10)
}
