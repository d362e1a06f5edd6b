package steercmd

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/console"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

type approveCommand struct {
	env        *cli.Env
	author     authorFlags
	args       string
	forSession bool
	seen       uint64
}

func newApproveCommand(env *cli.Env) *cobra.Command {
	c := &approveCommand{env: env}
	cmd := &cobra.Command{
		Use:   "approve ID [CALL]",
		Short: "Let a held call run",
		Long: `approve lets a held call run. A command that you approve is not confined: it has all of your rights.
If the user has said something since the model made the call, approve prints that. At a terminal it then asks you again.`,
		Example: "  agentlog approve 7f3a\n  agentlog approve 7f3a call_9c1e2b_4_1 --args '{\"command\": \"make test\"}'",
		Args:    cli.Args(1, 2, cli.SessionArg),
		RunE:    c.run,
	}
	cmd.Flags().StringVar(&c.args, "args", "", "run it with these arguments instead, as `JSON`")
	cmd.Flags().BoolVar(&c.forSession, "for-session", false,
		"also approve this tool's later calls that the same control holds; for the shell, only this command")
	cmd.Flags().Uint64Var(&c.seen, "seen", 0, "fail if the user has said anything after their message number `N`, or with 0, since the call")
	c.author.addTo(cmd)
	env.AddUnmaskedFlag(cmd)
	return cmd
}

func (c *approveCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	before, err := operate.Lookup(ctx, c.env, args[0]) // The log must not stay open while a person thinks.
	if err != nil {
		return err
	}
	call, err := chosenCall(before.State, projector.WaitApproval, args[1:])
	if err != nil {
		return withLastAnswer(ctx, c.env, err)
	}
	held := heldCall(before, call)
	if len(held.Unheard) > 0 {
		c.env.Notice(sessionview.Question(held, before.State.Session()))
	}
	if !cmd.Flags().Changed("seen") {
		c.seen = projector.LastSeq(held.Unheard)
		if c.seen > 0 && c.env.Interactive() && !console.Confirm(ctx, os.Stdin, c.env.Stderr, "Approve it all the same? [y/N] ") {
			return fmt.Errorf("call %s is not approved, and still waits", call)
		}
	}
	options := append(c.author.options(), runtime.Seen(c.seen))
	if cmd.Flags().Changed("args") {
		options = append(options, runtime.WithArgs(c.args))
	}
	if c.forSession {
		options = append(options, runtime.ForSession())
	}
	after, err := operate.Request(ctx, c.env, before.State.Session(), func(o *runtime.Operator, s *fold.State) error {
		return o.Approve(ctx, s.Session(), call, options...)
	})
	if err != nil {
		return err
	}
	doc := operate.Status(c.env, after)
	doc.Unheard = held.Unheard
	return operate.PrintStatus(c.env, after, doc)
}

// heldCall returns the zero value if the call does not wait for approval. Approve then says why it does not.
func heldCall(s operate.Session, call string) projector.Pending {
	all := (*projector.State)(s.State).Pending()
	for _, sum := range s.Descendants { // A child may hold a call before its parent knows.
		all = append(all, sum.Pending...)
	}
	if i := slices.IndexFunc(all, func(p projector.Pending) bool { return p.Call == call && p.Reason == projector.WaitApproval }); i >= 0 {
		return all[i]
	}
	return projector.Pending{}
}
