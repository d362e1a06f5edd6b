package source

import (
	"context"
	"errors"
	"math"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/logfile"
)

// pruned returns the [eventlog.Tombstone] of the session that a log of the set had by that id, or nil.
// If the id is no part of any other, a part of the pruned session's will do. If it is, damage that may hide its own session is returned too.
func (s *Set) pruned(ctx context.Context, id string, inOthers bool) error {
	for _, f := range s.files {
		if err := f.pruned(ctx, id, inOthers); err != nil {
			return err
		}
	}
	return nil
}

// pruned leaves it to the search for sessions to report a file that cannot be read.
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

// absence says why a log has no session with just that id.
func absence(ctx context.Context, log eventlog.Log, id string) error {
	for _, err := range log.Read(ctx, id, math.MaxUint64) {
		return err
	}
	return nil
}
