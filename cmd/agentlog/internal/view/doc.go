// Package view has the wording that all output shares: amounts, times and statuses (words.go), commands to suggest
// (commands.go), the files that were passed over (notes.go), and a session as JSON (session.go).
//
// The two packages below it each word a result once, as a [screen.Page] for both the terminal and the browser, and as a
// document for --json. sessionview is for one session, and reportview is for reports on many. Short wording that a single
// command uses is in that command's file.
package view
