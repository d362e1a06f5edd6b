package window

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/projector"
)

// quoteTokens bounds a quotation of what is pinned, and so is in the context anyway.
const quoteTokens = 300

// StateGoal states a goal, its criteria and the constraints, as far as they are given.
func StateGoal(goal string, criteria, constraints []string) string {
	var text strings.Builder
	if goal != "" {
		text.WriteString("The goal: " + goal + "\n")
	}
	section{title: "It is met when", items: criteria}.write(&text, unbounded)
	section{title: "Constraints", items: constraints}.write(&text, unbounded)
	return strings.TrimSpace(text.String())
}

// Reminder restates what the session is for.
func (c *Compactor) Reminder(s *fold.State) string {
	text := StateGoal(tokencount.Excerpt(s.Goal(), quoteTokens), s.Started().Criteria, slices.Concat(s.Started().Constraints, c.Scope))
	if s.SubGoal() != "" && s.SubGoal() != s.Goal() {
		text += "\nThe user's latest message: " + tokencount.Excerpt(s.SubGoal(), quoteTokens)
	}
	return tokencount.Excerpt(text, 3*quoteTokens)
}

// Progress says where the work stands, with what is confirmed apart from what is not.
func Progress(s *fold.State) string {
	return render(progressIn((*projector.State)(s).Checkpoint()), 3*quoteTokens)
}

var openings = map[eventlog.Method]string{
	eventlog.MethodSummarize: "Earlier messages were replaced by the summary above.",
	eventlog.MethodDrop:      "Earlier messages were taken out of your context.",
	eventlog.MethodReset:     "Your context was reset. Go on with the open tasks.",
	eventlog.MethodRollback:  "Your context was rolled back to this point. The world was not: what you did since stays done.",
	eventlog.MethodStrike:    "An operator removed a message here.",
}

// note stands in for the messages that are dropped. Above all it keeps a model from doing a write again.
func (p *plan) note(method eventlog.Method, dropped []eventlog.Span, c projector.Checkpoint) string {
	text := "[" + openings[method] + "]\n"
	if method == eventlog.MethodStrike && !p.isPlaceholder(dropped[0].From) {
		turn := p.entries[dropped[0].From]
		inTurn := func(w fold.Write) bool { return turn.Kind == fold.KindReply && w.Turn == turn.Turn }
		return strings.TrimSpace(text + render([]section{p.writes(inTurn)}, maxWritten))
	}
	if p.control != Control && method != eventlog.MethodStrike {
		text += p.why + "\n"
	}
	if len(p.layout.All(fold.KindGoal)) == 0 { // a transcript's compaction took it
		text += StateGoal(c.Goal, c.Criteria, c.Constraints) + "\n"
	}
	sections := append(progressIn(c), section{title: "Limits on your calls", items: p.Scope}, p.writes(func(w fold.Write) bool { return !p.shows(w.Turn, dropped) }))
	return strings.TrimSpace(text + render(sections, p.allowance(noteShare)))
}

// shows reports whether a turn's reply is in the context, and stays there when some spans are dropped.
func (p *plan) shows(turn int, dropped []eventlog.Span) bool {
	replies := p.layout.All(fold.KindReply)
	n, found := slices.BinarySearchFunc(replies, turn, func(i, turn int) int { return p.entries[i].Turn - turn })
	return found && !slices.ContainsFunc(dropped, func(span eventlog.Span) bool { return span.From <= replies[n] && replies[n] < span.To })
}

// writes lists the writes that have run. Each tool's latest comes at the end, which is the last part to be left out,
// since one refund matters more than the hundredth edit.
func (p *plan) writes(wanted func(fold.Write) bool) section {
	s := section{title: "Calls that have already run, and are not to be repeated by mistake", latest: true}
	var byAge [][]string
	for _, tool := range sorting.Keys(p.state.Writes()) {
		made := p.state.Writes()[tool]
		s.totals = append(s.totals, fmt.Sprintf("%s ×%d", tool, made.Count))
		age := 0
		for _, w := range slices.Backward(made.Latest) {
			if !wanted(w) {
				continue
			}
			if age == len(byAge) {
				byAge = append(byAge, nil)
			}
			byAge[age] = append(byAge[age], fmt.Sprintf("turn %d: %s %s (%s)", w.Turn, tool, w.Args, w.Outcome))
			age++
		}
		s.partial = s.partial || made.Count > len(made.Latest) && wanted(made.Latest[0])
	}
	slices.Reverse(byAge)
	s.items = slices.Concat(byAge...)
	return s
}

func progressIn(c projector.Checkpoint) []section {
	texts := func(facts []eventlog.Fact) (texts []string) {
		for _, fact := range facts {
			texts = append(texts, fact.Text)
		}
		return texts
	}
	var unsure []string
	for _, call := range c.Unsure {
		unsure = append(unsure, tokencount.Excerpt(call.Tool+" "+call.Args, quoteTokens/5))
	}
	return []section{
		{title: "Confirmed", items: texts(c.Facts), latest: true},
		{title: "Reported by you, and not confirmed", items: texts(c.Proposed), latest: true},
		{title: "Open tasks", items: c.Open},
		{title: "Lessons", items: c.Lessons, latest: true},
		{title: "Calls of which it is not known whether they took effect", items: unsure, latest: true},
	}
}

// section is a list under a title. If it is too long, it keeps its first items, or its latest.
type section struct {
	title  string
	items  []string
	latest bool
	// totals count the whole session's items. They are shown if any item is left out, which partial says of the list as
	// it is given.
	totals  []string
	partial bool
}

func (s section) tokens() int { return tokencount.Text(s.title + strings.Join(s.items, "\n- ")) }

// render writes sections within a number of tokens, which it divides so that a long list does not crowd out a short
// one.
func render(sections []section, tokens int) string {
	sections = slices.DeleteFunc(sections, func(s section) bool { return len(s.items) == 0 })
	bySize := sorting.Collect(slices.Values(sections), func(a, b section) int { return a.tokens() - b.tokens() })
	shares := map[string]int{}
	for i, s := range bySize {
		shares[s.title] = tokens / (len(bySize) - i)
		tokens -= min(s.tokens(), shares[s.title])
	}
	var text strings.Builder
	for _, s := range sections {
		s.write(&text, shares[s.title])
	}
	return text.String()
}

func (s section) write(text *strings.Builder, tokens int) {
	if len(s.items) == 0 {
		return
	}
	shown := s.items
	for len(shown) > 0 && (section{title: s.title, items: shown}).tokens() > tokens {
		if cut := (len(shown) + 7) / 8; s.latest {
			shown = shown[cut:]
		} else {
			shown = shown[:len(shown)-cut]
		}
	}
	text.WriteString(s.title + ":\n")
	for _, item := range shown {
		text.WriteString("- " + strings.ReplaceAll(item, "\n", "\n  ") + "\n")
	}
	switch {
	case len(shown) == len(s.items) && !s.partial:
	case len(s.totals) > 0:
		text.WriteString("- and earlier ones. In the whole session: " + strings.Join(s.totals, ", ") + "\n")
	default:
		fmt.Fprintf(text, "- and %d more, which do not fit here\n", len(s.items)-len(shown))
	}
}
