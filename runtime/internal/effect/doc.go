// Package effect runs the code that a session waits for: a model call, a tool or a check. Whatever that code does, even
// if it panics or hangs, the result is one input for the session to record.
//
// Start at [Effect]. [Models.Call] makes the effect of a model call, [Tool] that of a tool call, and [Check] and its
// neighbours those of an agent's hooks. An effect reads the session's state only when it is made, since the state moves
// on while the effect runs.
package effect
