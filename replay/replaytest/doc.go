// Package replaytest tests an agent with go test. [Check] replays the sessions that the agent has recorded against the
// agent as it is today, and [CrashEverywhere] crashes a session at every append, and inside its tools, to see whether any
// effect is repeated. [Expect] holds the agent's model to expectations, on answers that are kept in a file.
//
// docs/embedding.md shows how to write these tests, and docs/reference/replaytest.md has the details.
package replaytest
