// Package guard enforces a policy inside Claude Code and Codex, from their hooks. Start at [Guard.Handle].
//
// The client runs one short-lived process for each event. That process loads the session from the log, adds what is new
// in the client's transcript, asks the same controls that the runtime and backtests ask, and appends all of it before
// it answers.
//
//	input.go, answer.go  what the clients send, and what they take for an answer
//	session.go           a session's state, with the events that are yet to be stored
//	follow.go, turn.go   merging the transcript, which may be behind, with what the hooks have seen
//	judge.go             the gates, and what each verdict comes to
//	family.go            subagents, which answer to their parent's policy and spend from its budgets
//
// Those files are pure. guard.go, store.go, transcript.go and spending.go have the clock, the log and the files.
package guard
