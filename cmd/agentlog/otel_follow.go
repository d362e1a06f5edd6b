package main

import (
	"cmp"
	"context"
	"os/signal"
	"syscall"

	otelglobal "go.opentelemetry.io/otel"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/collector"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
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
	filter, err := a.filter.parse()
	if err != nil {
		return err
	}
	log, err := source.Narrow(ctx, attached, filter)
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
