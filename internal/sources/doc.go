// Package sources finds recorded sessions in logs, transcript files and folders, and reads them in parallel. Package
// replay/source is its public face.
//
// [Find] searches folders (search.go) and returns a [Set] of files. [Map] divides those into units of work (units.go),
// loads them on several goroutines, and hands out each session as a [Recording], in order (map.go). [Count] and
// [Settled] add up what the sessions used (totals.go).
package sources
