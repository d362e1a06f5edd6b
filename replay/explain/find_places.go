package explain

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/timeline"
)

// notePlace records a place if an event has the text, whether or not the text will enter the context.
func (f *finder) notePlace(step *timeline.Step, turn int) {
	kind, call, content := contentOf(f.State, step.Body)
	p := Place{Event: step.Seq, Turn: turn, Kind: kind, Excerpt: f.needle.inContent(content)}
	if p.Excerpt == "" {
		return
	}
	if c := f.State.Call(call); c != nil {
		p.Tool = c.Tool
	}
	if f.State.InSubagentTurn() && (kind == KindResult || kind == KindReply) {
		p.Kind = KindSubagent
	}
	at := slot{event: step.Seq}
	if kind == KindReminder {
		at = slot{call: call, kind: kind}
	}
	f.add(at, p)
}

// contentOf returns the text that an applied event holds. The kind is provisional: the context's own entry overrides
// it.
func contentOf(s *fold.State, body eventlog.Body) (kind Kind, call string, content eventlog.Content) {
	switch b := body.(type) {
	case *eventlog.UserSpoke:
		return KindUser, "", b.Content
	case *eventlog.ContextAdded:
		return KindRuntime, "", b.Content
	case *eventlog.ModelReplied:
		if s.AuxCall() != nil {
			return KindAnswer, "", b.Content
		}
		return KindReply, "", b.Content
	case *eventlog.ReplyExtended:
		return KindRecord, "", b.More.Content
	case *eventlog.ToolReturned:
		return KindResult, b.Call, b.Content
	case *eventlog.CallCompleted:
		if b.Late {
			return KindRecord, b.Call, b.Content
		}
		return KindResult, b.Call, b.Content
	case *eventlog.CallClosed:
		return KindResult, b.Call, eventlog.Text(b.Message)
	case *eventlog.Checked:
		if b.Replaces {
			return KindResult, b.Call, b.Content
		} else if b.Point == eventlog.PointRecall {
			return KindRuntime, "", b.Content
		}
		return KindRecord, b.Call, eventlog.Text(b.Message)
	case *eventlog.Ruled:
		return kindOfRuling(s, b), b.Call, eventlog.Text(b.Message)
	case *eventlog.ApprovalGiven:
		if b.Message != "" {
			return KindReminder, b.Call, eventlog.Text(b.Message)
		}
		return KindRecord, b.Call, eventlog.Text(b.Why)
	case *eventlog.Noted:
		return KindRecord, "", b.Content
	case *eventlog.ModelFailed:
		return KindRecord, "", eventlog.Text(b.Error)
	case *eventlog.Compacted, *eventlog.Clipped, *eventlog.HistoryEdited:
		return "", "", nil // What these put into the context is found by scanning it.
	}
	if told := fold.TextOf(body); told != "" {
		return KindRuntime, "", eventlog.Text(told)
	}
	return KindRecord, "", eventlog.Text(aboutSession(body).Message)
}

func kindOfRuling(s *fold.State, b *eventlog.Ruled) Kind {
	switch call := s.Call(b.Call); {
	case call == nil:
	case call.Source == s.Head().Seq:
		return KindResult
	case b.Verdict == eventlog.VerdictRemind:
		return KindReminder
	}
	return KindRecord
}

// scan looks at the messages that are new in the context. Between turns the fold copies the context to hand it out, so
// scan is called only for a request, for a rewrite (which costs as much), and at the end.
func (f *finder) scan() {
	messages, entries := f.State.Context()
	for ; f.scanned < len(entries); f.scanned++ {
		entry, content := &entries[f.scanned], messages[f.scanned].Content
		if entry.Kind == fold.KindResults {
			f.scanResults(entry, content)
			continue
		}
		at := slot{event: entry.Seq}
		if entry.Kind == fold.KindSummary || entry.Kind == fold.KindNote {
			at.kind = Kind(entry.Kind)
		}
		f.see(at, Kind(entry.Kind), entry.Turn, content)
	}
}

func (f *finder) scanResults(entry *fold.Entry, content eventlog.Content) {
	for i, part := range entry.Parts {
		result := content[i].Result
		at := slot{event: part.Source}
		if part.Source == 0 { // This is the mark that a strike left.
			at.call = result.Call
		}
		f.see(at, KindResult, entry.Turn, result.Content[:part.Blocks])
		f.see(slot{call: result.Call, kind: KindReminder}, KindReminder, entry.Turn, result.Content[part.Blocks:])
	}
}

// see records that a piece of the context has the text. If no earlier event was seen to have it, as with a summary, a
// note or the mark of a clip, the place is attributed to the latest event.
func (f *finder) see(at slot, kind Kind, turn int, content eventlog.Content) {
	excerpt := f.needle.inContent(content)
	if excerpt == "" {
		return
	}
	event := at.event
	if event == 0 || kind == KindResult {
		event = f.State.Head().Seq
	}
	p := f.add(at, Place{Event: event, Turn: turn, Excerpt: excerpt})
	p.Kind = kind
	f.enter(at, p)
}

// rescan finds what a rewrite has taken out.
func (f *finder) rescan(exit Exit) {
	before := f.live
	f.live, f.scanned = map[slot]*Place{}, 0
	f.scan()
	if f.live[slot{event: exit.Event, kind: KindSummary}] != nil {
		exit.CarriedBy = append(exit.CarriedBy, KindSummary)
		if answer := f.places[slot{event: f.reply}]; answer != nil && answer.Kind == KindAnswer {
			f.forget(slot{event: f.reply}) // The answer is that summary, and is listed once.
		}
	}
	if f.live[slot{event: exit.Event, kind: KindNote}] != nil {
		exit.CarriedBy = append(exit.CarriedBy, KindNote)
	}
	for at, p := range before {
		switch {
		case at.kind == KindPrompt || at.kind == KindTools:
			f.live[at] = p
		case f.live[at] == nil:
			f.leave(p, exit)
		}
	}
}

// cut takes a transcript's note that the context was cut. Every message becomes uncertain. So does the note's own text,
// which may be a summary that the model was given.
func (f *finder) cut(exit Exit) {
	f.scan()
	if at := (slot{event: exit.Event}); f.places[at] != nil {
		f.enter(at, f.places[at])
	}
	for at, p := range f.live {
		if p.State != Present || at.kind == KindPrompt || at.kind == KindTools {
			continue
		}
		if p.State, p.Exit = Uncertain, &exit; p.FirstShown > 0 {
			p.LastShown = f.lastAsked
		}
	}
}
