package transcript

import (
	"cmp"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// When a Codex thread is reverted, its rollout is left as it is, and the thread goes on in a new file with the same id.
// That file copies nothing, so the thread is its files one after the other, with a cut where each later one begins.

const aboutRevert = "a revert"

func revertNote() *eventlog.Noted {
	return &eventlog.Noted{About: aboutRevert, Content: eventlog.Text("The latest turns were undone."), Cut: true}
}

// continueFrom takes the header of a file whose history begins in another. That may be the one before it in a stream.
func (r *codexReader) continueFrom(meta *codexMeta) {
	r.nextRequest()
	if r.inherits = true; r.id == string(meta.ID) && len(r.steps) > 0 {
		r.add(meta.Timestamp.time(), revertNote())
	}
}

// inherit keeps the earlier file's last count of tokens, which Codex repeats before the first reply, from being counted again.
func (r *codexReader) inherit(total *eventlog.Usage) {
	if r.inherits && total != nil {
		r.meter.total, r.inherits = *total, false
	}
}

// rollout is the part of a thread that one file holds.
type rollout struct {
	start       eventlog.Started
	events      []eventlog.Event
	first, last eventlog.Time
	// spent is what the session that the events were taken from had used before them. Its totals include that.
	spent eventlog.Usage
}

// JoinRollouts makes one session of those that were read from the files of one Codex thread, in any order.
// Sessions that cannot be the parts of one thread, since their ids differ or their times overlap, are returned as they are.
func JoinRollouts(sessions []Session) ([]Session, error) {
	var all []*rollout
	for _, s := range sessions {
		rollouts, err := splitThread(s.ID, s.Events)
		if err != nil || rollouts == nil || s.ID != sessions[0].ID {
			return sessions, err
		}
		all = append(all, rollouts...)
	}
	if all = sortRollouts(all); all == nil {
		return sessions, nil
	}
	events, err := joinThread(sessions[0].ID, all)
	return []Session{{ID: sessions[0].ID, Events: events}}, err
}

// splitThread takes a session apart at its reverts. It returns nil unless the session is Codex's.
func splitThread(session string, events []eventlog.Event) (rollouts []*rollout, err error) {
	s := fold.New(session)
	for _, e := range events {
		if err := s.Apply(e); err != nil {
			return nil, err
		}
		switch b := e.Body.(type) {
		case *eventlog.Started:
			if b.Origin == nil || b.Origin.Format != formatCodex {
				return nil, nil
			}
			rollouts = []*rollout{{start: *b}}
			continue
		case *eventlog.Noted:
			if b.About == aboutRevert {
				rollouts = append(rollouts, &rollout{start: eventlog.Started{Origin: s.Started().Origin}, spent: usageOf(s)})
				continue
			}
		case *eventlog.Ended:
			continue
		}
		if r := rollouts[len(rollouts)-1]; e.Observed {
			r.events, r.first, r.last = append(r.events, e), cmp.Or(r.first, e.At), max(r.last, e.At)
		}
	}
	for _, r := range rollouts {
		r.start.Labels = s.Labels()
	}
	return rollouts, nil
}

func usageOf(s *fold.State) eventlog.Usage { return *cmp.Or(s.Spend().Usage, new(eventlog.Usage)) }

// sortRollouts sorts rollouts by time, and of several states of one file keeps the latest. It returns nil if two overlap.
func sortRollouts(all []*rollout) []*rollout {
	slices.SortStableFunc(all, func(a, b *rollout) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.last, a.last), len(b.events)-len(a.events))
	})
	all = slices.CompactFunc(all, func(a, b *rollout) bool { return a.first == b.first })
	for i, r := range all {
		if r.first == 0 || i > 0 && r.first < all[i-1].last {
			return nil
		}
	}
	return all
}

// joinThread writes rollouts as one session, whose turns and calls are numbered through.
func joinThread(session string, rollouts []*rollout) ([]eventlog.Event, error) {
	start, origin := rollouts[0].start, *rollouts[0].start.Origin
	start.Origin, start.Labels = &origin, map[string]string{}
	for _, r := range slices.Backward(rollouts) {
		origin.HiddenCalls = origin.HiddenCalls || r.start.Origin.HiddenCalls
		maps.Copy(start.Labels, r.start.Labels)
	}
	j := joiner{emitter: emitter{session: session}, state: fold.New(session)}
	j.emit(0, &start)
	for i, r := range rollouts {
		if i > 0 {
			j.emit(r.first, revertNote())
		}
		if err := j.add(r); err != nil {
			return nil, err
		}
	}
	j.emit(j.now, &eventlog.Ended{Reason: eventlog.StopTranscriptEnd})
	return j.events, nil
}

type joiner struct {
	emitter
	state *fold.State // of the rollouts before the one that is being added
	calls map[string]string
}

func (j *joiner) add(r *rollout) error {
	for _, e := range j.events[j.state.Head().Seq:] {
		if err := j.state.Apply(e); err != nil {
			return err
		}
	}
	j.calls, j.folder = map[string]string{}, nil
	if r.start.Folder != nil && r.start.Folder.Path != j.state.Folder() {
		j.folder = r.start.Folder
	}
	for _, e := range r.events {
		body := j.renumbered(e.Body)
		if totals, ok := body.(*eventlog.UsageReported); ok && totals.Usage != nil {
			body = edited(totals, func(b *eventlog.UsageReported) { b.Usage = new(b.Usage.Plus(r.spent.Times(-1)).Plus(usageOf(j.state))) })
		}
		j.emit(e.At, body)
	}
	return nil
}

// renumbered gives an event the numbers of its turn and its calls in the whole thread.
func (j *joiner) renumbered(body eventlog.Body) eventlog.Body {
	switch b := body.(type) {
	case *eventlog.TurnBegan:
		j.turns++
		return edited(b, func(b *eventlog.TurnBegan) { b.Turn, b.Folder, j.folder = j.turns, cmp.Or(b.Folder, j.folder), nil })
	case *eventlog.ModelAsked:
		return edited(b, func(b *eventlog.ModelAsked) { b.Request = j.turns })
	case *eventlog.ModelReplied:
		return edited(b, func(b *eventlog.ModelReplied) { b.Request = j.turns })
	case *eventlog.ReplyCommitted:
		ids := make([]string, len(b.Calls))
		for i, old := range b.Calls {
			ids[i] = eventlog.CallID(j.session, j.turns, i+1)
			j.calls[old] = ids[i]
		}
		return &eventlog.ReplyCommitted{Calls: ids}
	case *eventlog.Ruled:
		return edited(b, func(b *eventlog.Ruled) { b.Call = j.calls[b.Call] })
	case *eventlog.CallStarted:
		return edited(b, func(b *eventlog.CallStarted) { b.Call = j.calls[b.Call] })
	case *eventlog.ToolReturned:
		return edited(b, func(b *eventlog.ToolReturned) { b.Call = j.calls[b.Call] })
	case *eventlog.CallClosed:
		return edited(b, func(b *eventlog.CallClosed) { b.Call = j.calls[b.Call] })
	case *eventlog.Noted:
		if b.Subagent != nil {
			return subagentNote(eventlog.Subagent{Session: b.Subagent.Session, Call: j.calls[b.Subagent.Call]})
		}
	}
	return body
}

// edited returns a changed copy of an event's body.
func edited[T any](body *T, edit func(*T)) *T {
	changed := *body
	edit(&changed)
	return &changed
}
