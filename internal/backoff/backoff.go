// Package backoff spaces the attempts at a model that keeps failing, for live sessions and for replays alike.
package backoff

import "time"

// First is the wait after the first failure, unless a policy sets another.
const First = 500 * time.Millisecond

// After is the wait after so many failures in a row. It doubles from first up to 30 s, or up to 16 times first if that is more.
func After(failures int, first time.Duration) time.Duration {
	wait, longest := first, max(30*time.Second, 16*first)
	for ; failures > 1 && 0 < wait && wait < longest; failures-- {
		wait *= 2
	}
	return min(wait, longest)
}

// Jittered spreads out the retries of callers that failed together. Depending on the seed, it takes up to a quarter off
// a wait, or adds as much to the wait that the provider asked for. The result is never shorter than asked.
func Jittered(wait, asked time.Duration, seed byte) time.Duration {
	return max(wait, asked+wait/4) - wait/4*time.Duration(seed)/256
}
