// Package console runs one session in the foreground. It shows what happens, asks the person at the terminal for
// approvals, and turns Ctrl-C into a pause.
//
// Start with [Console.Run]. feed.go prints the events of the session and its children, and ask.go puts the questions.
package console
