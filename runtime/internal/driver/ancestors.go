package driver

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/internal/commit"
)

// ancestors are the sessions above a child, the root first. The child's driver reads them from the log before and after
// each commit, as it does the kill switch. So nothing starts in a child once an ancestor's cancel has been
// acknowledged, whoever recorded it.
type ancestors []ancestor

type ancestor struct {
	session string
	call    string // the call that the next session down works for
	state   *fold.State
}

// forChild returns the ancestors of a session's child. They share no state with these, since another goroutine will
// read them.
func (all ancestors) forChild(session, call string) (below ancestors) {
	for _, a := range all {
		below = append(below, ancestor{session: a.session, call: a.call})
	}
	return append(below, ancestor{session: session, call: call})
}

func (all ancestors) parent() string {
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1].session
}

// read brings the ancestors' states up to date.
func (all ancestors) read(ctx context.Context, log eventlog.Log) (err error) {
	for i := range all {
		a := &all[i]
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

// unchanged reads the ancestors again. It returns an [eventlog.ErrConflict] if one has been paused, amended or sent a
// message since the last read, since the child's decisions may then be out of date.
func (all ancestors) unchanged(ctx context.Context, log eventlog.Log) error {
	terms := func() (changes uint64, paused bool) {
		for _, a := range all {
			changes += a.state.AmendedAt() + a.state.LastUserMessageSeq()
		}
		return changes, all.pause() != nil
	}
	changesBefore, pausedBefore := terms()
	if err := all.read(ctx, log); err != nil {
		return err
	}
	if changes, paused := terms(); changes != changesBefore || paused != pausedBefore {
		return eventlog.ErrConflict
	}
	return nil
}

// latest is the latest time that any ancestor has recorded. A child's clock must not fall behind it, since a timer may
// have woken the ancestor on the child's behalf.
func (all ancestors) latest() (latest eventlog.Time) {
	for _, a := range all {
		if a.state != nil {
			latest = max(latest, a.state.LatestTime())
		}
	}
	return latest
}

// stop returns the request that ends the child if nobody waits for its work any longer, and otherwise nil.
func (all ancestors) stop() *eventlog.StopRequested {
	for _, a := range all {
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

// pause returns the request that pauses the child if an ancestor is pausing, and otherwise nil.
func (all ancestors) pause() *eventlog.PauseRequested {
	for _, a := range all {
		if asked := a.state.Pausing(); asked != nil {
			return &eventlog.PauseRequested{Author: a.author(asked.Why)}
		}
	}
	return nil
}

func (a ancestor) author(why string) eventlog.Author {
	return eventlog.Author{By: "session " + a.session, Why: why}
}

// bounds are the ancestors' policies and usage, as the child records them.
func (all ancestors) bounds() (bounds []eventlog.Bound) {
	for _, a := range all {
		bounds = a.state.BoundsFor(a.state.Call(a.call), bounds)
	}
	return bounds
}

// inheritedInputs returns the inputs by which a child follows its ancestors: their stop, their pause or resumption, their
// policies, and the user's answers. hasWork says that the child is about to be given work.
func (d *driver) inheritedInputs(hasWork bool) (inputs []eventlog.Input, err error) {
	s := d.state
	if len(d.ancestors) == 0 || !hasWork && (s.Head().Seq == 0 || s.StopReason() != "") {
		return nil, nil
	}
	if stop := d.ancestors.stop(); stop != nil {
		return []eventlog.Input{stop}, nil
	}
	bounded, err := commit.AsStored(d.masker, &eventlog.Bounded{Bounds: d.ancestors.bounds()})
	if err != nil {
		return nil, err
	}
	was, now := s.Bounds(), bounded.Bounds
	if !reflect.DeepEqual(was, now) {
		inputs = append(inputs, bounded)
	}
	resumed := !slices.EqualFunc(was, now, func(a, b eventlog.Bound) bool { return a.Resumes == b.Resumes })
	switch pause := d.ancestors.pause(); {
	case pause != nil && s.Pausing() == nil:
		inputs = append(inputs, pause)
	case pause == nil && resumed && (s.Pausing() != nil || s.Paused() != nil):
		inputs = append(inputs, &eventlog.Resumed{Author: d.ancestors[0].author("")})
	}
	return append(inputs, d.ancestors.answersFor(s)...), nil
}

// answersFor returns the user's answers that the parent holds for questions that are still open in a child or below it.
func (all ancestors) answersFor(child *fold.State) (answers []eventlog.Input) {
	parent := all[len(all)-1]
	for _, answer := range parent.state.Call(parent.call).Relayed {
		if child.AwaitsAnswer(answer.Answers) {
			answers = append(answers, answer)
		}
	}
	return answers
}
