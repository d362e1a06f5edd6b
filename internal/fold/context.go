package fold

import (
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Pressure is what it has taken to make the coming turn's request fit.
type Pressure struct {
	// Overflows counts the provider's refusals of it as too long. The latest said Error, of Refused tokens.
	Overflows int
	Refused   int
	Error     string
	// Unnamed says that the refusal named no limit, and Guessed that it may not have been for the length at all.
	// CutShort says that it was no refusal, but a reply whose usage showed that a part of the request was left out.
	Unnamed, Guessed, CutShort bool
	// Cuts counts the clips and compactions since then, and Compacted says that there was one of the latter.
	Cuts      int
	Compacted bool
	// Setbacks counts the summaries and handoffs that failed, and Setback is the latest.
	Setbacks int
	Setback  *eventlog.ErrandFailed
}

// Pressure is what it has taken to make the coming turn's request fit.
func (s *State) Pressure() Pressure { return s.f.Pressure }

// Context is the messages of the next turn's request, and an entry for each.
func (s *State) Context() ([]eventlog.Message, []Entry) {
	messages, entries := slices.Clip(s.f.History.Messages), slices.Clip(s.f.History.Entries)
	if s.f.Phase == PhaseIdle {
		for _, it := range s.f.Inbox {
			messages, entries = append(messages, it.Message), append(entries, it.Entry)
		}
	}
	return messages, entries
}

// Strikes are the requests to take something out of the context that are yet to be carried out.
func (s *State) Strikes() []eventlog.Struck { return s.f.Strikes }

// Holds reports whether the context, or what waits to enter it, has a message or a result from an event.
func (s *State) Holds(event uint64) (kind EntryKind, holds bool) {
	if event == 0 {
		return "", false
	}
	for _, it := range append(s.f.History.items(), s.f.Inbox...) {
		if it.Seq == event || it.part(event) >= 0 {
			return it.Kind, true
		}
	}
	for _, c := range s.f.Batch {
		if c.Source == event {
			return KindResults, true
		}
	}
	return "", false
}

func (s *State) applyToContext(body eventlog.Body) error {
	switch b := body.(type) {
	case *eventlog.Struck:
		s.struck(b)
	case *eventlog.Compacted:
		return s.compacted(b)
	case *eventlog.Clipped:
		return s.clipped(b)
	case *eventlog.ErrandBegan:
		return s.errandBegan(b)
	case *eventlog.ErrandFailed:
		return s.errandFailed(b)
	case *eventlog.Reviewed:
		s.f.Review = Review{Turn: s.f.Counts.Turns, Verdict: b}
		return s.endErrand()
	default:
		return s.applyToTurn(b)
	}
	return nil
}

func (s *State) struck(b *eventlog.Struck) {
	if kind, holds := s.Holds(b.Event); !holds || kind == KindGoal {
		return
	}
	s.f.Strikes = append(s.f.Strikes, *b)
	if s.f.Message.Seq == b.Event { // or rules and reminders would go on reading it
		s.f.Message.Text, s.f.SubGoal = "", ""
	}
	if s.f.Heard.Seq == b.Event {
		s.f.Heard.Text = ""
	}
	s.f.Unheard = without(s.f.Unheard, func(m userMessage) bool { return m.Seq == b.Event })
}

// moveStrikes follows a result that a hook has replaced.
func (s *State) moveStrikes(from, to uint64) {
	for i := range s.f.Strikes {
		if s.f.Strikes[i].Event == from {
			s.f.Strikes[i].Event = to
		}
	}
}

// edit readies the history for a change, which may come at any time before the model is asked.
func (s *State) edit() ([]item, error) {
	switch s.f.Phase {
	case PhaseIdle:
		s.f.FollowUp = s.Due()
		s.emptyInbox()
	case PhaseBegun:
		s.f.Checks = checksWithout(s.f.Checks, func(c Check) bool { return c.Point == eventlog.PointBeforeModel })
	default:
		return nil, fmt.Errorf("the turn is %s", s.f.Phase)
	}
	return s.f.History.items(), nil
}

func (s *State) rewrite(items []item, intact int) {
	s.f.History = s.f.History.rewritten(&s.f.Setup, items, intact)
	s.f.Strikes = slices.DeleteFunc(s.f.Strikes, func(strike eventlog.Struck) bool {
		_, holds := s.Holds(strike.Event)
		return !holds
	})
	if len(s.f.Strikes) == 0 {
		s.f.Strikes = nil
	}
}

func (s *State) compacted(b *eventlog.Compacted) error {
	if s.f.Errand != nil {
		if err := s.endErrand(); err != nil {
			return err
		}
	}
	followUp := s.f.FollowUp
	items, err := s.edit()
	dropped := b.Dropped
	if b.Method == "" {
		dropped, s.f.FollowUp = []eventlog.Span{{To: len(items)}}, followUp
	}
	if err = errors.Join(err, checkSpans(dropped, items)); err != nil {
		return err
	}
	var kept []item
	end, intact := 0, len(items)
	for _, span := range dropped {
		kept, end, intact = append(kept, items[end:span.From]...), span.To, min(intact, span.From)
	}
	if len(dropped) == 0 {
		kept, end = items, len(items)
	}
	if len(b.Summary) > 0 {
		kept = append(kept, s.newItem(KindSummary, eventlog.RoleUser, b.Summary))
	}
	if b.Note != "" {
		kept = append(kept, s.newItem(KindNote, eventlog.RoleUser, eventlog.Text(b.Note)))
	}
	before := s.f.History.Tokens
	s.rewrite(append(kept, items[end:]...), intact)
	s.f.Gauge.cut(before, s.f.History.Tokens)
	s.afterCompaction(b)
	return nil
}

func (s *State) afterCompaction(b *eventlog.Compacted) {
	if b.Method != eventlog.MethodStrike {
		s.f.Correction, s.f.Pressure.Compacted = nil, true
		s.f.Pressure.Cuts++
	}
	if b.Handoff != nil {
		s.f.Progress.Open, s.f.Progress.Lessons = b.Handoff.Open, slices.Clip(b.Handoff.Lessons)
	}
	if b.ForgetsCalls && !s.keepsCalls {
		s.f.Forgot, s.f.Ran, s.ranIndex = s.f.Forgot || len(s.f.Ran) > 0, nil, nil
	}
}

// checkSpans refuses spans that are out of order, or that part a call from its result.
func checkSpans(spans []eventlog.Span, items []item) error {
	parts := func(at int) bool { return at < len(items) && items[at].Kind == KindResults }
	end := 0
	for _, span := range spans {
		if span.From < end || span.To < span.From || span.To > len(items) || parts(span.From) || parts(span.To) {
			return fmt.Errorf("the context cannot be cut from message %d to %d", span.From, span.To)
		}
		end = span.To
	}
	return nil
}

func (s *State) clipped(b *eventlog.Clipped) error {
	items, err := s.edit()
	if err != nil {
		return err
	}
	intact := len(items)
	for _, clip := range b.Clips {
		at := slices.IndexFunc(items, func(it item) bool { return it.part(clip.Source) >= 0 })
		if at < 0 {
			return fmt.Errorf("the context has nothing from event %d", clip.Source)
		}
		struck := slices.ContainsFunc(s.f.Strikes, func(strike eventlog.Struck) bool { return strike.Event == clip.Source })
		part := items[at].part(clip.Source)
		if !s.f.History.summaryOnly {
			items[at].clip(part, clip)
		}
		if struck { // No request shares these parts: they are copies by now, or only for a summary.
			items[at].Parts[part].Source = 0
		}
		intact = min(intact, at)
	}
	if len(s.f.Strikes) == 0 {
		s.f.Pressure.Cuts++
	}
	s.rewrite(items, intact)
	return nil
}

func (it *item) part(source uint64) int {
	return slices.IndexFunc(it.Parts, func(p Part) bool { return p.Source == source && source != 0 })
}

// clip copies what it changes, since earlier requests share it.
func (it *item) clip(i int, clip eventlog.Clip) {
	it.Parts, it.Message.Content = slices.Clone(it.Parts), slices.Clone(it.Message.Content)
	part, content := &it.Parts[i], &it.Message.Content
	if it.Kind == KindResults {
		result := *it.Message.Content[i].Result
		it.Message.Content[i].Result, content = &result, &result.Content
	}
	*content = slices.Concat(clip.Content, (*content)[part.Blocks:])
	tokens := ContentTokens(clip.Content)
	it.Tokens += tokens - part.Tokens
	part.Blocks, part.Tokens, part.Clipped = len(clip.Content), tokens, true
}
