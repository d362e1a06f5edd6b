package source

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sources"
	"github.com/agentlog/agentlog/internal/tally"
)

//go:fix inline
func Count(ctx context.Context, s *Set, by tally.Grouping) (*tally.Report, Notes, error) {
	return sources.Count(ctx, s, by)
}

//go:fix inline
func Settled(ctx context.Context, s *Set, enough int) ([]*tally.Session, Notes, error) {
	return sources.Settled(ctx, s, enough)
}

//go:fix inline
func Narrow(ctx context.Context, log eventlog.Log, filter Filter) (eventlog.Log, error) {
	return sources.Narrow(ctx, log, filter)
}

//go:fix inline
func Resolve(ctx context.Context, log eventlog.Log, part string) (string, error) {
	return sources.Resolve(ctx, log, part)
}
