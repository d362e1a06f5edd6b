// Package projector folds a session's events into its state.
//
// The fold is deterministic and reads no policy. It takes recorded decisions as they are, so resuming
// a session never decides anything twice. Snapshots and the session index are only shortcuts to its
// result: delete them, fold again, and get the same.
//
// # Reading a session
//
// [Load] gives the [State] of a session in a log, and [Fold] that of any events. Start with these methods:
//
//   - [State.Summary]: its status, labels, turns and spend. [Summarize] gives that from the index, without a fold.
//   - [State.Pending]: the calls that wait for a person.
//   - [State.Checkpoint]: its goal, its progress and its permissions.
//   - [State.Request]: what the model is shown next. [RequestAt] gives what it was shown in an earlier turn.
//   - [State.CatchUp] and [State.Apply], which move it on.
//
// # Reading many sessions
//
// [Descendants] gives the summaries of the children that a session has started, and of theirs. [Totals] adds summaries up.
package projector
