package explain

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/projector"
)

// Find traces a text through a session, up to the request that a turn's reply answered. With turn 0, it traces to the
// end. Matching is case-sensitive, and also finds the text where JSON, a URL or base64 has encoded it.
func Find(session string, events iter.Seq2[eventlog.Event, error], text string, turn int) (*Trace, error) {
	if text == "" {
		return nil, eventlog.Invalid(errors.New("the text to find is empty"))
	}
	f := finder{Reader: timeline.NewReader(session), needle: needleOf(text), places: map[slot]*Place{}, live: map[slot]*Place{}}
	f.trace = Trace{Session: session, Text: text, Turn: turn}
	for e, err := range events {
		if _, commits := e.Body.(*eventlog.ReplyCommitted); commits && err == nil && f.State.Turn() == turn {
			f.forget(slot{event: f.reply})
			break
		}
		if err == nil {
			err = f.read(e)
		}
		if err != nil {
			return nil, err
		}
	}
	if turn < 0 || turn > f.State.Turn() || turn == f.State.Turn() && turn > f.lastAsked && !f.State.InSubagentTurn() {
		return nil, eventlog.Invalid(fmt.Errorf("session %s has no turn %d: it has %d", session, turn, f.State.Counts().Turns))
	}
	return f.finish(), nil
}

// slot identifies a piece of the context for as long as it is there, however it is clipped or moved. kind is set only
// where one event or one call has several pieces.
type slot struct {
	event uint64
	call  string
	kind  Kind
}

// finder notes each event that has the text, and watches the fold's context to learn what becomes of it.
type finder struct {
	*timeline.Reader
	needle needle
	trace  Trace

	order  []*Place
	places map[slot]*Place
	live   map[slot]*Place // the places in the context, as far as that has been scanned
	unsent []*Place        // the live places that no request has had yet
	// scanned counts the leading messages of the context that have been looked at.
	scanned   int
	lastAsked int
	reply     uint64 // the event of the latest reply that came in time
}

func (f *finder) read(e eventlog.Event) error {
	s := f.State
	turn := s.Turn()
	decision, _ := decisionOf(s, e)
	exit := Exit{Event: e.Seq, Turn: turn, Action: decision.Action, Control: decision.Control, Reason: decision.Message}
	if _, edits := e.Body.(*eventlog.HistoryEdited); edits {
		exit.Action, exit.Control = "edit", "the recorded program"
	}
	var result uint64 // the event that holds the result of the call that e is about
	if call := s.Call(decision.Call); call != nil {
		result = call.Source
	}
	rewrites := rewrites(e.Body) && s.SeqOfKey(e.Key) == 0
	if rewrites {
		f.scan()
	}
	step, err := f.Add(e)
	if err != nil || step.Repeat {
		return err
	}
	f.notePlace(&step, turn)
	if rewrites {
		f.rescan(exit)
	}
	switch b := e.Body.(type) {
	case *eventlog.Started, *eventlog.AgentChanged:
		exit.Action = b.Kind()
		f.setUp(KindPrompt, f.needle.in(s.Setup().Prompt), exit)
		f.setUp(KindTools, f.needle.inTools(s.Setup().Tools), exit)
	case *eventlog.ModelAsked:
		f.asked(e.Seq)
	case *eventlog.ModelReplied:
		if !step.Late {
			f.reply = e.Seq
		}
	case *eventlog.Noted:
		if b.Cut {
			f.cut(Exit{Event: e.Seq, Turn: turn, Action: "cut", Reason: b.About})
		}
	case *eventlog.ReplyRejected:
		f.keptOut(f.reply, exit)
	case *eventlog.Checked:
		if step.Call != nil && step.Call.Source == e.Seq {
			if f.places[slot{event: e.Seq}] != nil {
				exit.CarriedBy = []Kind{KindResult}
			}
			f.keptOut(result, exit)
		}
	}
	return nil
}

