package runtimeext

import "github.com/agentlog/agentlog/eventlog"

// Seal masks an event's secrets, encodes it, and chains it after a head. It returns the record, and the event as it will
// be read back.
type Seal func(session string, after eventlog.Head, e eventlog.Event) (eventlog.Record, eventlog.Event, error)

// Sealer returns the [Seal] that a runtime with these secrets would use. Importing package runtime sets it.
var Sealer func(secrets []string) Seal
