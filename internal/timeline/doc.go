// Package timeline pairs the events of a session that belong together, for the code that shows or exports sessions.
//
// A log is flat. A reply names its request by a number, a commit gives the reply's calls their ids, and rulings,
// approvals and results name a call by that id. This package follows those references once. It turns each event into a
// [Step], which points to the [Attempt] or the [Call] that the event is about, as that stands after the event. A reader
// switches on the step's event and words what it finds there.
//
// There are two ways in, and both stream:
//
//   - A [Reader] reads a session from its first event. It folds the session as it goes, so it refuses a damaged log, and
//     its calls are the fold's own. Use it wherever you can.
//   - A [Timeline] needs no fold. It keeps only the latest turn, starts at any event or [From] a state, and refuses
//     nothing. It is for following many sessions at once, and for showing a session in part or in spite of unknown events.
package timeline
