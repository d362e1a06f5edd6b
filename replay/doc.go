// Package replay runs recorded sessions again, to check them or to try another policy on them.
//
// An exact replay asks whether today's code decides as the recording did. A backtest asks what other controls would have
// done at each gate that the recording passed through. Neither calls a model or a tool, or writes to its source.
// docs/replay.md says what each may claim.
//
// Start with [Run], which replays a set of sessions and adds up the results. [Exact] and [Backtest] replay one session.
// [Mask] takes texts out of a session, so that it can be kept as a test and still replays.
//
// In the source, exact.go is the exact replay. backtest.go follows a recording's gates, backtest_gate.go compares the two
// answers at one gate, and each of the other backtest_*.go files covers one more kind of decision.
// expectations.go holds the recordings to [Options.Expectations].
package replay
