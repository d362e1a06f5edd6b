package upkeep

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
)

// Backup copies a log, as it stands at one instant, into a new file: see [eventlog.Create]. Appends may go on meanwhile.
func Backup(ctx context.Context, log Log, path string) (totals Totals, err error) {
	err = eventlog.Create(ctx, path, func(fresh eventlog.Log) (err error) {
		totals, err = copyLog(ctx, log, fresh)
		return err
	})
	return totals, err
}
