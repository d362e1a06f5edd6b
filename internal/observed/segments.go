package observed

import (
	"cmp"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/internal/sorting"
)

// Segment is the part of a session that one file holds.
type Segment struct {
	Start       eventlog.Started
	events      []eventlog.Event
	first, last eventlog.Time
	// spent is the usage that came before the segment in the session that it was taken from. The segment's totals
	// include it.
	spent eventlog.Usage
}

// JoinFiles makes one session of the events that were read from each of its files, given in any order. It returns nil
// if they cannot be the parts of one session, because their times overlap or their client does not work that way.
func JoinFiles(session string, files [][]eventlog.Event) ([]eventlog.Event, error) {
	var all []*Segment
	for _, events := range files {
		segments, err := SplitAtReverts(session, events)
		if err != nil || segments == nil {
			return nil, err
		}
		all = append(all, segments...)
	}
	if all = SortSegments(all); all == nil {
		return nil, nil
	}
	return JoinSegments(session, all)
}

// SplitAtReverts divides a session into its segments. It returns nil unless the session's client reverts to new files.
func SplitAtReverts(session string, events []eventlog.Event) (segments []*Segment, err error) {
	s := fold.New(session)
	for _, e := range events {
		if err := s.Apply(e); err != nil {
			return nil, err
		}
		switch b := e.Body.(type) {
		case *eventlog.Started:
			if b.Origin == nil || !clients.Of(b.Origin.Format).RevertsToNewFile {
				return nil, nil
			}
			segments = []*Segment{{Start: *b}}
			continue
		case *eventlog.Noted:
			if b.About == AboutRevert {
				segments = append(segments, &Segment{Start: eventlog.Started{Origin: s.Started().Origin}, spent: usageOf(s)})
				continue
			}
		case *eventlog.Ended:
			continue
		}
		if r := segments[len(segments)-1]; e.Observed {
			r.events, r.first, r.last = append(r.events, e), cmp.Or(r.first, e.At), max(r.last, e.At)
		}
	}
	for _, r := range segments {
		r.Start.Labels = s.Labels()
	}
	return segments, nil
}

func usageOf(s *fold.State) eventlog.Usage { return *cmp.Or(s.Spend().Usage, new(eventlog.Usage)) }

// SortSegments sorts segments by time, and keeps only the latest of several states of one file. It returns nil if two
// overlap.
func SortSegments(all []*Segment) []*Segment {
	sorting.Stable(all, func(a, b *Segment) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.last, a.last), len(b.events)-len(a.events))
	})
	all = slices.CompactFunc(all, func(a, b *Segment) bool { return a.first == b.first })
	for i, r := range all {
		if r.first == 0 || i > 0 && r.first < all[i-1].last {
			return nil
		}
	}
	return all
}

// JoinSegments writes sorted segments as one session, and numbers their turns and calls consecutively.
func JoinSegments(session string, segments []*Segment) ([]eventlog.Event, error) {
	start, origin := segments[0].Start, *segments[0].Start.Origin
	start.Origin, start.Labels = &origin, map[string]string{}
	for _, r := range slices.Backward(segments) {
		origin.HiddenCalls = origin.HiddenCalls || r.Start.Origin.HiddenCalls
		maps.Copy(start.Labels, r.Start.Labels)
	}
	j := joiner{Writer: NewWriter(session, &start, 0), state: fold.New(session)}
	for i, r := range segments {
		if i > 0 {
			j.Add(r.first, UndoNote(AboutRevert))
		}
		if err := j.add(r); err != nil {
			return nil, err
		}
	}
	return j.End(), nil
}

// joiner is a [Writer] that renumbers the events of one segment after another.
type joiner struct {
	*Writer
	state *fold.State // of the segments before the one that is being added
	calls map[string]string
}

func (j *joiner) add(r *Segment) error {
	for _, e := range j.events[j.state.Head().Seq:] {
		if err := j.state.Apply(e); err != nil {
			return err
		}
	}
	j.calls, j.folder = map[string]string{}, nil
	if r.Start.Folder != nil && r.Start.Folder.Path != j.state.Folder() {
		j.folder = r.Start.Folder
	}
	for _, e := range r.events {
		body := j.renumbered(e.Body)
		if totals, ok := body.(*eventlog.UsageReported); ok && totals.Usage != nil {
			body = edited(totals, func(b *eventlog.UsageReported) { b.Usage = new(b.Usage.Plus(r.spent.Times(-1)).Plus(usageOf(j.state))) })
		}
		j.Add(e.At, body)
	}
	return nil
}

// renumbered returns an event with the numbers that its turn and its calls have in the joined session.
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
			ids[i] = idgen.Call(j.session, j.turns, i+1)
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
			return SubagentNote(eventlog.Subagent{Session: b.Subagent.Session, Call: j.calls[b.Subagent.Call]})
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
