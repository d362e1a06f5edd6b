package fold

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// maxRunEnds is how many ends of runs a state keeps at least. The older ones can be found by folding again.
const maxRunEnds = 64

// runs is the part that remembers how the session's runs ended, so that whoever sent a message can find its answer.
type runs struct {
	Ended  *eventlog.Ended // the event that ended the last run, until another has begun
	Recent RunEnds
}

// RunEnd is a point at which the session ended a run, with no call open.
type RunEnd struct {
	Head   eventlog.Head
	Turns  int
	Spend  Spend
	Ended  eventlog.Ended
	Answer string // the text of the reply that ended the run, if one did
	Value  string // the arguments of the call that ended the run, if one did
	// The run answers the user messages with sequence numbers above After, up to Heard.
	After, Heard uint64
}

// RunEnds lists the ends of some runs, oldest first.
type RunEnds []RunEnd

// Answering finds the end of the run that answers the first user message at or after a sequence number.
// If it returns nil, tooOld tells a run that has been forgotten from one that is yet to end.
func (ends RunEnds) Answering(seq uint64) (end *RunEnd, tooOld bool) {
	i, _ := slices.BinarySearchFunc(ends, seq, func(r RunEnd, seq uint64) int { return cmp.Compare(r.Heard, seq) })
	switch {
	case i == len(ends):
		return nil, false
	case ends[i].After >= seq:
		return nil, true
	}
	return &ends[i], false
}

func (r *runs) end(b *eventlog.Ended, end RunEnd) {
	if len(r.Recent) > 0 {
		end.After = r.Recent[len(r.Recent)-1].Heard
	}
	r.Ended, r.Recent = b, appendBounded(r.Recent, end, maxRunEnds)
}

func (r *runs) reopen() { r.Ended = nil }

func (r *runs) fork() {
	for i := range r.Recent {
		r.Recent[i].Spend = Spend{}
	}
}

func (s *State) ended(b *eventlog.Ended) error {
	// An end that no reply led to must still answer the waiting messages, or the next run would be due at once.
	switch stop := &s.steering.Stop; {
	case stop.Request != nil:
		s.deliver(stop.Queued, stop.Message)
	case s.steering.StopRuling != nil, b.Reason.Final(), b.Reason == eventlog.StopTranscriptEnd, s.Guarded(),
		b.Reason == eventlog.StopContextTooLong && s.turn.Phase == PhaseIdle:
		s.deliverAll()
	}
	if s.turn.Phase == PhaseAsked {
		s.clock.countWork()
		s.abandonRequest()
	}
	s.runs.end(b, s.describeEnd(b))
	s.steering.endRun()
	s.driver.endRun()
	s.sizing.endRun()
	return s.turn.endRun()
}

func (s *State) describeEnd(b *eventlog.Ended) RunEnd {
	end := RunEnd{Head: s.session.Head, Turns: s.usage.Counts.Turns, Spend: s.usage.Spend, Ended: *b, Heard: s.inbox.Heard.Seq}
	if s.turn.Reply != nil && (b.Reason.ByModel() || b.Reason == eventlog.StopTranscriptEnd) {
		end.Answer = s.turn.Reply.Content.Text()
		if s.turn.EndingCall != nil {
			end.Value = s.turn.EndingCall.Args
		}
	}
	return end
}

// RunEnds lists the ends of the session's latest runs.
func (s *State) RunEnds() RunEnds { return s.runs.Recent }

// RunEndAfter folds a session as far as the end of the run that answers the first user message at or after a sequence number.
func RunEndAfter(session string, events iter.Seq2[eventlog.Event, error], seq uint64) (*RunEnd, error) {
	s := New(session)
	for e, err := range events {
		if err == nil {
			err = s.Apply(e)
		}
		if end, _ := s.runs.Recent.Answering(seq); end != nil || err != nil {
			return end, err
		}
	}
	return nil, fmt.Errorf("session %s has not answered event %d", session, seq)
}
