package playback

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
)

// Miss explains a request that got no answer. Its texts come from the program, and are not escaped.
type Miss struct {
	// Request counts the program's model requests from 1.
	Request int
	Reason  string
	// Session and Exchange name the nearest recording, if there is one. Exchange counts that session's requests from 1.
	Session  string
	Exchange int
	// Recorded and Sent are the two texts around the difference. Both are empty if there is none to show.
	Recorded, Sent string
	// Ignore or IgnoreField is the setting that would allow the difference. It is set only for a value that looks generated.
	Ignore, IgnoreField string
}

// Lines words a miss, apart from the setting that would allow it.
func (m *Miss) Lines() []string {
	lines := []string{fmt.Sprintf("request %d has no recording: %s", m.Request, m.Reason)}
	if m.Session != "" {
		lines = append(lines, fmt.Sprintf("  nearest:  request %d of session %s", m.Exchange, m.Session))
	}
	if m.Recorded+m.Sent != "" {
		lines = append(lines, "  recorded: "+m.Recorded, "  sent:     "+m.Sent)
		switch {
		case strings.Count(m.Recorded, eventlog.Masked) > strings.Count(m.Sent, eventlog.Masked):
			lines = append(lines, "  The recorder masked a secret there. Give this run a secret in the same variable or setting; a made-up one will do.")
		case m.Ignore+m.IgnoreField == "":
			lines = append(lines, "  If that change is intended, record again.")
		}
	}
	return lines
}

func missAt(e *exchange, reason string) *Miss {
	return &Miss{Reason: reason, Session: e.session.id, Exchange: e.number()}
}

func usedUp(played []match) *Miss {
	times := "once"
	if len(played) > 1 {
		times = fmt.Sprint(len(played), " times")
	}
	return missAt(played[0].exchange, "the program has sent it more often than in the recorded run, where it was sent "+times)
}

func ambiguous(a, b match) *Miss {
	return missAt(a.exchange, fmt.Sprintf("it is as close to request %d of session %s, which has %.80q where the nearest has %.80q, "+
		"and their answers differ", b.number(), b.session.id, firstNotIn(b.doubtful, a.doubtful), firstNotIn(a.doubtful, b.doubtful)))
}

func firstNotIn(values, others []string) string {
	for _, value := range values {
		if !slices.Contains(others, value) {
			return value
		}
	}
	return strings.Join(values, " ")
}

// nearest explains a request that matches nothing, by the recording that differs least from it.
func (p *Player) nearest(live *request) Miss {
	const maxCompared = 200
	var all []*exchange
	for _, s := range slices.Backward(p.sessions) {
		for _, e := range s.exchanges {
			if e.request.api == live.api {
				all = append(all, e)
			}
		}
	}
	if len(all) == 0 {
		return Miss{Reason: "no recorded request uses the API " + string(live.api)}
	}
	// An exchange that has been played, or is of another run, is the less likely to be meant.
	handicap := func(e *exchange) (handicap float64) {
		if e.played {
			handicap += 0.02
		}
		if !e.session.run.used {
			handicap += 0.01
		}
		return handicap
	}
	gap := func(e *exchange) float64 {
		n := len(e.request.messages) - len(live.messages)
		return float64(max(n, -n)) + handicap(e)
	}
	sorting.Stable(all, func(a, b *exchange) int { return cmp.Compare(gap(a), gap(b)) })
	var best match
	for _, e := range all[:min(len(all), maxCompared)] {
		c := p.compare(e, live)
		c.thorough, c.distance = true, handicap(e)
		if !c.run() && (best.exchange == nil || c.distance < best.distance) {
			best = match{e, c}
		}
	}
	return best.explain()
}

func (m match) explain() Miss {
	const nothing = "(nothing)"
	d := m.first
	miss, l := missAt(m.exchange, d.part.name(d.index)), cmp.Or(d.now, d.was)
	path := strings.TrimSuffix(l.path, literalMark)
	if _, within, _ := strings.Cut(path, "."); within != "" && l.key != "" {
		miss.Reason += ", at " + within + ","
	}
	miss.Reason += " differs"
	switch {
	case d.was == nil:
		miss.Recorded, miss.Sent = nothing, around(l.labelled(), 0, 0)
	case d.now == nil:
		miss.Recorded, miss.Sent = around(l.labelled(), 0, 0), nothing
	default:
		was, now := d.was.labelled(), d.now.labelled()
		start, end, liveStart, liveEnd := d.place()
		miss.Recorded, miss.Sent = around(was, start, end), around(now, liveStart, liveEnd)
		if l.isID || d.was.path != d.now.path || !looksRandom(was[start:end]) || !looksRandom(now[liveStart:liveEnd]) {
			break
		}
		if l.key != "" && l.author == byTool && was[start:end] == d.was.text {
			miss.IgnoreField = l.key
		} else if d.part.field != "previous_response_id" && d.part.field != "model" {
			miss.Ignore = patternFor(was, start, end, now[liveStart:liveEnd])
		}
	}
	return *miss
}

