// Package clients holds what we know of the programs whose sessions we observe, such as Claude Code, Codex and Gemini
// CLI.
//
// Start with [Profile]. Shared code looks one up with [Of] and reads its fields; it never compares a format's name. To
// add a client, add its name to names.go and its entry to profile.go.
//
// Each client's file has the wording that the client uses: the text that it adds to user messages (see [Splitter]), and
// the text by which it reports how a call ended.
package clients
