package web

import (
	"context"
	"errors"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// maxOutlines is how many sessions stay folded, so that a page of a long one costs only what is new.
const maxOutlines = 16

// outline is a session's state, and where each of its turns is.
type outline struct {
	state *fold.State
	turns []turnMark
	// damage ends the outline short of the session's head.
	damage error
	whole  uint64 // the last event that could be folded
	setup  *eventlog.Setup
	// snapshots are taken just after compactions, when a state is at its smallest.
	snapshots []snapshot
}

type snapshot struct {
	seq   uint64
	state []byte
}

// Past these, the state at a turn is folded from further back.
const (
	eventsBetweenSnapshots = 2048
	maxSnapshots           = 32
)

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
	// leftOut says what the model was not given of that request.
	leftOut []string
}

type keptOutline struct {
	sync.Mutex
	outline
}

type outlines struct {
	log  eventlog.Log
	kept *lru.Cache[string, *keptOutline]
}

func newOutlines(log eventlog.Log) *outlines {
	kept, _ := lru.New[string, *keptOutline](maxOutlines)
	return &outlines{log, kept}
}

// with lends use a session's current outline, or as much of it as is whole.
func (all *outlines) with(ctx context.Context, session string, use func(*outline) error) error {
	if strings.HasPrefix(session, eventlog.SystemPrefix) {
		return missing("There is no such session.")
	}
	kept, ok := all.kept.Get(session)
	if !ok {
		kept = new(keptOutline)
	}
	kept.Lock()
	defer kept.Unlock()
	o := &kept.outline
	if o.state == nil || o.damage != nil || !o.state.StandsIn(ctx, all.log) {
		*o = outline{state: fold.New(session)}
	}
	switch err := o.catchUp(ctx, all.log); {
	case errors.Is(err, eventlog.ErrDamaged) && o.whole > 0:
		o.damage = err
	case err != nil:
		return err
	}
	all.kept.Add(session, kept)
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
	if err := o.state.ReadMark(ctx, log); err != nil {
		return err
	}
	return o.state.ReadRoot(ctx, log)
}

func (o *outline) note(e eventlog.Event, turn *turnMark) {
	s := o.state
	switch b := e.Body.(type) {
	case *eventlog.Started, *eventlog.AgentChanged, *eventlog.Amended:
		o.setup = new(*s.Setup())
	case *eventlog.Compacted:
		turn.cuts = append(turn.cuts, b.Method)
		if e.Seq-o.snapshotBefore(e.Seq).seq >= eventsBetweenSnapshots && len(o.snapshots) < maxSnapshots {
			if state, err := s.Snapshot(); err == nil {
				o.snapshots = append(o.snapshots, snapshot{e.Seq, state})
			}
		}
	case *eventlog.ModelAsked:
		if s.Errand() == nil {
			turn.asked, turn.window, turn.aside, turn.leftOut = e.Seq, sessionview.WindowOf(s), s.Aside(), nil
			if turn.tokens, turn.reported = b.Estimate, false; b.Estimate == 0 {
				turn.tokens = s.Estimate()
			}
		}
	case *eventlog.ModelReplied:
		if s.Errand() == nil && s.Reply() == b {
			turn.leftOut = sessionview.LeftOut(b.FilesLeftOut, b.ThinkingOff)
		}
		if s.Errand() == nil && s.Phase() == fold.PhaseReplied && b.Usage != nil && b.LastPass().Input > 0 {
			turn.tokens, turn.reported = int(b.LastPass().Input), true
		}
	}
}

// snapshotBefore is the zero snapshot if there is none.
func (o *outline) snapshotBefore(seq uint64) (latest snapshot) {
	for _, s := range o.snapshots {
		if s.seq < seq {
			latest = s
		}
	}
	return latest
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
