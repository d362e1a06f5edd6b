package transcript

import (
	"slices"

	"github.com/agentlog/agentlog/internal/tally"
)

// holdsTranscript reports whether a stored session is a guarded one that has every turn of an incoming transcript. If
// the client went on without its guard, the transcript is stored beside it, and totals count the shared replies once.
func holdsTranscript(stored, incoming *foldedSession) bool {
	if !stored.state.Guarded() || incoming.state.Guarded() || incoming.state.Mode().Driven() {
		return false
	}
	has := map[string]bool{}
	for _, row := range stored.rows.Rows {
		has[row.FirstCall] = row.FirstCall != ""
		for _, identity := range row.Identity {
			has[identity] = true
		}
	}
	return !slices.ContainsFunc(incoming.rows.Rows, func(row tally.Row) bool {
		if len(row.Identity) == 0 {
			return row.Turn > stored.state.Counts().Turns
		}
		return !has[row.FirstCall] && !slices.ContainsFunc(row.Identity, func(identity string) bool { return has[identity] })
	})
}
