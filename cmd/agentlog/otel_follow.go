package main

import (
	"cmp"
	"context"
	"os/signal"
	"slices"
	"syscall"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	otelglobal "go.opentelemetry.io/otel"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/collector"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/projector/otel"
	"github.com/agentlog/agentlog/replay/source"
)

func (a *app) followToCollector(ctx context.Context, paths []string, exporter *otel.Exporter, to *collector.Collector) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM) // as a service manager sends it
	defer stop()
	if len(paths) > 0 {
		a.log = paths[0]
	}
	attached, err := a.attach(ctx)
	if err != nil {
		return err
	}
	defer attached.Close()
	log, err := a.narrow(ctx, attached)
	if err != nil {
		return err
	}
	logger := to.Config.Logger
	otelglobal.SetErrorHandler(otelglobal.ErrorHandlerFunc(func(err error) { logger.Error("metrics were not sent", "error", err) }))
	wait, err := exporter.Follow(ctx, log)
	if err != nil {
		return err
	}
	logger.Info("following the log", "log", a.log)
	report, err := wait()
	var done view.OTelDocument
	done.Add(report)
	if unsent := a.finishSending(context.WithoutCancel(ctx), to, &done, source.Notes{}); unsent != nil {
		a.complain(unsent) // after a signal, nothing that is returned is shown
	}
	return cmp.Or[error](err, exitInterrupted)
}

const (
	maxVerdicts  = 1 << 16
	maxAncestors = 64
)

// narrowedLog tells only of the changes to sessions that the flags choose. A session is judged when it is first seen.
type narrowedLog struct {
	eventlog.Log
	filter   source.Filter
	verdicts *simplelru.LRU[string, bool]
}

func (a *app) narrow(ctx context.Context, log eventlog.Log) (eventlog.Log, error) {
	filter, err := a.filter.parse()
	if err != nil || len(filter.Sessions)+len(filter.Labels) == 0 && filter.Since.IsZero() && filter.Until.IsZero() {
		return log, err
	}
	for i, part := range filter.Sessions {
		if filter.Sessions[i], err = a.wholeID(ctx, log, part); err != nil {
			return nil, err
		}
	}
	verdicts, err := simplelru.NewLRU[string, bool](maxVerdicts, nil)
	return &narrowedLog{log, filter, verdicts}, err
}

func (l *narrowedLog) Changes(ctx context.Context) (<-chan eventlog.Change, error) {
	all, err := l.Log.Changes(ctx)
	if err != nil {
		return nil, err
	}
	chosen := make(chan eventlog.Change)
	go func() {
		defer close(chosen)
		for change := range all {
			if l.admits(ctx, change.Stream) {
				select {
				case chosen <- change:
				case <-ctx.Done():
				}
			}
		}
	}()
	return chosen, nil
}

// admits lets through a session that cannot be summed up, so that its damage is reported.
func (l *narrowedLog) admits(ctx context.Context, stream eventlog.Stream) bool {
	admitted, judged := l.verdicts.Get(stream.Session)
	if !judged {
		sum, err := projector.Summarize(ctx, l.Log, stream)
		admitted = err != nil || l.filter.Admits(sum) && (len(l.filter.Sessions) == 0 || l.named(ctx, sum))
		l.verdicts.Add(stream.Session, admitted)
	}
	return admitted
}

// named reports whether --session names the session or an ancestor of it.
func (l *narrowedLog) named(ctx context.Context, sum projector.Summary) bool {
	for range maxAncestors {
		if slices.Contains(l.filter.Sessions, sum.Session) {
			return true
		}
		head, err := l.Head(ctx, sum.Parent)
		if sum.Parent == "" || err != nil {
			break
		}
		if sum, err = projector.Summarize(ctx, l.Log, eventlog.Stream{Session: sum.Parent, Head: head}); err != nil {
			break
		}
	}
	return false
}
