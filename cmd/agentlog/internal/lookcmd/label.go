package lookcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

type labelCommand struct {
	env     *cli.Env
	outcome string
	by      string
}

type labelDocument struct {
	ID     string            `json:"id"`
	Labels map[string]string `json:"labels"`
}

func newLabelCommand(env *cli.Env) *cobra.Command {
	c := &labelCommand{env: env}
	cmd := &cobra.Command{
		Use:   "label ID [KEY=VALUE...]",
		Short: "Mark a session's outcome, or set other labels",
		Long: `label records labels on a session in the log, and prints all that it has. KEY= removes one.
The label outcome is passed, failed or unknown; a backtest counts its changes by it.`,
		Example: "  agentlog label 7f3a outcome=failed\n  agentlog label 7f3a ticket=4411 reviewed=",
		Args:    cli.NeedsArgs(cli.SessionArg),
		RunE:    c.run,
	}
	cmd.Flags().StringVar(&c.outcome, "outcome", "", "the same as outcome=`VALUE`")
	cli.CompleteFlag(cmd, "outcome", projector.Passed, projector.Failed, projector.Unknown)
	cli.AddByFlag(cmd, &c.by)
	env.AddUnmaskedFlag(cmd)
	return cmd
}

func (c *labelCommand) run(cmd *cobra.Command, args []string) error {
	if c.outcome != "" {
		args = append(args, projector.LabelOutcome+"="+c.outcome)
	}
	labels, err := plan.Labels(args[1:])
	if err != nil {
		return err
	}
	return c.label(cmd.Context(), args[0], labels)
}

func (c *labelCommand) label(ctx context.Context, id string, labels map[string]string) error {
	var done labelDocument
	_, err := operate.Request(ctx, c.env, id, func(o *runtime.Operator, s *fold.State) (err error) {
		done.ID = s.Session()
		done.Labels, err = o.Label(ctx, done.ID, labels, cli.By(c.by))
		return err
	})
	if err != nil {
		return err
	}
	return cli.Print(c.env, done, func() *screen.Page { return labelsPage(done.Labels) })
}

func labelsPage(labels map[string]string) *screen.Page {
	p := new(screen.Page)
	for _, key := range sorting.Keys(labels) {
		p.Line(screen.Name(key), screen.Plain("="+labels[key]))
	}
	if len(labels) == 0 {
		p.Line(screen.Plain("No labels."))
	}
	return p
}
