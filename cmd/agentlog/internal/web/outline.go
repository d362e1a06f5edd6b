package web

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// maxOutlines is how many sessions stay folded, so that a page of a long one costs only what is new.
const maxOutlines = 16

// outline is a session's state, and where each of its turns is.
type outline struct {
	mu    sync.Mutex
	state *projector.State
	turns []turnMark
	// damage ends the outline short of the session's head.
	damage error
	whole  uint64 // the last event that could be folded
	setup  *eventlog.Setup
	window int
}

// turnMark is a turn, with all that led up to it.
type turnMark struct {
	first uint64
	setup *eventlog.Setup // before that event
	// asked is the event that last asked the model for the reply, or zero.
	asked uint64
	// tokens is the size of that request: the provider's count if it has reported one, and else our estimate.
	tokens, window  int
	reported, aside bool
	cuts            []eventlog.Method
}

type outlines struct {
	log  eventlog.Log
	kept *lru.Cache[string, *outline]
}

func newOutlines(log eventlog.Log) *outlines {
	kept, _ := lru.New[string, *outline](maxOutlines)
	return &outlines{log, kept}
}

// with lends use a session's current outline, or as much of it as is whole.
func (os *outlines) with(ctx context.Context, session string, use func(*outline) error) error {
	o, ok := os.kept.Get(session)
	if !ok {
		o = new(outline)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.state == nil || o.damage != nil || !o.state.StandsIn(ctx, os.log) {
		o.state, o.turns, o.damage, o.whole, o.setup, o.window = projector.New(session), nil, nil, 0, nil, 0
	}
	err := o.catchUp(ctx, os.log)
	switch {
	case strings.HasPrefix(session, eventlog.SystemPrefix):
		return missing("There is no such session.")
	case errors.Is(err, eventlog.ErrDamaged) && o.whole > 0:
		o.damage = err
	case err != nil:
		return err
	}
	os.kept.Add(session, o)
	return use(o)
}

func (o *outline) catchUp(ctx context.Context, log eventlog.Log) error {
	for e, err := range eventsAhead(ctx, log, o.state.Session(), o.whole) {
		turn := o.state.Turn()
		if err == nil {
			err = o.state.Apply(e)
		}
		if err != nil {
			return err
		}
		if _, ends := e.Body.(*eventlog.Ended); turn > len(o.turns) && !ends { // an ending belongs to the turn before it
			o.turns = append(o.turns, turnMark{first: e.Seq, setup: o.setup})
		}
		o.whole = e.Seq
		o.note(e, &o.turns[len(o.turns)-1])
	}
	return nil
}

func (o *outline) note(e eventlog.Event, turn *turnMark) {
	s := o.state
	switch b := e.Body.(type) {
	case *eventlog.Started, *eventlog.AgentChanged, *eventlog.Amended:
		o.setup, o.window = new(*s.Setup()), windowOf(s.Policy())
	case *eventlog.Compacted:
		turn.cuts = append(turn.cuts, b.Method)
	case *eventlog.ModelAsked:
		if s.Errand() == nil {
			turn.asked, turn.window, turn.aside = e.Seq, o.window, s.Aside()
			if turn.tokens, turn.reported = b.Estimate, false; b.Estimate == 0 {
				turn.tokens = s.Estimate()
			}
		}
	case *eventlog.ModelReplied:
		if s.Errand() == nil && s.Phase() == projector.PhaseReplied && b.Usage != nil && b.Usage.Input > 0 {
			turn.tokens, turn.reported = int(b.Usage.Input), true
		}
	}
}

// windowOf is zero for a policy that sets none.
func windowOf(policy string) int {
	var p struct {
		Context struct {
			Window int `json:"window"`
		} `json:"context"`
	}
	_ = json.Unmarshal([]byte(policy), &p) // an imported session has no policy
	return p.Context.Window
}

// last is the last event of a turn.
func (o *outline) last(turn int) uint64 {
	if turn < len(o.turns) {
		return o.turns[turn].first - 1
	}
	return o.whole
}

// shown is the number of turns that the timeline has. What follows the last of a session at rest is shown with that.
func (o *outline) shown() int {
	if n := len(o.turns); n > 1 && o.turns[n-1].asked == 0 && o.state.Ended() != nil {
		return n - 1
	}
	return len(o.turns)
}
