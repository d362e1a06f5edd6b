package sessionview

import (
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/timeline"
)

// linesLive is how many lines of each text are shown while a session runs.
const linesLive = 3

// Live words the steps of one session's timeline as they come.
type Live struct {
	pageWriter
	// skips, if set, reports whether an event is left out.
	skips func(*Live, eventlog.Body) bool
}

// LiveFrom is for a run that goes on from a state. It leaves out messages, replies and the ending, which the console
// shows in its own way.
func LiveFrom(s *fold.State) *Live {
	return &Live{pageWriter{maxLines: linesLive, setup: s.Setup()}, (*Live).shownByRun}
}

// LiveInFull is for the web page. It leaves nothing out and shortens nothing. It numbers no calls, since the page shows
// each line at its call. setup is the session's setup before the first step that it will be given.
func LiveInFull(setup *eventlog.Setup) *Live {
	return &Live{pageWriter: pageWriter{setup: setup, unnumbered: true}}
}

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
	case *eventlog.CallSuspended:
		return b.Question
	case *eventlog.Ruled:
		return b.Verdict == eventlog.VerdictAsk
	case *eventlog.ToolReturned:
		return program && b.Outcome == eventlog.OutcomeOK
	case *eventlog.CheckAsked, *eventlog.SentBack:
		return program
	}
	return false
}

// Lines returns the lines for the next step, which may be none.
func (l *Live) Lines(step *timeline.Step) *screen.Page {
	l.Page = new(screen.Page)
	l.event(step)
	if l.skips != nil && l.skips(l, step.Body) {
		return new(screen.Page)
	}
	return l.Page
}

// Tail shows the events of any number of sessions, with a heading wherever the session changes.
type Tail struct {
	last     string
	sessions map[string]*tailed // the sessions that have not ended
}

// tailed is what a [Tail] keeps of one session.
type tailed struct {
	timeline timeline.Timeline
	live     Live
}

// Event returns the lines for the next event, which may be none.
func (t *Tail) Event(session string, e eventlog.Event) *screen.Page {
	if t.sessions == nil {
		t.sessions = map[string]*tailed{}
	}
	s := t.sessions[session]
	if s == nil {
		s = &tailed{live: Live{pageWriter: pageWriter{maxLines: linesLive}}}
		t.sessions[session] = s
	}
	step := s.timeline.Add(e)
	lines := s.live.Lines(&step)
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
