package window

import (
	"cmp"
	"iter"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/projector"
)

// After a compaction, the unpinned context holds the latest turns, and at most these fractions of its limit.
const (
	userShare    = 0.10 // for the user's earlier messages
	summaryShare = 0.20
	noteShare    = 0.15
	// maxWritten bounds a summary or a note, however large the window.
	maxWritten = 4000
	// minGain is the least that a compaction must take out, beyond what its note puts in.
	minGain = 100
)

// plan is a context that has been measured for compaction. Its sizes are our own counts, by [tokencount.Text], except that
// estimate and Room are in the provider's tokens. The methods counted and tokens convert between the two.
type plan struct {
	*Compactor
	state        *fold.State
	checkpoint   projector.Checkpoint
	control, why string

	layout   *fold.Layout
	messages []eventlog.Message
	entries  []fold.Entry
	// latest is the position of the latest user message, or -1.
	latest   int
	estimate int
	density  float64
	// pinned is the size of what never leaves: the prompt, the tools, the goal and the latest message. The rest must
	// fit in space, and is compacted once it exceeds limit.
	pinned, space, limit int
}

func (c *Compactor) planFor(s *fold.State, estimate int, control, why string) *plan {
	p := &plan{Compactor: c, state: s, checkpoint: (*projector.State)(s).Checkpoint(), control: control, why: why, estimate: estimate, density: s.Density(), latest: -1}
	p.layout = s.Layout()
	p.messages, p.entries = p.layout.Messages, p.layout.Entries
	if users := p.layout.All(fold.KindUser); len(users) > 0 {
		p.latest = users[len(users)-1]
	}
	p.pinned = s.CountedTokens() - p.tokensIn(p.allButPinned())
	p.space = unbounded
	if c.Room > 0 {
		p.space = max(p.counted(c.Room)-p.pinned, 0)
	}
	if pressure := s.Pressure(); pressure.Overflows > 0 { // all that is known is that the refused request was too long
		p.space = min(p.space, max(p.counted(pressure.Refused)-p.pinned, 0)/2)
	}
	if s.Pressure().Guessed { // There is only one try, so it aims at a length that has been accepted.
		p.space = min(p.space, max(s.Size().Accepted-p.pinned, minGuessedSpace))
	}
	// However much is pinned, half of the space is put to use, or every turn would need a compaction.
	p.limit = min(max(p.counted(int(c.CompactAt*float64(c.Room)))-p.pinned, p.space/2), p.space)
	return p
}

const unbounded = 1 << 30

// minGuessedSpace leaves room for both ends of a result, even if the provider has accepted only the pinned part so far.
const minGuessedSpace = 500

func (p *plan) counted(tokens int) int { return int(float64(tokens) / p.density) }

func (p *plan) tokens(counted int) int { return int(float64(counted) * p.density) }

// cappedEstimate is the estimate, but no more than the context itself accounts for. An estimate above that leads to a
// compaction, and to nothing harsher.
func (p *plan) cappedEstimate() int { return min(p.estimate, p.tokens(p.state.CountedTokens())) }

// share returns a fraction of the limit, or of the unpinned context if that is smaller, as it is when a drift control
// compacts a short one.
func (p *plan) share(share float64) int {
	return int(share * float64(min(p.limit, p.state.CountedTokens()-p.pinned)))
}

// allowance is the size of a summary or a note. It does not depend on how many messages those replace.
func (p *plan) allowance(share float64) int {
	limit := p.limit
	if p.state.Pressure().Overflows > 0 { // a provider's window is never as small as a guess at it can be
		limit = max(limit, min(minRefusedLimit, p.counted(cmp.Or(p.Room, unbounded))-p.pinned))
	}
	return min(int(share*float64(limit)), maxWritten)
}

const minRefusedLimit = 2000

func (p *plan) isPinned(i int) bool { return i == p.latest || p.entries[i].Kind == fold.KindGoal }

func (p *plan) allButPinned() []eventlog.Span {
	return p.upTo(len(p.entries), nil, nil)
}

// unreadFrom is the position after the latest reply.
func (p *plan) unreadFrom() int {
	from := len(p.entries)
	for from > 0 && p.entries[from-1].Kind != fold.KindReply {
		from--
	}
	return from
}

// recentFrom is where the turns begin that stay as they are. The latest always does, since its results are unread.
func (p *plan) recentFrom() int {
	from := max(p.unreadFrom()-1, 0)
	tokens := p.tokensIn([]eventlog.Span{{From: from, To: len(p.entries)}})
	for i := from - 1; i >= 0 && !p.isPlaceholder(i); i-- {
		if tokens += p.entries[i].Tokens; tokens > p.share(p.Keep) {
			break
		}
		if p.entries[i].Kind != fold.KindResults {
			from = i
		}
	}
	return from
}

func (p *plan) isPlaceholder(i int) bool {
	return p.entries[i].Kind == fold.KindSummary || p.entries[i].Kind == fold.KindNote
}

// older returns the messages that a compaction removes. The user's messages are worth more than calls and results, so
// they stay longer.
func (p *plan) older() []eventlog.Span { return p.olderBut(fold.KindUser) }

