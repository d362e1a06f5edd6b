// Package copymark tells whether a session is a copy of one that may have gone on elsewhere. No runtime acts on a copy
// until a person says so.
//
// Our own tools mark the copies that they make with [eventlog.MarkCopy], and [Current] reads those marks. A copy that
// another tool makes has no mark, so a log keeps two pieces of evidence, which [Detect] turns into one:
//   - Inside the log is the identity of the file or table that it was last used in. A copy elsewhere has another.
//   - On the file, outside its content, is a high-water mark: the latest append before a write began. An older copy that
//     is written over the file lacks that event.
package copymark
