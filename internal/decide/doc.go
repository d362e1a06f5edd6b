// Package decide holds the runtime's rules: given the state of a session and its policy, what happens next.
//
// Start at [Next], which picks a step by the phase of the turn. turn.go leads up to the model's reply, calls.go judges
// and starts the reply's calls, and end.go ends the turn or the session.
//
// The package is pure. It has no clock, randomness or I/O, and a test limits what it may import. That is why a live
// run, a recovery and an exact replay can share it: they differ only in where their inputs come from.
package decide
