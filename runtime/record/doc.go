// Package record keeps the model traffic of a Go program in a log, whichever SDK or framework the program uses.
//
// A [Recorder] is an http.RoundTripper. Give it to the SDK's HTTP client, and each conversation over Anthropic's Messages
// API, or OpenAI's Responses or Chat Completions, becomes a session that agentlog can show and replay. docs/record.md
// has the details, and the command that does the same for a program in any language.
//
// [Playback] answers a test from those recordings, with no network and no key.
package record
