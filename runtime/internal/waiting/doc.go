// Package waiting keeps the feed of what waits for a person.
//
// What waits is a function of each session's state (item.go), so a driver does nothing for the feed. But a log has no
// order across sessions that a cursor could name. So whoever reads the feed also keeps a journal, in one of the log's
// own streams, with an entry for each wait that was seen to begin or end (journal.go). A cursor is a place in the
// journal (cursor.go).
//
// The sessions are the truth, and the journal is made to agree with them (reconcile.go): for every session when a
// reader begins (sweep.go), and then for each session that changes (follow.go). Any number of processes may do that at
// once. An append names the head that it follows, so only one of them records a difference, and the others look again.
//
// The journal holds only ids. What a reader is shown comes from the session at that moment (read.go), so erasing a
// session leaves nothing of its content here.
package waiting
