// Package replaytest tests an agent with go test. [Check] replays the sessions that the agent has recorded against the
// agent as it is today, and [CrashEverywhere] crashes a session at every append, and inside its tools, to see whether any
// effect is repeated.
//
// docs/embedding.md has the manual.
package replaytest
