// Package transcript reads other agents' transcripts as sessions, and moves sessions in and out of a log.
//
// [Parse] and [Read] detect a file's format and return its sessions. [Import] stores one in a log. [Export],
// [ExportATIF] and [ExportOpenAIChat] write one out.
//
// Transcripts are irregular, so the events made from one only say what was seen. They are marked as observed, and never
// pass through the runtime's Decide. docs/reference/transcripts.md lists the formats and the limits.
package transcript
