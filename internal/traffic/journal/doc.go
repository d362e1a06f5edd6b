// Package journal keeps a program's model traffic in a log, as observed sessions. It knows no HTTP.
//
// A session holds each exchange in two ways. The usual events have its meaning, so that everything which reads a session
// reads a recording too. Those events also carry the JSON that was sent and received, as changes to the previous request
// or reply, from which [Exchanges] rebuilds it.
//
// Start with [Journal.Begin]. It reads a request (request.go), and finds its session (join.go). The session writes what
// is new in the request (session.go), if the policy allows that (limits.go). [Pending.Finish] then writes the response.
// docs/reference/recordings.md has the rules.
package journal
