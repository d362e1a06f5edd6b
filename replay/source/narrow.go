package source

import (
	"context"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/lru"
	"github.com/agentlog/agentlog/projector"
)

const (
	maxVerdicts  = 1 << 16
	maxAncestors = 64
)

// Narrow wraps a log that is being followed, so that its Changes reports only the sessions that meet the filter. A
// session is judged when it is first seen. The last change of a round may be filtered out, so [eventlog.Change.More] is
// meaningless on the result. The log's other methods are unchanged.
func Narrow(ctx context.Context, log eventlog.Log, filter Filter) (eventlog.Log, error) {
	if len(filter.Sessions)+len(filter.Labels) == 0 && !filter.timed() && !filter.NoPrograms {
		return log, nil
	}
	filter.Sessions = slices.Clone(filter.Sessions)
	for i, part := range filter.Sessions {
		id, err := Resolve(ctx, log, part)
		if err != nil {
			return nil, err
		}
		filter.Sessions[i] = id
	}
	return &narrowedLog{log, filter, lru.New[string, bool](maxVerdicts)}, nil
}

type narrowedLog struct {
	eventlog.Log
	filter   Filter
	verdicts *lru.Cache[string, bool]
}

func (l *narrowedLog) Changes(ctx context.Context) (<-chan eventlog.Change, error) {
	all, err := l.Log.Changes(ctx)
	if err != nil {
		return nil, err
	}
	chosen := make(chan eventlog.Change)
	go func() {
		defer close(chosen)
		for change := range all {
			if l.admits(ctx, change.Stream) {
				select {
				case chosen <- change:
				case <-ctx.Done():
				}
			}
		}
	}()
	return chosen, nil
}

// admits applies the filter. It admits a session whose summary cannot be made, so that the damage is reported.
func (l *narrowedLog) admits(ctx context.Context, stream eventlog.Stream) bool {
	admitted, judged := l.verdicts.Get(stream.Session)
	if !judged {
		sum, err := projector.Summarize(ctx, l.Log, stream)
		admitted = err != nil || l.filter.Admits(sum) && (len(l.filter.Sessions) == 0 || l.named(ctx, sum))
		l.verdicts.Add(stream.Session, admitted)
	}
	return admitted
}

// named reports whether the filter names the session or, if it includes descendants, one of its ancestors.
func (l *narrowedLog) named(ctx context.Context, sum projector.Summary) bool {
	for range maxAncestors {
		if slices.Contains(l.filter.Sessions, sum.Session) {
			return true
		}
		if sum.Parent == "" || !l.filter.Descendants {
			break
		}
		head, err := l.Head(ctx, sum.Parent)
		if err == nil {
			sum, err = projector.Summarize(ctx, l.Log, eventlog.Stream{Session: sum.Parent, Head: head})
		}
		if err != nil {
			break
		}
	}
	return false
}
