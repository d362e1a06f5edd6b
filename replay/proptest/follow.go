package proptest

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/decide"
)

// This file keeps the stage up with the stored events, and tells the story of a case as it happens. Its methods need the
// stage's lock to be held. The story has what no log can show: crashes, what they lost, and the order within a tool.

func (s *stage) follow(session string, body eventlog.Body) {
	switch b := body.(type) {
	case *eventlog.Started:
		s.agent = cmp.Or(s.agent, b.Agent)
	case *eventlog.UserSpoke:
		if session == sessionID {
			s.story = append(s.story, "user: "+oneLine(b.Content.Text()))
		}
	case *eventlog.ModelReplied:
		if script := s.scripts[session]; script != nil && len(script.replies) > 0 && script.offered == script.replies[0] {
			script.replies = script.replies[1:]
		}
	case *eventlog.ReplyRejected:
		s.story = append(s.story, fmt.Sprintf("a reply is rejected by %s: %s", b.Control, oneLine(b.Message)))
	case *eventlog.Paused:
		s.story = append(s.story, fmt.Sprintf("%s is paused by %s", session, b.Control))
	case *eventlog.Ended:
		if b.Control != "" && b.Control != "runtime.reply" { // an answer is the usual end
			s.stop = strings.TrimSuffix(fmt.Sprintf("ended by %s: %s", b.Control, oneLine(b.Message)), ": ")
			s.story = append(s.story, session+" is "+s.stop)
		}
	case *eventlog.Throttled:
		if b.Until != 0 {
			s.skipTo(b.Until.Time())
		}
	default:
		s.followCall(session, body)
	}
}

func (s *stage) followCall(session string, body eventlog.Body) {
	// A program's calls are no part of the plan, so what becomes of them is not kept.
	callAt := func(id string) *madeCall { return cmp.Or(s.byPlace[place{session, id}], &madeCall{planned: new(call)}) }
	switch b := body.(type) {
	case *eventlog.CallStarted:
		c := callAt(b.Call)
		s.turns.start(place{session, b.Call}, b.Child)
		if c.Starts++; c.Starts > 1 && b.Child == "" {
			s.tell(c, "starts again")
		} else if c.Starts == 1 && b.Child != "" {
			s.scripts[b.Child] = &script{replies: c.planned.child}
			s.tell(c, "starts %s", b.Child)
		}
		c.lastStart = b.Child == "" && c.Starts >= decide.MaxStarts
	case *eventlog.ApprovalGiven:
		c := callAt(b.Call)
		if c.Approved = b.Granted; b.Granted {
			s.tell(c, "is approved")
		}
	case *eventlog.CallHeld:
		if c := callAt(b.Call); b.Control == "runtime.in_doubt" && !c.Approved {
			c.mayRepeat = true
		}
	case *eventlog.DoubtResolved:
		s.resolutions++
	case *eventlog.CallDoubted:
		s.tell(callAt(b.Call), "is in doubt")
	case *eventlog.CallSuspended:
		c := callAt(b.Call)
		s.turns.finish(place{session, b.Call})
		c.suspended, c.lastStart = true, false
		s.tell(c, "waits: %s", oneLine(b.Note))
	case *eventlog.CallCompleted:
		s.tell(callAt(b.Call), "is completed: %s", oneLine(b.Content.Text()))
	case *eventlog.ChildReported:
		s.turns.finish(place{session, b.Call})
	case *eventlog.ToolReturned:
		if s.turns.finish(place{session, b.Call}); !b.InDoubt {
			s.close(callAt(b.Call), b.Outcome, b.Content.Text())
		}
	case *eventlog.CallClosed:
		s.turns.finish(place{session, b.Call})
		s.close(callAt(b.Call), b.Outcome, b.Message)
	}
}

func (s *stage) close(c *madeCall, outcome eventlog.Outcome, told string) {
	c.Outcome, c.told, c.lastStart = outcome, told, false
	s.tell(c, "%s", strings.TrimSuffix(string(outcome)+": "+oneLine(told), ": "))
}

// tellCall tells of a call that the model has made, at a position in its reply.
func (s *stage) tellCall(c *madeCall, position int) {
	who := "model:"
	if c.Session != sessionID {
		who = c.Session + ":"
	}
	if position > 0 {
		who = fmt.Sprintf("%*s", len(who), "and")
	}
	s.story = append(s.story, fmt.Sprintf("%s #%d %s %s", who, c.number, c.Tool, oneLine(c.Args)))
}

func (s *stage) tell(c *madeCall, format string, args ...any) {
	if c.number > 0 {
		s.story = append(s.story, fmt.Sprintf("  #%d %s", c.number, fmt.Sprintf(format, args...)))
	}
}

// oneLine shortens a text, and quotes it if a terminal would act on any of it.
func oneLine(text string) string {
	if short := fmt.Sprintf("%.400s", text); short != text {
		text = short + "…"
	}
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