// place returns where the recorded and the live text first differ in a way that is not allowed, in whole words.
func (d *difference) place() (start, end, liveStart, liveEnd int) {
	was, now := d.was.scan(), d.now.scan()
	if d.variable >= 0 {
		a, b := was.variables[d.variable], now.variables[d.variable]
		return a.start, a.end, b.start, b.end
	}
	if was.shape == now.shape {
		return 0, 0, 0, 0
	}
	shared, _ := commonEnds(was.shape, now.shape)
	a, b := d.was.labelled(), d.now.labelled()
	start, liveStart = min(was.offset(shared), len(a)), min(now.offset(shared), len(b))
	for start > 0 && liveStart > 0 && a[start-1] == b[liveStart-1] && isInWord(a[start-1]) {
		start, liveStart = start-1, liveStart-1
	}
	// The difference ends where the two lines agree again.
	restA, _, _ := strings.Cut(was.shape[shared:], "\n")
	restB, _, _ := strings.Cut(now.shape[shared:], "\n")
	_, same := commonEnds(restA, restB)
	for same > 0 && isInWord(restA[len(restA)-same]) {
		same--
	}
	end, liveEnd = was.offset(shared+len(restA)-same), now.offset(shared+len(restB)-same)
	return start, min(max(end, start), len(a)), liveStart, min(max(liveEnd, liveStart), len(b))
}

func isInWord(b byte) bool {
	return b >= utf8.RuneSelf || b == '_' || b == '-' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

// offset turns a place in the shape into one in the text.
func (s *scanned) offset(inShape int) int {
	const markSize = 2
	all := slices.Concat(s.variables, s.named)
	sorting.Func(all, func(a, b variable) int { return cmp.Compare(a.start, b.start) })
	at := inShape
	for _, v := range all {
		mark := markSize
		if v.kind == kindNamed {
			mark = 0
		}
		if v.start+mark > at {
			return min(at, v.start)
		}
		at += v.end - v.start - mark
	}
	return at
}

// around quotes a piece of a text with some of what surrounds it.
func around(text string, start, end int) string {
	const margin, maxPiece = 40, 80
	from, to := max(start-margin, 0), min(end+margin, start+maxPiece+margin, len(text))
	if start == end {
		to = min(start+maxPiece, len(text))
	}
	quoted := fmt.Sprintf("%q", strings.ToValidUTF8(text[from:to], ""))
	if from > 0 {
		quoted = "…" + quoted
	}
	if to < len(text) {
		quoted += "…"
	}
	return quoted
}

var (
	idWord      = regexp.MustCompile(`^[\w-]{6,100}$`)
	alternating = regexp.MustCompile(`\d[[:alpha:]]+\d|[[:alpha:]]\d+[[:alpha:]]`)
	lastWords   = regexp.MustCompile(`(?:\pL+[^\pL\d\n]{1,3}){1,2}$`)
	firstWord   = regexp.MustCompile(`^[^\pL\d\n]{1,3}\pL+`)
)

// looksRandom reports whether a text is one word in which letters and digits alternate, as they do in no name or amount.
func looksRandom(text string) bool { return idWord.MatchString(text) && alternating.MatchString(text) }

// patternFor returns a pattern that matches a word of a recorded text, and the one that was sent in its place.
func patternFor(text string, start, end int, sent string) string {
	const maxSize, value = 100, `([\w-]+)`
	was := text[start:end]
	if before := lastWords.FindString(text[max(start-maxSize, 0):start]); before != "" {
		return regexp.QuoteMeta(before) + value
	}
	if after := firstWord.FindString(text[end:]); after != "" {
		return value + regexp.QuoteMeta(after)
	}
	return regexp.QuoteMeta(was) + "|" + regexp.QuoteMeta(sent)
}
