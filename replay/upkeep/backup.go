package upkeep

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/logfile"
)

// Backup copies a log, as it stands at one instant, into a new file. Appends may go on meanwhile. The file appears only
// after it has been synced and read back, and if it exists already the error is an [io/fs.ErrExist]. The sessions keep
// their hashes, and are marked as copies, so that none goes on by itself when the file is restored.
func Backup(ctx context.Context, log eventlog.Upkeep, path string) (totals Totals, err error) {
	err = logfile.Create(ctx, path, func(fresh eventlog.Log) (err error) {
		if totals, err = copyLog(ctx, log, fresh); err != nil {
			return err
		}
		return eventlog.MarkCopy(ctx, fresh, eventlog.AllSessions, "The log is a backup.")
	})
	return totals, err
}
