package fold

import (
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Context returns the messages of the next turn's request, and an entry for each.
func (s *State) Context() ([]eventlog.Message, []Entry) {
	messages, entries := slices.Clip(s.history.Messages), slices.Clip(s.history.Entries)
	if s.turn.Phase == PhaseIdle {
		for _, it := range s.inbox.Queue {
			messages, entries = append(messages, it.Message), append(entries, it.Entry)
		}
	}
	return messages, entries
}

// Layout is [State.Context] with an index, so that a question about a long context need not go through all of it.
type Layout struct {
	Messages []eventlog.Message
	Entries  []Entry

	before    []int // the tokens of the entries before each position, and of all
	positions map[EntryKind][]int
	// source points to the first entry of the history that the layout was made from. A history that has been rewritten,
	// or has outgrown its array, has another address.
	source *Entry
	// settled counts the leading entries that cannot change while source stays the same.
	settled int
}

// Layout returns the context's layout, which is valid until the next event is applied. It takes time only for the
// messages that are new since the last call.
func (s *State) Layout() *Layout {
	h := &s.history
	var first *Entry
	if len(h.Entries) > 0 {
		first = &h.Entries[0]
	}
	if s.layout == nil || s.layout.source != first {
		s.layout = &Layout{before: []int{0}, positions: map[EntryKind][]int{}, source: first}
	}
	l := s.layout
	l.truncate(l.settled)
	for i := l.settled; i < len(h.Entries); i++ {
		l.add(h.Messages[i], h.Entries[i])
		if h.Entries[i].Kind == KindReply { // The latest reply may still gain tokens.
			l.settled = i
		}
	}
	if s.turn.Phase == PhaseIdle {
		for _, it := range s.inbox.Queue {
			l.add(it.Message, it.Entry)
		}
	}
	return l
}

func (l *Layout) add(message eventlog.Message, entry Entry) {
	at := len(l.Entries)
	l.positions[entry.Kind] = append(l.positions[entry.Kind], at)
	l.Messages, l.Entries = append(l.Messages, message), append(l.Entries, entry)
	l.before = append(l.before, l.before[at]+entry.Tokens)
}

func (l *Layout) truncate(n int) {
	for _, entry := range l.Entries[n:] {
		l.positions[entry.Kind] = l.positions[entry.Kind][:len(l.positions[entry.Kind])-1]
	}
	l.Messages, l.Entries, l.before = l.Messages[:n], l.Entries[:n], l.before[:n+1]
}

// Tokens is the size of the messages in some spans, as far as the context has them.
func (l *Layout) Tokens(spans ...eventlog.Span) (n int) {
	for _, span := range spans {
		if from, to := max(span.From, 0), min(span.To, len(l.Entries)); from < to {
			n += l.before[to] - l.before[from]
		}
	}
	return n
}

// All are the positions of the messages of one kind, in order.
func (l *Layout) All(kind EntryKind) []int { return slices.Clip(l.positions[kind]) }

// Within is [Layout.All] for the messages in a span.
func (l *Layout) Within(span eventlog.Span, kind EntryKind) []int {
	all := l.positions[kind]
	from, _ := slices.BinarySearch(all, span.From)
	to, _ := slices.BinarySearch(all, span.To)
	return slices.Clip(all[from:max(from, to)])
}

// StaleMessages counts the leading messages of the history that were made under another prompt or other tools, or after
// messages that have since changed.
func (s *State) StaleMessages() int { return s.history.Stale }

// Strikes are the requests to take something out of the context that are yet to be carried out.
func (s *State) Strikes() []eventlog.Struck { return s.history.Strikes }

// InContext reports whether the context, or what waits to enter it, has a message or a result from an event.
func (s *State) InContext(event uint64) (kind EntryKind, found bool) {
	if event == 0 {
		return "", false
	}
	for i := range s.history.Entries {
		if entry := &s.history.Entries[i]; entry.isFrom(event) {
			return entry.Kind, true
		}
	}
	for i := range s.inbox.Queue {
		if it := &s.inbox.Queue[i]; it.isFrom(event) {
			return it.Kind, true
		}
	}
	for c := range s.batch.all {
		if c.Source == event || !c.Finished() && c.Completion != nil && c.Completion.Source == event {
			return KindResults, true
		}
	}
	return "", false
}

// struck takes a person's request to remove a message or a result from the context. The goal cannot be removed.
func (s *State) struck(b *eventlog.Struck) {
	if kind, found := s.InContext(b.Event); found && kind != KindGoal {
		s.history.addStrike(b)
		s.inbox.strike(b.Event)
	}
}

func (s *State) clipped(b *eventlog.Clipped) error {
	items, err := s.beginEdit()
	if err != nil {
		return err
	}
	intact := len(items)
	for _, clip := range b.Clips {
		at := slices.IndexFunc(items, func(it item) bool { return it.partFrom(clip.Source) >= 0 })
		if at < 0 {
			return fmt.Errorf("the context has nothing from event %d", clip.Source)
		}
		part := items[at].partFrom(clip.Source)
		if !s.history.summaryOnly {
			items[at].clip(part, clip.Content)
		}
		if s.history.isStruck(clip.Source) {
			items[at].Parts[part].Source = 0 // No request shares Parts: clip has copied them, or there are no requests.
		}
		intact = min(intact, at)
	}
	if len(s.history.Strikes) == 0 {
		s.sizing.countClip()
	}
	s.finishEdit(items, intact)
	return nil
}

func (s *State) compacted(b *eventlog.Compacted) error {
	if s.turn.AuxCall != nil {
		if err := s.turn.endAuxCall(); err != nil {
			return err
		}
	}
	followUp := s.turn.FollowUp
	items, err := s.beginEdit()
	dropped := b.Dropped
	if b.Method == "" { // The compaction was observed in another program, and replaces the whole context.
		dropped = []eventlog.Span{{To: len(items)}}
		s.turn.setFollowUp(followUp)
	}
	if err = errors.Join(err, checkSpans(dropped, items)); err != nil {
		return err
	}
	var added []item
	if len(b.Summary) > 0 {
		added = append(added, s.newItem(KindSummary, eventlog.RoleUser, b.Summary))
	}
	if b.Note != "" {
		added = append(added, s.newItem(KindNote, eventlog.RoleUser, eventlog.Text(b.Note)))
	}
	before := s.history.Tokens
	s.finishEdit(replaceSpans(items, dropped, added))
	s.sizing.Calibration.shrink(before, s.history.Tokens)

	if b.Method != eventlog.MethodStrike {
		s.steering.dropCorrection()
		s.sizing.countCompaction()
	}
	if b.Handoff != nil {
		s.progress.takeHandoff(b.Handoff)
	}
	if b.ForgetsCalls {
		s.past.forgetRan()
	}
	return nil
}

// historyEdited takes the history that another program has sent in place of the one that was observed so far.
func (s *State) historyEdited(b *eventlog.HistoryEdited) error {
	old, err := s.beginEdit()
	if err != nil {
		return err
	}
	var items []item
	intact, end := 0, 0
	for _, piece := range b.Pieces {
		switch keep := piece.Keep; {
		case keep != nil && end <= keep.From && keep.From < keep.To && keep.To <= len(old):
			if keep.From == 0 && len(items) == 0 {
				intact = keep.To
			}
			items, end = append(items, old[keep.From:keep.To]...), keep.To
		case keep == nil && piece.Message != nil && isWellFormed(piece.Message):
			items = append(items, s.insertedItem(piece))
		default:
			return errors.New("a piece of the new history is neither a message nor the next part of the old one")
		}
	}
	for i := range items {
		if items[i].Kind == KindResults && (i == 0 || items[i-1].Kind != KindReply) {
			return fmt.Errorf("message %d of the new history has results, and follows no reply", i)
		}
	}
	before := s.history.Tokens
	s.finishEdit(items, intact)
	s.sizing.Calibration.shrink(before, s.history.Tokens)
	return nil
}

// isWellFormed reports whether a message has results if, and only if, its role says so.
func isWellFormed(m *eventlog.Message) bool {
	return !slices.ContainsFunc(m.Content, func(b eventlog.Block) bool { return (b.Result != nil) != (m.Role == eventlog.RoleTool) })
}

// insertedItem makes the item for a message that an edit has brought. Its parts have no source, since the edit may hold
// many messages, and so they are never clipped.
func (s *State) insertedItem(piece eventlog.HistoryPiece) item {
	m, kind := piece.Message, KindRuntime
	switch {
	case m.Role == eventlog.RoleAssistant:
		kind = KindReply
	case m.Role == eventlog.RoleTool:
		kind = KindResults
	case piece.Typed:
		kind = KindUser
	}
	it := s.newItem(kind, m.Role, m.Content)
	for i := range it.Parts {
		it.Parts[i].Source = 0
	}
	for _, b := range m.Content {
		if b.Result != nil {
			it.Parts = append(it.Parts, partOf(0, b.Result.Content))
		}
	}
	return it
}

// replaceSpans drops some spans of items, and puts added where the last span was, or at the end if there is none.
// It also returns how many items at the start are as they were.
func replaceSpans(items []item, spans []eventlog.Span, added []item) (kept []item, intact int) {
	if len(spans) == 0 {
		return append(items, added...), len(items)
	}
	end := 0
	for _, span := range spans {
		kept, end = append(kept, items[end:span.From]...), span.To
	}
	return append(append(kept, added...), items[end:]...), spans[0].From
}

// checkSpans refuses spans that are out of order, or that separate a call from its result.
func checkSpans(spans []eventlog.Span, items []item) error {
	separates := func(at int) bool { return at < len(items) && items[at].Kind == KindResults }
	end := 0
	for _, span := range spans {
		if span.From < end || span.To < span.From || span.To > len(items) || separates(span.From) || separates(span.To) {
			return fmt.Errorf("the context cannot be cut from message %d to %d", span.From, span.To)
		}
		end = span.To
	}
	return nil
}

// beginEdit returns the context's items for a change, which may come at any time before the model is asked.
func (s *State) beginEdit() ([]item, error) {
	if s.InInterim() {
		return nil, errors.New("an interim reply is under way")
	}
	switch s.turn.Phase {
	case PhaseIdle:
		s.turn.setFollowUp(s.ReplyDue()) // The model still has to answer the messages that are about to leave the inbox.
		s.deliverAll()
	case PhaseBegun:
		s.turn.Checks.forget(eventlog.PointBeforeModel)
	default:
		return nil, fmt.Errorf("the turn is %s", s.turn.Phase)
	}
	return s.history.items(), nil
}

// finishEdit makes items the history. The first intact of them are as they were.
func (s *State) finishEdit(items []item, intact int) {
	s.history.rewrite(&s.session.Setup, items, intact)
	s.history.dropStrikes(func(strike eventlog.Struck) bool {
		_, found := s.InContext(strike.Event)
		return !found
	})
}
