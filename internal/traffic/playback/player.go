// Package playback answers a program's model requests from recordings, and never uses the network.
//
// A request is answered only by a recording of the same request. The two may differ in the values that change between
// honest runs, and this run's values then replace the recorded ones in the reply. docs/reference/playback.md lists
// those values.
//
// request.go and split.go take a request apart, and variables.go finds the values in it that can change. compare.go
// compares two requests, and asks allow.go about each value that differs. player.go chooses among the recordings that
// match, rename.go and secret.go rewrite the reply, and miss.go explains a request that has none. unplayed.go finds the
// recordings that the program should have asked for too, and runs.go deals with runs that begin alike. http.go stands in
// for the API.
package playback

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/internal/wire"
)

// Config names what may change between runs, beyond what is always allowed.
type Config struct {
	// Ignore has regular expressions. What one matches, or its groups if it has any, is left out of the comparison.
	Ignore []string
	// IgnoreFields has the names of JSON fields, each with as much of its path as is needed, as in "tools.description".
	IgnoreFields []string
	// Secrets are masked in a request before it is compared, as they were in the recording.
	Secrets []string
	// Partial allows the program to play only a part of a recorded run.
	Partial bool
}

// Player answers requests from the recordings that have been added to it. It is safe for concurrent use.
type Player struct {
	secrets []string
	partial bool

	mu       sync.Mutex
	rules    *rules
	sessions []*session
	runs     map[string]*run
	groups   map[string]*group
	played   []*exchange
	// onlyRun is the name of the run that a filter has chosen, if any.
	onlyRun string
	// keepsToOneRun is set once a run has answered a repeat that another run lacked. The program must then repeat one run
	// and no more, or else a request too many would pass.
	keepsToOneRun bool
	// since is when the program can first have read the clock.
	since time.Time
	// known are the changes of ids that tools or replies have brought about.
	known map[change]bool
	// byReply has the values that were paired for each reply, by its id, for a request that continues from it.
	byReply map[string]pairing
	// differed has the kinds of values that have differed in the requests that were answered.
	differed map[kind]bool
	report   Report
}

// run is the sessions that one recorder made, which is usually one run of a program.
type run struct {
	name  string
	began time.Time
	used  bool
	// diverged is set once a request that this run lacks has been answered, other than a side request.
	diverged bool
}

// session is a recorded session, or the part of one that a run added.
type session struct {
	id string
	// skipped counts the exchanges that earlier runs recorded in the same session.
	skipped   int
	run       *run
	group     *group
	exchanges []*exchange
	// renames are those of the latest exchange that was played.
	renames renames
}

type exchange struct {
	session  *session
	index    int
	request  *request
	response traffic.Response
	side     bool
	// played is set once the exchange has answered a request, and playedFor is the client's name for that conversation.
	played    bool
	playedFor string
	// sent is set once a request has been counted as this one, whichever exchange answered it. attempted is set by any
	// request that matches.
	sent, attempted bool
	// sentAs has the exchanges that the request which this one answered was counted as, at most one in each group.
	sentAs []*exchange
}

// New returns a player with no recordings yet.
func New(config Config) (*Player, error) {
	rules, err := newRules(config)
	if err != nil {
		return nil, err
	}
	return &Player{
		secrets: config.Secrets, partial: config.Partial, rules: rules, runs: map[string]*run{}, groups: map[string]*group{}, since: time.Now(),
		known: map[change]bool{}, byReply: map[string]pairing{}, differed: map[kind]bool{},
	}, nil
}

// Add adds a session's exchanges.
func (p *Player) Add(id string, exchanges []traffic.Exchange) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var s *session
	for i, recorded := range exchanges {
		name := recorded.Request.Labels[journal.RunLabel]
		if p.onlyRun != "" && name != p.onlyRun {
			continue
		}
		request, err := p.rules.parse(recorded.Request)
		if err != nil {
			return err
		}
		request.since = exchanges[0].Request.At.Time()
		if p.runs[name] == nil {
			p.runs[name] = &run{name: name, began: request.at}
		}
		if s == nil || s.run != p.runs[name] {
			program := journal.ProgramRun(id, recorded.Request)
			g := cmp.Or(p.groups[program], new(group))
			s = &session{id: id, run: p.runs[name], group: g, skipped: i}
			p.sessions, p.groups[program], g.sessions = append(p.sessions, s), g, append(g.sessions, s)
		}
		s.exchanges = append(s.exchanges, &exchange{
			session: s, index: len(s.exchanges), request: request, response: recorded.Response, side: recorded.Side,
		})
	}
	return nil
}

// number counts an exchange among the requests of its whole session, from 1.
func (e *exchange) number() int { return e.session.skipped + e.index + 1 }

// match is a recorded exchange whose request the live one matches.
type match struct {
	*exchange
	*comparison
}

// Answer returns the recorded response to a request, with this run's values in it, or else says why there is none.
// secrets are those that only this request has, such as its key.
func (p *Player) Answer(asked traffic.Request, secrets ...string) (traffic.Response, *Miss) {
	sent, secrets := asked.Body, slices.Concat(p.secrets, secrets)
	asked.Body = journal.Mask(sent, secrets)
	p.mu.Lock()
	defer p.mu.Unlock()
	live, err := p.rules.parse(asked)
	if err != nil {
		return traffic.Response{}, p.report.add(Miss{Reason: err.Error()})
	}
	if live.at.Before(p.since) {
		p.since = live.at
	}
	live.since = p.since
	matches := p.matches(live)
	if len(matches) == 0 {
		defer p.rules.forget(live)
		return traffic.Response{}, p.report.add(p.nearest(live))
	}
	chosen, miss := p.choose(matches)
	if miss != nil {
		return traffic.Response{}, p.report.add(*miss)
	}
	if !chosen.repeatsSecret() {
		return p.play(chosen, matches), nil
	}
	secret, err := onlySecret(sent, asked.Body, secrets, live)
	if err != nil {
		return traffic.Response{}, p.report.add(*missAt(chosen.exchange, err.Error()))
	}
	response := p.play(chosen, matches)
	response.Body = bytes.ReplaceAll(response.Body, mask, []byte(secret))
	return response, nil
}

