package sources

import (
	"context"

	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
)

//go:fix inline
func (s *Set) Several() bool { return HasSeveral(s) }

//go:fix inline
func (s *Set) Exclude(path string) { Exclude(s, path) }

//go:fix inline
func (f Filter) Admits(sum projector.Summary) bool { return Admits(f, sum) }

//go:fix inline
func (n Note) Reason() string { return Reason(n) }

//go:fix inline
func (n Notes) Strict() Notes { return Strict(n) }

//go:fix inline
func (r *Recording) ReadMark(ctx context.Context, s *projector.State) error {
	return ReadMark(ctx, r, s)
}

//go:fix inline
func (r *Recording) Tallied(sum projector.Summary, rows []tally.Row) *tally.Session {
	return TallySession(r, sum, rows)
}
