package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/logfile"
	"github.com/agentlog/agentlog/runtime/memory"
)

var errNothingToPrune = errors.New("nothing to prune")

// Prune removes finished sessions from a file, and leaves an [eventlog.Tombstone] for each. It writes the rest to a new
// file, so that none of their bytes stay. A crash leaves either the old file or the whole new one. No other process may
// have the log open. Meanwhile others can read it, and their appends are refused with [eventlog.ErrBusy].
func Prune(ctx context.Context, path string, selection Selection) (plan Pruning, err error) {
	if err := selection.Validate(); err != nil {
		return Pruning{}, err
	}
	err = logfile.Rewrite(ctx, path, func(old eventlog.Upkeep, fresh eventlog.Log) (err error) {
		if plan, err = PlanPrune(ctx, old, selection); err != nil {
			return err
		}
		pruned := map[string]eventlog.Tombstone{}
		for _, family := range plan.Families {
			for _, t := range tombstones(family) {
				pruned[t.Session] = t
			}
		}
		if len(pruned)+len(plan.Memos) == 0 {
			return errNothingToPrune
		}
		streams, err := old.Heads(ctx)
		if err != nil {
			return err
		}
		return (&copier{to: fresh}).copyPruned(ctx, old, streams, pruned, plan.erasures())
	})
	if err != nil && !errors.Is(err, errNothingToPrune) {
		return Pruning{}, err
	}
	return plan, nil
}

// copyPruned is copyAll, but also erases the memos whose ids are in erased.
func (c *copier) copyPruned(ctx context.Context, from eventlog.Log, streams []eventlog.Stream,
	pruned map[string]eventlog.Tombstone, erased map[string]map[string]bool,
) (err error) {
	for i, stream := range streams {
		if ids := erased[stream.Session]; ids == nil {
			err = c.copyAll(ctx, from, streams[i:i+1], pruned)
		} else if kept, eraseErr := withoutMemos(stream.Session, upTo(ctx, from, stream), ids); eraseErr != nil {
			err = eraseErr
		} else {
			err = c.copy(ctx, stream.Session, all(kept))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// PruneDatabase is [Prune] for a database, which may be in use. Each family goes in a transaction of its own, or stays
// if it has been appended to meanwhile. With an error, it returns those that have gone, and doing it again finishes the
// work.
func PruneDatabase(ctx context.Context, db Database, selection Selection) (Pruning, error) {
	plan, err := PlanPrune(ctx, db, selection)
	if err != nil {
		return Pruning{}, err
	}
	// The memos go first: once a session is gone, doing it again could not always tell which were its own.
	families, memos, erasures := plan.Families, plan.Memos, plan.erasures()
	plan.Families, plan.Memos = nil, nil
	for _, m := range memos {
		if stream := memory.StreamPrefix + m.Memory; erasures[stream] != nil {
			if err := eraseInDatabase(ctx, db, stream, erasures[stream]); err != nil {
				return plan, err
			}
			delete(erasures, stream)
		}
		plan.Memos = append(plan.Memos, m)
	}
	for _, family := range families {
		switch err := db.Prune(ctx, tombstones(family)); {
		case err == nil:
			plan.Families = append(plan.Families, family)
		case errors.Is(err, eventlog.ErrConflict):
			plan.Kept = append(plan.Kept, Remark{family[0].Session, "it has changed meanwhile"})
		default:
			return plan, err
		}
	}
	return plan, db.Sweep(ctx)
}

func tombstones(family []eventlog.Stream) (made []eventlog.Tombstone) {
	for _, stream := range family {
		made = append(made, eventlog.Tombstone{Stream: stream, At: eventlog.At(time.Now())})
	}
	return made
}