func rewrites(body eventlog.Body) bool {
	switch body.(type) {
	case *eventlog.Compacted, *eventlog.Clipped, *eventlog.HistoryEdited:
		return true
	}
	return false
}

// add records a place and returns it. If the slot already has a place, add returns that one.
func (f *finder) add(at slot, p Place) *Place {
	if f.places[at] == nil {
		f.places[at], f.order = &p, append(f.order, &p)
	}
	return f.places[at]
}

// forget leaves a place out of the trace.
func (f *finder) forget(at slot) {
	if p := f.places[at]; p != nil {
		p.Excerpt = ""
	}
}

func (f *finder) keptOut(event uint64, exit Exit) {
	if p := f.places[slot{event: event}]; p != nil {
		p.Exit = &exit
	}
}

func (f *finder) enter(at slot, p *Place) {
	if f.live[at] = p; p.State == "" {
		p.State, f.unsent = Present, append(f.unsent, p)
	}
}

func (f *finder) leave(p *Place, exit Exit) {
	switch p.Exit = &exit; {
	case p.State == Uncertain:
		p.State = Removed
	case p.FirstShown > 0:
		p.State, p.LastShown = Removed, f.lastAsked
	default:
		p.State = Unshown
	}
}

// setUp tracks the text in the prompt or in the tools. Successive versions that all have the text share one place.
func (f *finder) setUp(kind Kind, excerpt string, exit Exit) {
	at := slot{kind: kind}
	switch p := f.live[at]; {
	case p == nil && excerpt != "":
		f.enter(at, f.add(slot{event: exit.Event, kind: kind}, Place{Event: exit.Event, Turn: exit.Turn, Kind: kind, Excerpt: excerpt}))
	case p != nil && excerpt == "":
		f.leave(p, exit)
		delete(f.live, at)
	}
}

func (f *finder) asked(event uint64) {
	s := f.State
	if aux := s.AuxCall(); aux != nil {
		if r := (*projector.State)(s).Request(); f.needle.in(r.Prompt, r.Messages[0].Content.Text()) != "" {
			f.trace.AuxCalls = append(f.trace.AuxCalls, AuxCall{event, s.Turn(), aux.Purpose})
		}
		return
	}
	if f.State.InSubagentTurn() {
		return
	}
	f.scan()
	for _, p := range f.unsent {
		if p.State == Present {
			p.FirstShown = s.Turn()
		}
	}
	f.unsent, f.lastAsked = nil, s.Turn()
}

func (f *finder) finish() *Trace {
	if f.trace.Turn == 0 {
		f.scan()
	}
	t := &f.trace
	var present, uncertain bool
	t.Imported = f.State.FromTranscript()
	for _, p := range f.order {
		if p.Excerpt == "" {
			continue
		}
		if p.State == "" && p.Exit == nil && t.Turn == 0 && f.waits(p) {
			p.State = Present
		}
		if p.State == Present && p.FirstShown > 0 {
			p.LastShown = f.lastAsked
		}
		if p.State == Present && t.Turn == 0 && f.struck(p) {
			p.State = Struck
		}
		p.State = cmp.Or(p.State, Unshown)
		t.Places, t.Shown = append(t.Places, *p), t.Shown || p.FirstShown > 0
		present, uncertain = present || p.State == Present, uncertain || p.State == Uncertain
	}
	if present || !uncertain {
		t.InContext = &present
	}
	sorting.Stable(t.Places, func(a, b Place) int { return cmp.Compare(a.Event, b.Event) })
	return t
}

// waits reports whether a place will enter the context when the turn under way is over.
func (f *finder) waits(p *Place) bool {
	if p.Turn < f.State.Turn() || p.Kind == KindRecord || p.Kind == KindSubagent {
		return false
	}
	_, holds := f.State.InContext(p.Event)
	return holds || p.Kind == KindReminder
}

func (f *finder) struck(p *Place) bool {
	return slices.ContainsFunc(f.State.Strikes(), func(strike eventlog.Struck) bool { return strike.Event == p.Event })
}
