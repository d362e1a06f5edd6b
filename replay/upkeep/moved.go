package upkeep

import "github.com/agentlog/agentlog/eventlog"

// Log is now [eventlog.Upkeep].
//
//go:fix inline
type Log = eventlog.Upkeep
