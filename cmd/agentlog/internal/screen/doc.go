// Package screen is the document model of the command's output, and its renderer for a terminal or a pipe.
//
// A command builds a [Page] of lines, labelled entries and tables, whose texts are spans with a [Tone]. Start with
// page.go. [Page.Print] renders a page as text, and package web renders the same pages as HTML.
//
// Text from transcripts, models and tools is untrusted. It reaches the screen only through [Clean], so it cannot move
// the cursor or pass for a part of the report.
package screen
