package fold

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// maxRests is how many points of rest a state keeps at least. [RestAfter] finds the older ones.
const maxRests = 64

// Rest is a point at which the session ended its work, with no call open.
type Rest struct {
	Head   eventlog.Head
	Turns  int
	Spend  Spend
	Ended  eventlog.Ended
	Answer string // the text of the reply that ended it, if one did
	Value  string // the arguments of the call that ended it, if one did
	// It answers the user messages with sequence numbers above After, up to Heard.
	After, Heard uint64
}

// Rests is some points of rest, oldest first.
type Rests []Rest

// Rests is the session's latest points of rest.
func (s *State) Rests() Rests { return s.f.Rests }

// Answering finds the rest that answers the first user message at or after a sequence number.
// If it returns nil, tooOld tells a rest that has been forgotten from one that is yet to come.
func (rs Rests) Answering(seq uint64) (rest *Rest, tooOld bool) {
	i, _ := slices.BinarySearchFunc(rs, seq, func(r Rest, seq uint64) int { return cmp.Compare(r.Heard, seq) })
	switch {
	case i == len(rs):
		return nil, false
	case rs[i].After >= seq:
		return nil, true
	}
	return &rs[i], false
}

// RestAfter folds a session as far as the rest that answers the first user message at or after a sequence number.
func RestAfter(session string, events iter.Seq2[eventlog.Event, error], seq uint64) (*Rest, error) {
	s := New(session)
	for e, err := range events {
		if err == nil {
			err = s.Apply(e)
		}
		if rest, _ := s.Rests().Answering(seq); rest != nil || err != nil {
			return rest, err
		}
	}
	return nil, fmt.Errorf("session %s has not answered event %d", session, seq)
}

func (s *State) rest(ended *eventlog.Ended) {
	f := &s.f
	r := Rest{Head: f.Head, Turns: f.Counts.Turns, Spend: f.Spend, Ended: *ended, Heard: f.Heard.Seq}
	if len(f.Rests) > 0 {
		r.After = f.Rests[len(f.Rests)-1].Heard
	}
	if f.Reply != nil && (ended.Reason.ByModel() || ended.Reason == eventlog.StopTranscriptEnd) {
		r.Answer = f.Reply.Content.Text()
		if f.Ending != nil {
			r.Value = f.Ending.Args
		}
	}
	f.Rests = appendBounded(f.Rests, r, maxRests)
}
