package steercmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

type resolveCommand struct {
	env    *cli.Env
	author authorFlags
	as     string
}

// resolutions are the values of --as.
var resolutions = map[string]eventlog.Outcome{"done": eventlog.OutcomeOK, "not-done": eventlog.OutcomeNotRun, "unknown": eventlog.OutcomeUnknown}

func newResolveCommand(env *cli.Env) *cobra.Command {
	c := &resolveCommand{env: env}
	cmd := &cobra.Command{
		Use:   "resolve ID [CALL] --as done|not-done|unknown",
		Short: "Say whether a call in doubt took effect",
		Long: `A call is in doubt when it started and its outcome was lost. A command outlives a run that is killed,
so not-done is accepted only once it has ended. Look at what it would have changed, and say.
The call is not run again: the model is told what you said.`,
		Example: "  agentlog resolve 7f3a --as done",
		Args:    cli.Args(1, 2, cli.SessionArg),
		RunE:    c.run,
	}
	cmd.Flags().StringVar(&c.as, "as", "", "`WHAT` happened: done, not-done or unknown")
	cli.CompleteFlag(cmd, "as", sorting.Keys(resolutions)...)
	c.author.addTo(cmd)
	env.AddUnmaskedFlag(cmd)
	return cmd
}

func (c *resolveCommand) run(cmd *cobra.Command, args []string) error {
	outcome, known := resolutions[c.as]
	if !known {
		return cli.UsageError(cmd, errors.New("resolve needs --as done, not-done or unknown"))
	}
	err := operate.Steer(cmd.Context(), c.env, args[0], func(o *runtime.Operator, s *fold.State) error {
		call, err := chosenCall(s, projector.WaitInDoubt, args[1:])
		if err != nil {
			return err
		}
		return o.Resolve(cmd.Context(), s.Session(), call, outcome, c.author.options()...)
	})
	return withLastAnswer(cmd.Context(), c.env, withoutWhy(err, "answer"))
}
