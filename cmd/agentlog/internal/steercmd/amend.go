package steercmd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

type amendCommand struct {
	env          *cli.Env
	author       authorFlags
	file         string
	revoke, lift bool
	set, without []string
}

func newAmendCommand(env *cli.Env) *cobra.Command {
	c := &amendCommand{env: env}
	cmd := &cobra.Command{
		Use:   "amend ID",
		Short: "Change a session's budget, or what it may do",
		Long: `amend edits the session's policy from here on. The calls that have not started are judged again.
A session that its budget has stopped goes on once it is also resumed.`,
		Example: "  agentlog amend 7f3a --set budget.turns=200\n  agentlog amend 7f3a --set 'rules.no-shell={tool: shell, then: deny}'",
		Args:    cli.Args(1, 1, cli.SessionArg),
		RunE:    c.run,
	}
	cmd.Flags().StringVar(&c.file, "policy", "", "put the policy in this `FILE`, or a built-in one, in place of the session's")
	cmd.Flags().StringArrayVar(&c.set, "set", nil, "change one `KEY=VALUE` of the policy; may be repeated")
	cmd.Flags().StringArrayVar(&c.without, "without", nil, "remove this `CONTROL`; may be repeated")
	cmd.Flags().BoolVar(&c.revoke, "revoke", false,
		"withdraw the approvals given with --for-session, and those of calls that have not started")
	cmd.Flags().BoolVar(&c.lift, "lift", false, "let a guarded session go on after a stop, with its policy as it is")
	c.author.addTo(cmd)
	env.AddUnmaskedFlag(cmd)
	return cmd
}

func (c *amendCommand) run(cmd *cobra.Command, args []string) error {
	edits, err := plan.Edits(c.without, c.set)
	if err != nil {
		return err
	}
	if c.file != "" {
		whole, err := policyfile.Load(c.file)
		if err != nil {
			return err
		}
		edits = slices.Insert(edits, 0, policy.Replace(whole))
	}
	if len(edits) == 0 && !c.revoke && !c.lift {
		return cli.UsageError(cmd, errors.New("amend needs --set, --without, --policy or --revoke"))
	}
	options := c.author.options()
	if c.revoke {
		options = append(options, runtime.Revoking())
	}
	return operate.Steer(cmd.Context(), c.env, args[0], func(o *runtime.Operator, s *fold.State) error {
		if c.lift && !s.Guarded() {
			return fmt.Errorf("session %s is not guarded, so --lift does not apply; resume takes it up again", s.Session())
		}
		return o.Amend(cmd.Context(), s.Session(), edits, options...)
	})
}
