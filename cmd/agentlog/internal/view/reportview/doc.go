// Package reportview words the reports on many sessions: replays and backtests ([Replay]), replays against a model
// ([Drift]), comparisons ([Comparison]), diffs and totals.
//
// Each report is a page for the terminal and the browser, and a document for --json. Those that can fail a build also
// have a form for package ci, in the files that end in _ci.
package reportview
