// Package export prepares a session for writing in another program's format.
//
// [Read] folds a session's records into a [Dialogue], a flat list of all that was said. A format's package, such as
// atif or chat, encodes that with the helpers in json.go.
package export
