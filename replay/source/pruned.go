package source

import (
	"context"
	"errors"
	"math"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/logfile"
)

// pruned returns the tombstone of a pruned session with this id in one of the set's logs, or nil. inOthers says that id
// is also a part of another session's id. Without that, a part of the pruned session's id is enough. With it, damage
// that may hide a session with this id is returned too.
func (s *Set) pruned(ctx context.Context, id string, inOthers bool) error {
	for _, f := range s.files {
		if err := f.pruned(ctx, id, inOthers); err != nil {
			return err
		}
	}
	return nil
}

// pruned is [Set.pruned] for one file. It ignores a file that cannot be read, which the search for sessions reports.
func (f file) pruned(ctx context.Context, id string, inOthers bool) (found error) {
	if f.log == nil {
		if head, _ := f.readUpTo(logfile.SniffLen); !logfile.Sniff(head) {
			return nil
		}
		if log, _ := eventlog.Attach(f.path); log != nil {
			defer log.Close()
			f.log = log
		}
	}
	if f.log == nil {
		return nil
	}
	if why := absence(ctx, f.log, id); inOthers && errors.Is(why, eventlog.ErrDamaged) {
		return why
	} else if inOthers && !errors.Is(why, eventlog.ErrPruned) {
		return nil
	}
	for t, err := range eventlog.Tombstones(ctx, f.log, id) {
		if err == nil && (found == nil || t.Session == id) {
			found = t
		}
	}
	return found
}

// absence returns the reason why a log has no session with exactly this id.
func absence(ctx context.Context, log eventlog.Log, id string) error {
	for _, err := range log.Read(ctx, id, math.MaxUint64) {
		return err
	}
	return nil
}
