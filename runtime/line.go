package runtime

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// line is a child's ancestors, the eldest first. The child's driver reads them from the log before each commit and after it,
// as it does the kill switch. So nothing starts in a child after its ancestor's cancel was acknowledged, whoever recorded that.
type line []ancestor

type ancestor struct {
	session string
	call    string // that the next one down works for
	state   *fold.State
}

// through is the line of a session's child. It shares no state with l, since another goroutine will read it.
func (l line) through(session, call string) (below line) {
	for _, a := range l {
		below = append(below, ancestor{session: a.session, call: a.call})
	}
	return append(below, ancestor{session: session, call: call})
}

func (l line) parent() string {
	if len(l) == 0 {
		return ""
	}
	return l[len(l)-1].session
}

func (l line) read(ctx context.Context, log eventlog.Log) (err error) {
	for i := range l {
		a := &l[i]
		if a.state == nil {
			a.state, err = fold.Load(ctx, log, a.session)
		} else {
			err = a.state.CatchUp(ctx, log)
		}
		if err != nil {
			return fmt.Errorf("read its ancestor %s: %w", a.session, err)
		}
	}
	return nil
}

// unchanged reads on, and is an [eventlog.ErrConflict] if an ancestor has been paused, amended or sent a message since the last read.
func (l line) unchanged(ctx context.Context, log eventlog.Log) error {
	terms := func() (changes uint64, paused bool) {
		for _, a := range l {
			changes += a.state.AmendedAt() + a.state.SpokenAt()
		}
		return changes, l.pause() != nil
	}
	changesBefore, pausedBefore := terms()
	if err := l.read(ctx, log); err != nil {
		return err
	}
	if changes, paused := terms(); changes != changesBefore || paused != pausedBefore {
		return eventlog.ErrConflict
	}
	return nil
}

// latest keeps a child's clock from falling behind a time that has woken an ancestor on its behalf.
func (l line) latest() (latest eventlog.Time) {
	for _, a := range l {
		if a.state != nil {
			latest = max(latest, a.state.Latest())
		}
	}
	return latest
}

// stop is the request that the child must follow, since nobody waits for its work any longer, or nil.
func (l line) stop() *eventlog.StopRequested {
	for _, a := range l {
		stop := &eventlog.StopRequested{Reason: eventlog.StopCancelled, Author: a.author("Its work for that session is over.")}
		if asked := a.state.Stopping(); asked != nil {
			stop.Reason = asked.Reason
			return stop
		}
		if a.state.StopReason() == eventlog.StopKilled {
			stop.Reason = eventlog.StopKilled
		}
		if call := a.state.Call(a.call); call == nil || call.Stage == fold.StageClosed {
			return stop
		}
	}
	return nil
}

func (l line) pause() *eventlog.PauseRequested {
	for _, a := range l {
		if asked := a.state.Pausing(); asked != nil {
			return &eventlog.PauseRequested{Author: a.author(asked.Why)}
		}
	}
	return nil
}

func (a ancestor) author(why string) eventlog.Author {
	return eventlog.Author{By: "session " + a.session, Why: why}
}

func (l line) bounds() (bounds []eventlog.Bound) {
	for _, a := range l {
		bounds = a.state.BoundsFor(a.state.Call(a.call), bounds)
	}
	return bounds
}

// news is the inputs by which a child follows its ancestors. hasWork says that it is about to be given some.
func (d *driver) news(hasWork bool) (inputs []eventlog.Input, err error) {
	s := d.state
	if len(d.line) == 0 || !hasWork && (s.Head().Seq == 0 || s.StopReason() != "") {
		return nil, nil
	}
	if stop := d.line.stop(); stop != nil {
		return []eventlog.Input{stop}, nil
	}
	_, recorded, err := d.rt.masker.Seal("", eventlog.Head{}, eventlog.Event{Body: &eventlog.Bounded{Bounds: d.line.bounds()}})
	if err != nil {
		return nil, err
	}
	bounded := recorded.Body.(*eventlog.Bounded)
	was, now := s.Bounds(), bounded.Bounds
	if !reflect.DeepEqual(was, now) {
		inputs = append(inputs, bounded)
	}
	resumed := !slices.EqualFunc(was, now, func(a, b eventlog.Bound) bool { return a.Resumes == b.Resumes })
	switch pause := d.line.pause(); {
	case pause != nil && s.Pausing() == nil:
		inputs = append(inputs, pause)
	case pause == nil && resumed && (s.Pausing() != nil || s.Paused() != nil):
		inputs = append(inputs, &eventlog.Resumed{Author: d.line[0].author("")})
	}
	return inputs, nil
}
