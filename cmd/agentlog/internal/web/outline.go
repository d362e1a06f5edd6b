package web

import (
	"context"
	"errors"
	"sync"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/lru"
	"github.com/agentlog/agentlog/internal/timeline"
)

// maxOutlines is how many sessions are kept folded, so that showing a long one again costs only its new events.
const maxOutlines = 16

// outline is a session's state, with an index of its turns.
type outline struct {
	state    *fold.State
	timeline timeline.Timeline
	turns    []turnInfo
	// damage is set if the outline stops before the session's head.
	damage  error
	lastSeq uint64 // the last event that could be folded
	setup   *eventlog.Setup
	// snapshots are taken just after compactions, when a state is at its smallest.
	snapshots []snapshot
}

type snapshot struct {
	seq   uint64
	state []byte
}

// These limit the snapshots of an outline. With fewer snapshots, the state at a turn is folded from further back.
const (
	eventsBetweenSnapshots = 2048
	maxSnapshots           = 32
)

// turnInfo indexes one turn, together with the events that led up to it.
type turnInfo struct {
	first uint64
	setup *eventlog.Setup // the setup before the first event
	// asked is the last event that asked the model for this turn's reply, or zero.
	asked uint64
	// tokens is the size of that request: the provider's count if it has reported one, and else our estimate.
	tokens, window       int
	reported, bySubagent bool
	compactions          []eventlog.Method
	// leftOut says what the model was not given of that request.
	leftOut []string
}

type cachedOutline struct {
	sync.Mutex
	outline
}

type outlineCache struct {
	log   eventlog.Log
	cache *lru.Cache[string, *cachedOutline]
}

func newOutlines(log eventlog.Log) *outlineCache {
	kept := lru.New[string, *cachedOutline](maxOutlines)
	return &outlineCache{log, kept}
}

// with calls use with a session's current outline, under its lock. A damaged session's outline ends at the damage.
func (all *outlineCache) with(ctx context.Context, session string, use func(*outline) error) error {
	if err := checkSessionID(session); err != nil {
		return err
	}
	kept, ok := all.cache.Get(session)
	if !ok {
		kept = new(cachedOutline)
	}
	kept.Lock()
	defer kept.Unlock()
	o := &kept.outline
	if o.state == nil || o.damage != nil || !o.state.MatchesLog(ctx, all.log) {
		*o = outline{state: fold.New(session)}
	}
	switch err := o.catchUp(ctx, all.log); {
	case errors.Is(err, eventlog.ErrDamaged) && o.lastSeq > 0:
		o.damage = err
	case err != nil:
		return err
	}
	all.cache.Add(session, kept)
	return use(o)
}

func (o *outline) catchUp(ctx context.Context, log eventlog.Log) error {
	for e, err := range prefetchEvents(ctx, log, o.state.Session(), o.lastSeq) {
		if err == nil {
			err = o.state.Apply(e)
		}
		if err != nil {
			return err
		}
		if o.timeline.Add(e).Turn > len(o.turns) {
			o.turns = append(o.turns, turnInfo{first: e.Seq, setup: o.setup})
		}
		o.lastSeq = e.Seq
		o.index(e, &o.turns[len(o.turns)-1])
	}
	if err := o.state.ReadCopyMark(ctx, log); err != nil {
		return err
	}
	return o.state.ReadRoot(ctx, log)
}

// index notes what an event tells about its turn.
func (o *outline) index(e eventlog.Event, turn *turnInfo) {
	s := o.state
	switch b := e.Body.(type) {
	case *eventlog.Started, *eventlog.AgentChanged, *eventlog.Amended:
		o.setup = new(*s.Setup())
	case *eventlog.Compacted:
		turn.compactions = append(turn.compactions, b.Method)
		if e.Seq-o.snapshotBefore(e.Seq).seq >= eventsBetweenSnapshots && len(o.snapshots) < maxSnapshots {
			if state, err := s.Snapshot(); err == nil {
				o.snapshots = append(o.snapshots, snapshot{e.Seq, state})
			}
		}
	case *eventlog.ModelAsked:
		if s.AuxCall() == nil {
			turn.asked, turn.window, turn.bySubagent, turn.leftOut = e.Seq, sessionview.WindowOf(s), s.InSubagentTurn(), nil
			if turn.tokens, turn.reported = b.Estimate, false; b.Estimate == 0 {
				turn.tokens = s.Estimate()
			}
		}
	case *eventlog.ModelReplied:
		if s.AuxCall() == nil && s.Reply() == b {
			turn.leftOut = sessionview.LeftOut(b.FilesLeftOut, b.ThinkingOff)
		}
		if s.AuxCall() == nil && s.Phase() == fold.PhaseReplied && b.Usage != nil && b.LastPass().Input > 0 {
			turn.tokens, turn.reported = int(b.LastPass().Input), true
		}
	}
}

// snapshotBefore returns the latest snapshot before an event, or the zero snapshot.
func (o *outline) snapshotBefore(seq uint64) (latest snapshot) {
	for _, s := range o.snapshots {
		if s.seq < seq {
			latest = s
		}
	}
	return latest
}

// last returns the last event of a turn.
func (o *outline) last(turn int) uint64 {
	if turn < len(o.turns) {
		return o.turns[turn].first - 1
	}
	return o.lastSeq
}

// shown returns the number of turns in the timeline. Once a session has ended, the events after its last turn are shown
// as part of that turn.
func (o *outline) shown() int {
	if n := len(o.turns); n > 1 && o.turns[n-1].asked == 0 && o.state.Ended() != nil {
		return n - 1
	}
	return len(o.turns)
}
