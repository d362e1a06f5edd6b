// Package tally adds up what sessions used, and counts each reply once however many sessions hold a copy of it.
//
// A session yields a small [Row] for each reply. [Settle] finds the copies among the rows of several sessions, and
// [Query.Run] adds up the rest. docs/reference/totals.md says how a copy is recognised.
package tally