func (p *Player) compare(e *exchange, live *request) *comparison {
	c := &comparison{
		rules: p.rules, recorded: e.request, live: live, known: p.known, earlier: e.session.renames,
		values: newPairing(), calls: newPairing(),
	}
	// The provider had the earlier messages, so what was paired in them still holds.
	maps.Copy(c.values.now, p.byReply[live.previous].now)
	maps.Copy(c.values.was, p.byReply[live.previous].was)
	return c
}

// matches returns the exchanges that a request matches, played or not, the best first.
func (p *Player) matches(live *request) (matches []match) {
	for _, s := range p.sessions {
		for _, e := range s.exchanges {
			if e.request.api != live.api || len(e.request.messages) != len(live.messages) {
				continue
			}
			if c := p.compare(e, live); c.run() {
				matches = append(matches, match{e, c})
			}
		}
	}
	sorting.Stable(matches, func(a, b match) int {
		return cmp.Or(slices.Compare(a.rank(), b.rank()), b.session.run.began.Compare(a.session.run.began), a.request.at.Compare(b.request.at))
	})
	return matches
}

// rank orders matches, the lowest first. Its first [closeness] entries say how close the requests are, and the others
// keep to the conversation and the run that have begun.
func (m match) rank() []int {
	var before exchange // of the turn before this one, and no earlier attempt at this turn
	for _, e := range slices.Backward(m.session.exchanges[:m.index]) {
		if len(e.request.messages) != len(m.request.messages) || e.request.previous != m.request.previous {
			before = *e
			break
		}
	}
	var rank []int
	for _, isWorse := range []bool{
		len(m.doubtful) > 0, m.changed, m.otherCalls,
		m.session.run.diverged, !m.session.run.used, m.measured, !before.played, before.played && before.playedFor != m.live.session,
	} {
		rank = append(rank, 0)
		if isWorse {
			rank[len(rank)-1] = 1
		}
	}
	return rank
}

const closeness = 3

// choose returns the match that is to answer, of some that are in order.
func (p *Player) choose(matches []match) (match, *Miss) {
	var played []match
	for _, m := range matches {
		if m.played {
			played = append(played, m)
		}
	}
	for _, m := range matches {
		if m.played || p.keepsToOneRun && m.session.run.diverged && !m.side {
			continue
		}
		takesOver := slices.ContainsFunc(played, m.givesWayTo)
		if takesOver && !m.canTakeOver(played, matches) {
			continue
		}
		for _, other := range matches {
			if m.isConfusedWith(other) {
				return match{}, ambiguous(m, other)
			}
		}
		p.keepsToOneRun = p.keepsToOneRun || takesOver && !m.side
		return m, nil
	}
	if len(played) == 0 {
		return match{}, missAt(matches[0].exchange, "no run has both this request and all that the program sent before it")
	}
	return match{}, usedUp(played)
}

// givesWayTo reports whether a match must not stand in for one that has been played. Another run's copy of a request does
// not make up for one request too many, and a request for which there was an exact recording gets no doubtful one.
func (m match) givesWayTo(played match) bool {
	if m.session.run != played.session.run {
		return slices.Compare(m.rank()[:closeness], played.rank()[:closeness]) >= 0
	}
	return len(m.doubtful) > 0 && len(played.doubtful) == 0
}

// isConfusedWith reports whether nothing tells which of two recordings of one run is meant, although they were asked
// about different values and have different answers.
func (m match) isConfusedWith(other match) bool {
	return !other.played && m.session.run == other.session.run && slices.Equal(m.rank(), other.rank()) &&
		!slices.Equal(m.doubtful, other.doubtful) && !bytes.Equal(m.saying(), other.saying())
}

// saying returns what a match would answer, without the ids and the usage that no two replies share.
func (m match) saying() []byte {
	reply, _ := decode(string(m.renames().applyToJSON(m.response.Body)))
	s := splitter{part: &part{rules: m.rules}, units: []unit{{}}}
	if fields, isObject := reply.(object); isObject {
		reply = []any{fields["content"], fields["output"], fields["choices"], fields["error"]}
	}
	s.data("", "", reply, byModel)
	var said []byte
	for _, l := range s.units[0].leaves {
		if l.key != "id" && l.key != "call_id" {
			said = append(append(said, l.text...), 0)
		}
	}
	return said
}

func (p *Player) play(m match, matches []match) traffic.Response {
	m.played, m.playedFor, m.session.run.used = true, m.live.session, true
	p.played, m.session.group.used = append(p.played, m.exchange), true
	noteSent(m, matches)
	p.noteDiverged(m.exchange)
	p.report.Answered++
	m.session.renames = m.renames()
	response := m.response
	response.Body = m.session.renames.applyToJSON(response.Body)
	for _, k := range m.differed {
		p.differed[k] = true
	}
	for _, change := range m.given {
		p.known[change] = true
	}
	for was, now := range m.session.renames {
		if bytes.Contains(m.response.Body, []byte(was)) { // The program may pass it on, as to a subagent.
			p.known[change{was, now}] = true
		}
	}
	if reply, _ := wire.Decode[struct {
		ID string `json:"id"`
	}](response.Body); reply.ID != "" {
		p.byReply[reply.ID] = m.values
	}
	return response
}
