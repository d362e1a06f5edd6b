package replaycmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/collector"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/telemetry"
	"github.com/agentlog/agentlog/replay/source"
)

type otelCommand struct {
	env             *cli.Env
	filter          cli.Filter
	endpoint        string
	content, follow bool
}

func newOTelCommand(env *cli.Env) *cobra.Command {
	c := &otelCommand{env: env}
	cmd := &cobra.Command{
		Use:   "otel [SOURCE...]",
		Short: "Send sessions to an OpenTelemetry collector, as spans and metrics",
		Long: `otel sends GenAI spans and metrics over OTLP/HTTP. A session always gives the same ids and times.
Headers, certificates and the service's name come from the standard OTEL_* variables.

With --follow it sends what is recorded in the log from now on, until it is interrupted.`,
		Example: "  agentlog otel --endpoint http://localhost:4318 --since 7d\n  agentlog otel --endpoint http://localhost:4318 --follow",
		RunE:    c.run,
	}
	c.filter.AddTo(cmd)
	cmd.Flags().StringVar(&c.endpoint, "endpoint", "", "the collector's base `URL` (default $OTEL_EXPORTER_OTLP_ENDPOINT)")
	cmd.Flags().BoolVar(&c.content, "content", false, "also send prompts, messages, arguments, results and the text of errors")
	cmd.Flags().BoolVarP(&c.follow, "follow", "f", false, "send what is recorded from now on, and not what is there")
	return cmd
}

func (c *otelCommand) run(cmd *cobra.Command, paths []string) error {
	if c.follow && len(paths) > 1 {
		return cli.UsageError(cmd, errors.New("--follow takes one log"))
	}
	to, err := collector.Open(c.endpoint, c.follow, c.env.Logger())
	if errors.Is(err, collector.ErrNoEndpoint) {
		return cli.UsageError(cmd, err)
	} else if err != nil {
		return err
	}
	to.Config.Content = c.content
	exporter := telemetry.New(to.Config)
	if c.follow {
		return c.followLog(cmd.Context(), paths, exporter, to)
	}
	return c.sendRecorded(cmd.Context(), paths, exporter, to)
}

func (c *otelCommand) sendRecorded(ctx context.Context, paths []string, exporter *telemetry.Exporter, to *collector.Collector) error {
	set, err := c.env.Sources.Open(ctx, paths, c.filter, "sending")
	if err != nil {
		return err
	}
	set.Copies = source.DistinctCopies
	var (
		done     otelDocument
		sessions int
	)
	notes, err := source.Each(ctx, set, func(r *source.Recording) error {
		report, err := exporter.Export(ctx, r.ID, r.Events(ctx))
		switch done.add(report); {
		case err == nil:
			sessions++
		case cli.IsUnreadable(err):
			return r.Broken(err)
		default:
			return fmt.Errorf("stopped at session %s, after %s: %w", r.ID, screen.Count(sessions, "session"), err)
		}
		return nil
	})
	if err := c.env.Sources.Finish(notes, sessions, err); err != nil {
		return err
	}
	done.Sessions, done.Files = &sessions, view.FilesOf(notes)
	return cmp.Or(c.finish(ctx, to, &done, notes), cli.ExitIfUnreadable(notes))
}

// followLog sends what is recorded from now on, until a signal comes.
func (c *otelCommand) followLog(ctx context.Context, paths []string, exporter *telemetry.Exporter, to *collector.Collector) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM) // A service manager sends this.
	defer stop()
	if len(paths) > 0 {
		c.env.Log.Name = paths[0]
	}
	attached, err := c.env.Log.Attach(ctx)
	if err != nil {
		return err
	}
	defer attached.Close()
	filter, err := c.filter.Parse()
	if err != nil {
		return err
	}
	log, err := source.Narrow(ctx, attached, filter)
	if err != nil {
		return err
	}
	wait, err := exporter.Follow(ctx, log)
	if err != nil {
		return err
	}
	to.Config.Logger.Info("following the log", "log", c.env.Log.Name)
	report, err := wait()
	var done otelDocument
	done.add(report)
	if unsent := c.finish(context.WithoutCancel(ctx), to, &done, source.Notes{}); unsent != nil {
		c.env.PrintError(unsent) // After a signal, main prints no error.
	}
	return cmp.Or[error](err, cli.ExitInterrupted)
}

// finish sends the metrics and prints the result. The spans are reported even if the collector refuses the metrics.
func (c *otelCommand) finish(ctx context.Context, to *collector.Collector, done *otelDocument, notes source.Notes) error {
	refused := to.Flush(ctx)
	done.Metrics = to.Config.Record != nil && refused == nil
	return cmp.Or(cli.Print(c.env, done, func() *screen.Page { return otelPage(done, notes) }), refused)
}

type otelDocument struct {
	// Sessions is nil if a log was followed.
	Sessions *int `json:"sessions"`
	Spans    int  `json:"spans"`
	Untimed  int  `json:"spans_without_times"`
	Lost     int  `json:"spans_lost"`
	Metrics  bool `json:"metrics_sent"`
	view.Files
}

func (d *otelDocument) add(r telemetry.Report) {
	d.Spans, d.Untimed, d.Lost = d.Spans+r.Sent, d.Untimed+r.Untimed, d.Lost+r.Lost
}

func otelPage(d *otelDocument, notes source.Notes) *screen.Page {
	p, sent := new(screen.Page), screen.Count(d.Spans, "span")
	if d.Metrics {
		sent += " and the metrics"
	}
	switch {
	case d.Sessions == nil:
		p.Line(screen.Plainf("Sent %s.", sent))
	case *d.Sessions == 0:
		p.Line(screen.Caution("No session matched, so nothing was sent."))
	default:
		p.Line(screen.Plainf("Sent %s of %s.", sent, screen.Count(*d.Sessions, "session")))
	}
	if d.Untimed > 0 {
		p.Line(screen.Caution("Left out " + screen.Count(d.Untimed, "span") + " with no recorded time."))
	}
	if d.Lost > 0 {
		p.Line(screen.Bad("Lost "+screen.Count(d.Lost, "span")+"."), screen.Plain(" Without --follow, otel sends sessions again."))
	}
	view.AddFileCounts(p, notes)
	return p
}
