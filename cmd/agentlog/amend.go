package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

func (a *app) amendCommand() *cobra.Command {
	var (
		author       authorFlags
		file         string
		revoke       bool
		set, without []string
	)
	cmd := &cobra.Command{
		Use:   "amend ID",
		Short: "Change a session's budget, or what it may do",
		Long: `amend edits the session's policy from here on. The calls that have not started are judged again.
A session that its budget has stopped goes on once it is also resumed.`,
		Example: "  agentlog amend 7f3a --set budget.turns=200\n  agentlog amend 7f3a --set 'rules.no-shell={tool: shell, then: deny}'",
		Args:    operands(1, 1, anID),
		RunE: func(cmd *cobra.Command, args []string) error {
			edits, err := plan.Edits(without, set)
			if err != nil {
				return err
			}
			if file != "" {
				whole, err := policyfile.Load(file)
				if err != nil {
					return err
				}
				edits = slices.Insert(edits, 0, policy.Replace(whole))
			}
			if len(edits) == 0 && !revoke {
				return usageError(cmd, errors.New("amend needs --set, --without, --policy or --revoke"))
			}
			options := author.options()
			if revoke {
				options = append(options, runtime.Revoking())
			}
			return a.steer(cmd.Context(), args[0], func(o *runtime.Operator, s *fold.State) error {
				return o.Amend(cmd.Context(), s.Session(), edits, options...)
			})
		},
	}
	cmd.Flags().StringVar(&file, "policy", "", "put the policy in this `FILE`, or a built-in one, in place of the session's")
	cmd.Flags().StringArrayVar(&set, "set", nil, "change one `KEY=VALUE` of the policy; may be repeated")
	cmd.Flags().StringArrayVar(&without, "without", nil, "remove this `CONTROL`; may be repeated")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "withdraw the approvals given with --for-session, and those of calls that have not started")
	return author.addTo(cmd)
}
