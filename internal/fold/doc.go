// Package fold applies a session's events, one after another, to its [State].
//
// The fold is deterministic and reads no policy. It takes recorded decisions as they are, so resuming a session never
// decides anything twice. The exported methods of a State are the questions that the runtime, the controls and a replay
// ask of it.
//
// # Where to start
//
// state.go lists the parts of a State, and apply.go has the one switch that says what each event does. A part is a type
// whose fields only its own methods change. An event that concerns one part goes straight to a method of that part. An
// event that concerns several goes to a method of State, which reads any part and calls their methods in order.
//
// To add an event, give it a case in apply.go. To add a field, put it in the part that it belongs to, export it so that
// snapshots hold it, and raise [Version].
//
// # Terms
//
//   - A turn is one committed reply of the model, with the tool calls in it. Those calls are the turn's batch.
//   - A run is the turns from a user's message to the next [eventlog.Ended]. A session may have many runs.
//   - An aux call asks a model for a summary, a handoff or a review in place of a turn.
//   - The history is the messages that the model has been shown, and the inbox is those that wait for the next turn.
//     The model has heard a message once it has moved from the inbox to the history. Together they are the context.
//   - A driver is the goroutine that has claimed the session and appends its decisions.
//   - A bound is an ancestor's policy and usage, to which a child session is held.
//
// Users see the same value as a projector.State, which has few methods and makes the reports: summaries, checkpoints and
// requests. Convert between the two with (*projector.State)(s) and (*fold.State)(s).
package fold
