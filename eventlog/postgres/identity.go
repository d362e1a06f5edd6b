package postgres

import (
	"context"
	"fmt"
)

const insufficientPrivilege = "42501"

// Identity implements [eventlog.Upkeep]. It tells the log's tables from those that a dump was restored into. A standby
// and a physical backup have the same identity. It leaves out the server's own identifier if this role may not read
// that.
func (l *Log) Identity(ctx context.Context) (string, error) {
	const (
		table  = `select 'the table ' || '{schema}.log'::regclass::oid`
		server = ` || ' of the server ' || system_identifier from pg_control_system()`
	)
	type row struct{ Identity string }
	rows, err := query[row](ctx, l, table+server)
	if stateOf(err) == insufficientPrivilege {
		rows, err = query[row](ctx, l, table)
	}
	if err != nil {
		return "", fmt.Errorf("identify the log's tables: %w", err)
	}
	return rows[0].Identity, nil
}
