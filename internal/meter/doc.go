// Package meter enforces the system section of a policy: the limits on all sessions together.
//
// The other controls are pure functions of one session's state. These limits depend on what every session is doing, so
// a [Meter] has state of its own. It reads no clock, which lets a backtest run one on recorded times.
//
// Start with [Meter.Admit], which a driver calls with a [Need] before it starts a model call or a tool call. The driver
// then reports what the session holds with [Meter.SetUse], and shows each event to [Meter.Observe]. Each kind of limit
// has a file: slots.go for concurrency, rates.go for requests and tokens over time, and cost.go for money per period.
// shared.go allows for other processes that spend the same money.
package meter
