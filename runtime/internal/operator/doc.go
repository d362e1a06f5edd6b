// Package operator records requests from outside a session: messages, approvals, pauses, the kill switch and so on. It
// needs no lease and no agent, and decides nothing. Whoever drives the session acts on what it records.
//
// Start at [Recorder.Record], which takes an [InputFunc]. children.go routes a request to a child session, and copy.go
// handles the first request to a session that is a copy.
package operator
