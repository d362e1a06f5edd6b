// Package source finds recorded sessions in logs, transcript files and folders, and works through
// them in parallel, in order, and in bounded memory. It never changes or creates a file.
//
// [Find] and [FromLog] make a [Set], whose [Filter] narrows it. [Each], [Map] and [Summaries] go through its
// sessions, and the replays of package replay take it as it is.
//
// One bad file does not end the work: it is listed in the [Notes] that are returned. So a nil error means that
// everything was read only if Notes.Broken is empty too.
//
// Find searches folders (search.go). Map divides the files into units of work (units.go), loads them on several
// goroutines, and hands out each session as a [Recording], in order (map.go).
package source
