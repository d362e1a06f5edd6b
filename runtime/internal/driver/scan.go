package driver

import (
	"context"
	"errors"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// scanPage is how many sessions' summaries are fetched at once.
const scanPage = 500

// prefetcher is a cache for which each Get costs a round trip.
type prefetcher interface {
	// Prefetch reads many values at once, and returns a context under which Get finds them.
	Prefetch(ctx context.Context, name string, sessions []string) context.Context
}

// eachSession calls visit with every stream of the log, and with a context under which its summary is quick to get. A
// damaged session is logged with the complaint and passed over, since one bad session must not keep the service down.
func (p *Pool) eachSession(ctx context.Context, complaint string, visit func(context.Context, eventlog.Stream) error) error {
	tolerate := func(session string, err error) error {
		if errors.Is(err, eventlog.ErrDamaged) {
			p.logger.Error("agentlog: "+complaint, "session", session, "error", err)
		} else if !errors.Is(err, eventlog.ErrPruned) {
			return err
		}
		return nil
	}
	visitAll := func(page []eventlog.Stream) error {
		ctx := p.withSummaries(ctx, page)
		for _, stream := range page {
			if err := tolerate(stream.Session, visit(ctx, stream)); err != nil {
				return err
			}
		}
		return nil
	}
	var page []eventlog.Stream
	for stream, err := range p.log.Sessions(ctx) {
		if err != nil {
			err = tolerate(stream.Session, err)
		} else if page = append(page, stream); len(page) == scanPage {
			page, err = nil, visitAll(page)
		}
		if err != nil {
			return err
		}
	}
	return visitAll(page)
}

func (p *Pool) withSummaries(ctx context.Context, page []eventlog.Stream) context.Context {
	cache, remote := p.log.Cache().(prefetcher)
	if !remote {
		return ctx
	}
	sessions := make([]string, len(page))
	for i, stream := range page {
		sessions[i] = stream.Session
	}
	return cache.Prefetch(ctx, fold.CacheSummary, sessions)
}
