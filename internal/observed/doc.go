// Package observed writes the events of a session that another program drives.
//
// That program runs the loop, and we record what we observe of it. Start with [Writer], which writes each [Turn] as the
// events that our own runtime would have written, so one fold and one backtest serve both.
//
// Some clients spread a session over several files. When a Codex thread is reverted, its file is left as it is, and the
// thread continues in a new file with the same id, which copies nothing. [JoinFiles] makes one session of such files,
// with a cut where each later [Segment] begins.
package observed
