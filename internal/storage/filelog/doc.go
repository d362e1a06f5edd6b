// Package filelog keeps a log in one bbolt file. It is the engine behind eventlog.Open, and treats records as opaque
// bytes.
//
// The records of an append are packed into frames (frame.go) and queued (append.go). One goroutine, the committer,
// writes everything that is queued in one synced transaction (commit.go). store.go has the layout: all frames go on one
// tape, and each session's head points to its last frame, which links back to the earlier ones. read.go follows those
// links.
//
// check.go, names.go and recover.go deal with damage, and monitor.go with a file that is taken away while it is open.
// create.go and move.go make whole files, and erase.go and draft.go replace one while it is open.
// docs/storage.md describes the bytes.
package filelog
