package sessionview

import (
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// linesLive is how many lines of each text are shown while a session runs.
const linesLive = 3

// Live shows one session's events as they come.
type Live struct {
	pageWriter
	// skips, if set, reports whether an event is left out.
	skips func(*Live, eventlog.Body) bool
}

// LiveFrom is for a run that goes on from a state. It leaves out messages, replies and the ending, which the console
// shows in its own way.
func LiveFrom(s *fold.State) *Live {
	l := &Live{pageWriter: pageWriter{maxLines: linesLive, setup: s.Setup(), reply: s.Reply()}, skips: (*Live).shownByRun}
	if errand := s.Errand(); errand != nil {
		l.auxPurpose = errand.Purpose
	}
	for _, call := range s.Batch() {
		l.calls = append(l.calls, call.ID)
	}
	return l
}

// LiveInFull leaves nothing out and shortens nothing. setup is the session's setup before the first event that it will
// be given.
func LiveInFull(setup *eventlog.Setup) *Live { return &Live{pageWriter: pageWriter{setup: setup}} }

// LiveChild is for a child of a run, which is followed from its start.
func LiveChild() *Live { return &Live{pageWriter{maxLines: linesLive}, (*Live).isRoutine} }

func (l *Live) shownByRun(body eventlog.Body) bool {
	switch body.(type) {
	case *eventlog.ModelReplied, *eventlog.UserSpoke, *eventlog.Ended, *eventlog.Paused:
		return true
	}
	return l.isRoutine(body)
}

// isRoutine reports whether a person who watches a run can do without an event. They are asked about a held call
// anyway, and a program's steps mostly succeed.
func (l *Live) isRoutine(body eventlog.Body) bool {
	program := l.setup != nil && l.setup.Program
	switch b := body.(type) {
	case *eventlog.ContextAdded, *eventlog.CallCleared, *eventlog.CallHeld:
		return true
	case *eventlog.Ruled:
		return b.Verdict == eventlog.VerdictAsk
	case *eventlog.ToolReturned:
		return program && b.Outcome == eventlog.OutcomeOK
	case *eventlog.CheckAsked, *eventlog.SentBack:
		return program
	}
	return false
}

// InAuxCall reports whether the latest model call is an auxiliary one, such as for a summary, and not for a reply.
func (l *Live) InAuxCall() bool { return l.auxPurpose != "" }

// Event returns the lines for the next event, which may be none.
func (l *Live) Event(e eventlog.Event) *screen.Page {
	l.Page = new(screen.Page)
	l.event(e)
	if l.skips != nil && l.skips(l, e.Body) {
		return new(screen.Page)
	}
	return l.Page
}

// Tail shows the events of any number of sessions, with a heading wherever the session changes.
type Tail struct {
	last     string
	sessions map[string]*Live // the sessions that have not ended
}

// Event returns the lines for the next event, which may be none.
func (t *Tail) Event(session string, e eventlog.Event) *screen.Page {
	if t.sessions == nil {
		t.sessions = map[string]*Live{}
	}
	if t.sessions[session] == nil {
		t.sessions[session] = &Live{pageWriter: pageWriter{maxLines: linesLive}}
	}
	lines := t.sessions[session].Event(e)
	if _, ended := e.Body.(*eventlog.Ended); ended {
		delete(t.sessions, session)
	}
	if lines.Empty() || session == t.last {
		return lines
	}
	t.last = session
	page := new(screen.Page)
	page.Line(screen.Name(session), screen.Quiet("  "+view.TimeText(e.At)))
	page.Add(lines)
	return page
}
