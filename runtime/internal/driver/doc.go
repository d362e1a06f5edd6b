// Package driver does the I/O of the runtime's loop: it waits for a session's inputs, commits what follows from them,
// and starts the effects.
//
// A [Pool] keeps one driver for each session that has work, and picks up the sessions that others give work to. A
// driver is one goroutine that holds the session's lease. Start at driver.go for its loop, then read commit.go for one
// append and pending.go for what goes into it. A child session has a driver of its own, inside its parent's call: see
// child.go.
//
// The package knows the agent's code only as an [Agent].
package driver