// olderButSummary is for a drop, which has no new summary to take the place of the last.
func (p *plan) olderButSummary() []eventlog.Span {
	return p.olderBut(fold.KindUser, fold.KindSummary)
}

func (p *plan) olderBut(valued ...fold.EntryKind) []eventlog.Span {
	from := p.recentFrom()
	room := map[fold.EntryKind]int{fold.KindUser: p.share(userShare), fold.KindSummary: p.allowance(summaryShare) + minGain}
	var stays []int
	for _, kind := range valued {
		left := room[kind]
		for _, i := range slices.Backward(p.layout.Within(eventlog.Span{To: from}, kind)) {
			if tokens := p.entries[i].Tokens; tokens <= left && !p.isPinned(i) {
				stays, left = append(stays, i), left-tokens
			}
		}
	}
	return p.upTo(from, stays, func(i int) bool { return p.entries[i].Kind == fold.KindNote })
}

// allRead returns the messages that a reset removes. Unless a drift control asked for the reset, the latest turn stays,
// or the model might never see its results.
func (p *plan) allRead() []eventlog.Span {
	unread := p.unreadFrom()
	if p.control == Control {
		return p.upTo(max(unread-1, 0), nil, p.isPlaceholder)
	}
	return p.upTo(unread, nil, func(i int) bool { return p.isPlaceholder(i) || p.entries[i].Kind == fold.KindResults })
}

// sinceCheckpoint is what has come after the turn of the latest confirmed fact, or after the latest user message if that is later.
// It spares what the model has been told and has not yet read, and a summary, which may be all that is left of what came before.
func (p *plan) sinceCheckpoint() []eventlog.Span {
	confirmed := 0
	for _, fact := range p.checkpoint.Facts {
		confirmed = max(confirmed, fact.Turn)
	}
	from, unread := len(p.entries), p.unreadFrom()
	for from > 0 && !p.isPinned(from-1) && p.entries[from-1].Turn > confirmed {
		from--
	}
	workBefore := confirmed > 0 || p.latest >= 0 && p.entries[p.latest].Turn > 1
	return p.spans(func(i int) bool {
		kind := p.entries[i].Kind
		return i >= from && (kind != fold.KindSummary || !workBefore) && (kind != fold.KindRuntime || i < unread)
	})
}

// largest is the fewest turns and messages that must go for the rest to fit with a note, and at least one.
// The user's unread words go last.
func (p *plan) largest() []eventlog.Span {
	type unit struct {
		eventlog.Span
		weight int
	}
	var units []unit
	for i := range positions(p.allButPinned()) {
		switch entry := &p.entries[i]; {
		case entry.Kind == fold.KindResults:
			units[len(units)-1].To++
			units[len(units)-1].weight += entry.Tokens
		case entry.Kind == fold.KindNote: // it is written anew
			units = append(units, unit{eventlog.Span{From: i, To: i + 1}, unbounded})
		case entry.Kind == fold.KindUser && i >= p.unreadFrom():
			units = append(units, unit{eventlog.Span{From: i, To: i + 1}, 0})
		default:
			units = append(units, unit{eventlog.Span{From: i, To: i + 1}, entry.Tokens})
		}
	}
	sorting.Stable(units, func(a, b unit) int { return b.weight - a.weight })
	goes, over := make([]bool, len(p.entries)), p.state.CountedTokens()-p.pinned+p.allowance(noteShare)+minGain-p.space
	for _, u := range units {
		for i := u.From; i < u.To; i++ {
			goes[i], over = true, over-p.entries[i].Tokens
		}
		if over <= 0 && u.weight != unbounded {
			break
		}
	}
	return p.spans(func(i int) bool { return goes[i] })
}

// upTo returns the messages before end, except those in stays, and the later ones for which goes is true. It never
// returns a pinned one. It does not visit each message before end, since a backtest's context can be far longer than
// its window.
func (p *plan) upTo(end int, stays []int, goes func(i int) bool) (spans []eventlog.Span) {
	stays = slices.Concat(stays, p.layout.All(fold.KindGoal), []int{p.latest, end})
	sorting.Func(stays, cmp.Compare)
	from := 0
	for _, i := range stays {
		if i > from && i <= end {
			spans = append(spans, eventlog.Span{From: from, To: i})
		}
		from = i + 1
	}
	for i := end; i < len(p.entries); i++ {
		if !p.isPinned(i) && goes(i) {
			spans = with(spans, i)
		}
	}
	return spans
}

func (p *plan) spans(drops func(i int) bool) (spans []eventlog.Span) {
	for i := range p.entries {
		if drops(i) {
			spans = with(spans, i)
		}
	}
	return spans
}

// with adds a position that comes after all the spans.
func with(spans []eventlog.Span, i int) []eventlog.Span {
	if last := len(spans) - 1; last >= 0 && spans[last].To == i {
		spans[last].To++
		return spans
	}
	return append(spans, eventlog.Span{From: i, To: i + 1})
}

func (p *plan) tokensIn(spans []eventlog.Span) int { return p.layout.Tokens(spans...) }

func positions(spans []eventlog.Span) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, span := range spans {
			for i := span.From; i < span.To; i++ {
				if !yield(i) {
					return
				}
			}
		}
	}
}
