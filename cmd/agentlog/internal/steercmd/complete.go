package steercmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

type completeCommand struct {
	env             *cli.Env
	author          authorFlags
	result, failure string
}

func newCompleteCommand(env *cli.Env) *cobra.Command {
	c := &completeCommand{env: env}
	cmd := &cobra.Command{
		Use:   "complete ID [CALL] --result TEXT",
		Short: "Give a suspended call its result",
		Long: `A tool may suspend its call until something outside has finished. complete gives the model that call's result,
or with --error, its failure. A TEXT of - is read from standard input. Name the CALL in a script: the same
result again then changes nothing, and another is an error. One that comes after the deadline is only kept in the log.`,
		Example: `  agentlog complete 7f3a --result "The refund was paid."`,
		Args:    cli.Args(1, 2, cli.SessionArg),
		RunE:    c.run,
	}
	cmd.Flags().StringVar(&c.result, "result", "", "the `TEXT` that the call has returned")
	cmd.Flags().StringVar(&c.failure, "error", "", "the `TEXT` with which the call has failed")
	c.author.addTo(cmd)
	env.AddUnmaskedFlag(cmd)
	return cmd
}

func (c *completeCommand) run(cmd *cobra.Command, args []string) error {
	if (c.result == "") == (c.failure == "") {
		return cli.UsageError(cmd, errors.New("complete needs either --result or --error, with a text"))
	}
	text, err := cli.ReadMessage(cmd.Context(), []string{c.result + c.failure})
	if err != nil {
		return err
	}
	var result any = text
	if c.failure != "" {
		result = errors.New(text)
	}
	return operate.Steer(cmd.Context(), c.env, args[0], func(o *runtime.Operator, s *fold.State) error {
		call, err := chosenCall(s, projector.WaitCompletion, args[1:])
		if err != nil {
			return err
		}
		return o.Complete(cmd.Context(), s.Session(), call, result, c.author.options()...)
	})
}
