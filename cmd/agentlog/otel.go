package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/collector"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/projector/otel"
	"github.com/agentlog/agentlog/replay/source"
)

type otelFlags struct {
	endpoint        string
	content, follow bool
}

func (a *app) otelCommand() *cobra.Command {
	var f otelFlags
	cmd := a.chooses(&cobra.Command{
		Use:   "otel [SOURCE...]",
		Short: "Send sessions to an OpenTelemetry collector, as spans and metrics",
		Long: `otel sends GenAI spans and metrics over OTLP/HTTP. A session always gives the same ids and times.
Headers, certificates and the service's name come from the standard OTEL_* variables.

With --follow it sends what is recorded in the log from now on, until it is interrupted.`,
		Example: "  agentlog otel --endpoint http://localhost:4318 --since 7d\n  agentlog otel --endpoint http://localhost:4318 --follow",
		RunE:    func(cmd *cobra.Command, paths []string) error { return a.otel(cmd, paths, f) },
	})
	cmd.Flags().StringVar(&f.endpoint, "endpoint", "", "the collector's base `URL` (default $OTEL_EXPORTER_OTLP_ENDPOINT)")
	cmd.Flags().BoolVar(&f.content, "content", false, "also send prompts, messages, arguments, results and the text of errors")
	cmd.Flags().BoolVarP(&f.follow, "follow", "f", false, "send what is recorded from now on, and not what is there")
	return cmd
}

func (a *app) otel(cmd *cobra.Command, paths []string, f otelFlags) error {
	if f.follow && len(paths) > 1 {
		return usageError(cmd, errors.New("--follow takes one log"))
	}
	to, err := collector.Open(cmd.Context(), f.endpoint, f.follow)
	if errors.Is(err, collector.ErrNoEndpoint) {
		return usageError(cmd, err)
	} else if err != nil {
		return err
	}
	to.Config.Content, to.Config.Logger = f.content, a.logger()
	exporter, err := otel.New(to.Config)
	if err != nil {
		return err
	}
	if f.follow {
		return a.followToCollector(cmd.Context(), paths, exporter, to)
	}
	return a.sendToCollector(cmd.Context(), paths, exporter, to)
}

func (a *app) sendToCollector(ctx context.Context, paths []string, exporter *otel.Exporter, to *collector.Collector) error {
	set, err := a.sources(ctx, paths, "sending")
	if err != nil {
		return err
	}
	set.Copies = source.DistinctCopies
	var (
		done     view.OTelDocument
		sessions int
	)
	notes, err := source.Each(ctx, set, func(r *source.Recording) error {
		report, err := exporter.Export(ctx, r.ID, r.Events(ctx))
		switch done.Add(report); {
		case err == nil:
			sessions++
		case isUnreadable(err):
			return r.Broken(err)
		default:
			return fmt.Errorf("stopped at session %s, after %s: %w", r.ID, screen.Count(sessions, "session"), err)
		}
		return nil
	})
	if err := a.tell(notes, sessions, err); err != nil {
		return err
	}
	done.Sessions, done.Files = &sessions, view.FilesOf(notes)
	return cmp.Or(a.finishSending(ctx, to, &done, notes), unreadable(notes))
}

// finishSending tells of the spans even if the metrics are then refused.
func (a *app) finishSending(ctx context.Context, to *collector.Collector, done *view.OTelDocument, notes source.Notes) error {
	refused := to.Flush(ctx)
	done.Metrics = to.Config.Meters != nil && refused == nil
	return cmp.Or(output(a, done, func() *screen.Page { return view.OTel(done, notes) }), refused)
}
