package upkeep

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/logfile"
)

// Backup copies a log, as it stands at one instant, into a new file: see [logfile.Create]. Appends may go on meanwhile.
// Its sessions keep their hashes, and are marked as copies, so that none goes on by itself when the file is restored.
func Backup(ctx context.Context, log eventlog.Upkeep, path string) (totals Totals, err error) {
	err = logfile.Create(ctx, path, func(fresh eventlog.Log) (err error) {
		if totals, err = copyLog(ctx, log, fresh); err != nil {
			return err
		}
		return eventlog.MarkCopy(ctx, fresh, eventlog.AllSessions, "The log is a backup.")
	})
	return totals, err
}
