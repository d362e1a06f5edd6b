package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

type labelDocument struct {
	ID     string            `json:"id"`
	Labels map[string]string `json:"labels"`
}

func (a *app) labelCommand() *cobra.Command {
	var outcome string
	cmd := &cobra.Command{
		Use:   "label ID [KEY=VALUE...]",
		Short: "Mark a session's outcome, or set other labels",
		Long: `label records labels on a session in the log, and prints all that it has. KEY= removes one.
The label outcome is passed, failed or unknown; a backtest counts its changes by it.`,
		Example: "  agentlog label 7f3a outcome=failed\n  agentlog label 7f3a ticket=4411 reviewed=",
		Args:    needs(anID),
		RunE: func(cmd *cobra.Command, args []string) error {
			if outcome != "" {
				args = append(args, projector.LabelOutcome+"="+outcome)
			}
			labels, err := plan.Labels(args[1:])
			if err != nil {
				return err
			}
			return a.label(cmd.Context(), args[0], labels)
		},
	}
	cmd.Flags().StringVar(&outcome, "outcome", "", "the same as outcome=`VALUE`")
	return cmd
}

func (a *app) label(ctx context.Context, id string, labels map[string]string) error {
	var done labelDocument
	_, err := a.operate(ctx, id, func(o *runtime.Operator, s *fold.State) (err error) {
		done.ID = s.Session()
		done.Labels, err = o.Label(ctx, done.ID, labels)
		return err
	})
	if err != nil {
		return err
	}
	return output(a, done, func() *screen.Page { return view.Labels(done.Labels) })
}
