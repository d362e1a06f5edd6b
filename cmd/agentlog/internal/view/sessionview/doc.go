// Package sessionview words one session, for the terminal, the browser and --json.
//
// The events files give each kind of event its lines, and that is where a new kind gets its wording. [Show] uses them
// for a whole session, and [Live] for events as they are recorded. [Status] says where a session stands, and
// [Explanation] shows the request of one turn.
package sessionview
