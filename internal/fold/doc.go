// Package fold applies a session's events, one after another, to its [State].
//
// The fold is deterministic and reads no policy. It takes recorded decisions as they are, so resuming a session never
// decides anything twice. The methods of a State are the questions that the runtime, the controls and a replay ask of it.
//
// Users see the same value as a fold.State, which has few methods and makes the reports: summaries, checkpoints and
// requests. Convert between the two with (*projector.State)(s) and (*fold.State)(s).
package fold
