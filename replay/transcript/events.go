package transcript

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

func sessionsOf(conversations []*conversation) ([]Session, error) {
	var sessions []Session
	seen, byID := map[string]int{}, map[string]*conversation{}
	for _, c := range conversations {
		c.start.Prompt, c.prompt = c.wholePrompt(), nil
		id := c.id
		if !isUsableID(id) {
			if c.skim != nil {
				return nil, ErrCannotSkim
			}
			id = c.fingerprint()
		}
		if c.formers == nil {
			c.formers = []*Former{{id: id, fromContent: id != c.id}}
			if id != c.id && slices.ContainsFunc(c.steps, func(s step) bool { return s.unsplit != nil }) {
				c.formers[0] = c.former()
			}
		}
		seen[id]++
		if seen[id] > 1 {
			id = fmt.Sprintf("%s-%d", id, seen[id])
		}
		events, err := c.events(id)
		if err != nil {
			return nil, err
		}
		c.id, byID[id] = id, c
		sessions = append(sessions, Session{ID: id, Events: events, Skimmed: c.skim != nil})
	}
	for _, c := range conversations {
		c.adopt(byID)
	}
	nameFormers(sessions, conversations)
	return sessions, nil
}

// isUsableID leaves room for a suffix.
func isUsableID(id string) bool { return id != "" && eventlog.CheckSessionID(id+"~0123456789") == nil }

// adopt names the parents of subagents that are in one file with them, once all have their ids.
func (c *conversation) adopt(byID map[string]*conversation) {
	if c.parent != nil {
		c.start.Parent = c.parent.id
	}
	for _, named := range c.children {
		if child := byID[named.id]; child != nil && child != c && child != c.parent {
			child.start.Parent = cmp.Or(child.start.Parent, c.id)
		}
	}
}

// fingerprint goes by what was said and done, so that neither a file's name nor its layout changes it.
func (c *conversation) fingerprint() string { return c.fingerprintOf(c.steps) }

func (c *conversation) fingerprintOf(steps []step) string {
	sum := sha256.New()
	write := func(fields ...string) {
		for _, field := range fields {
			sum.Write(fmt.Appendf(nil, "%d:%s", len(field), field))
		}
	}
	write(c.wholePrompt(), c.start.Model, c.start.Labels["task"], c.start.Labels["trial"], c.start.Labels[projector.LabelOutcome])
	for _, s := range steps {
		if spoke, ok := s.body.(*eventlog.UserSpoke); ok {
			write("user", spoke.Content.Text())
		} else if s.turn != nil {
			write("reply", s.turn.reply.Content.Text())
			for i, made := range s.turn.reply.Content.Calls() {
				write(made.ProviderID, made.Tool, made.Args, cmp.Or(s.turn.calls[i].result, &noResult).Content.Text())
			}
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}

const noResultMessage = "The transcript has no result for this call."

// isNoResult knows the outcome of a call that had none, when an export brings it back.
func isNoResult(outcome eventlog.Outcome, content eventlog.Content) bool {
	return outcome == eventlog.OutcomeUnknown && content.Text() == noResultMessage
}

var noResult = eventlog.ToolResult{Outcome: eventlog.OutcomeUnknown}

// emitter writes a conversation in the order that the runtime would have, so one fold serves both.
type emitter struct {
	session string
	events  []eventlog.Event
	now     eventlog.Time // of the last event
	latest  eventlog.Time
	turns   int
	folder  *eventlog.Folder
}

func (c *conversation) events(session string) ([]eventlog.Event, error) {
	e := emitter{session: session, folder: c.start.Folder}
	e.events = make([]eventlog.Event, 0, c.eventCount())
	e.emit(0, &c.start)
	for _, s := range c.steps {
		if isAttachment(s.body) { // It has the time of its message, so the events after it are the same with or without it.
			s.at = e.now
		}
		if s.turn == nil {
			e.emit(s.at, s.body)
			continue
		}
		if n := len(s.turn.calls); n > fold.MaxCalls {
			return nil, fmt.Errorf("turn %d makes %d calls; the limit is %d", e.turns+1, n, fold.MaxCalls)
		}
		e.turn(s.turn)
		c.start.Model = cmp.Or(c.start.Model, s.turn.reply.Model)
	}
	for _, note := range c.subagentNotes(session) {
		e.emit(e.now, note)
	}
	e.emit(e.now, &eventlog.Ended{Reason: eventlog.StopTranscriptEnd})
	c.label("model", scalar(c.start.Model))
	if c.exported { // It may have lost some of the session, so it must not supersede that.
		c.start.Origin.Reader = 0
	}
	if c.start.Origin.Reads == nil {
		c.start.Origin.Reads = c.client.reads
	}
	return e.events, nil
}

// eventCount is no less than the number of events that the conversation makes.
func (c *conversation) eventCount() int {
	n := 2 + len(c.steps) + len(c.children)
	for _, s := range c.steps {
		if s.turn != nil {
			n += 4 + 3*len(s.turn.calls)
		}
	}
	return n
}

// emit keeps time from going backwards, as transcripts' does. An unknown time stays unknown.
func (e *emitter) emit(at eventlog.Time, body eventlog.Body) {
	e.now = at
	if at != 0 {
		e.latest = max(e.latest, at)
		e.now = e.latest
	}
	e.events = append(e.events, eventlog.Event{Head: eventlog.Head{Seq: uint64(len(e.events) + 1)}, At: e.now, Observed: true, Body: body})
}

func (e *emitter) turn(t *turn) {
	e.turns++
	t.reply.Request, t.reply.Identity = e.turns, t.identity
	ids := make([]string, len(t.calls))
	for i := range ids {
		ids[i] = eventlog.CallID(e.session, e.turns, i+1)
	}
	began := &eventlog.TurnBegan{Turn: e.turns, Aside: t.aside}
	if t.folder != nil && t.folder != e.folder {
		began.Folder, e.folder = t.folder, t.folder
	}
	e.emit(e.now, began)
	e.emit(e.now, &eventlog.ModelAsked{Request: e.turns})
	e.emit(t.at, &t.reply)
	e.emit(e.now, &eventlog.ReplyCommitted{Calls: ids})
	for _, id := range ids { // no policy of ours stood in the way
		e.emit(e.now, &eventlog.Ruled{Call: id, Verdict: eventlog.VerdictAllow})
	}
	for i, c := range t.calls {
		switch r := c.result; {
		case r == nil || isNoResult(r.Outcome, r.Content):
			e.emit(e.now, &eventlog.CallClosed{Call: ids[i], Outcome: eventlog.OutcomeUnknown, Message: noResultMessage})
		case !r.Outcome.Ran():
			e.emit(c.at, &eventlog.CallClosed{Call: ids[i], Outcome: r.Outcome, Message: r.Content.Text()})
		default:
			e.emit(e.now, &eventlog.CallStarted{Call: ids[i]})
			e.emit(c.at, &eventlog.ToolReturned{Call: ids[i], Outcome: r.Outcome, Content: r.Content})
		}
	}
	e.emit(e.now, &eventlog.TurnEnded{})
}
