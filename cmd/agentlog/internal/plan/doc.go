// Package plan turns a policy, some edits and a sweep into the backtests to run. The flags of replay and the form of
// the web page both fill in a [Request], so they mean the same. The package also parses the KEY=VALUE forms that other
// commands share.
package plan
