package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/console"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

type approveFlags struct {
	author     authorFlags
	args       string
	forSession bool
	seen       uint64
}

func (a *app) approveCommand() *cobra.Command {
	var f approveFlags
	cmd := &cobra.Command{
		Use:   "approve ID [CALL]",
		Short: "Let a held call run",
		Long: `approve lets a held call run. A command that you approve is not confined: it has all of your rights.
If the user has said something since the model made the call, approve prints that. At a terminal it then asks you again.`,
		Example: "  agentlog approve 7f3a\n  agentlog approve 7f3a call_9c1e2b_4_1 --args '{\"command\": \"make test\"}'",
		Args:    operands(1, 2, anID),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.approve(cmd, args, &f) },
	}
	cmd.Flags().StringVar(&f.args, "args", "", "run it with these arguments instead, as `JSON`")
	cmd.Flags().BoolVar(&f.forSession, "for-session", false, "also approve this tool's later calls that the same control holds; for the shell, only this command")
	cmd.Flags().Uint64Var(&f.seen, "seen", 0, "fail if the user has said anything after their message number `N`, or with 0, since the call")
	return f.author.addTo(cmd)
}

func (a *app) approve(cmd *cobra.Command, args []string, f *approveFlags) error {
	ctx := cmd.Context()
	before, err := a.peek(ctx, args[0]) // It closes the log, which must not stay open while a person thinks.
	if err != nil {
		return err
	}
	call, err := chosenCall(before.State, projector.WaitApproval, args[1:])
	if err != nil {
		return err
	}
	held := heldCall(before, call)
	if len(held.Unheard) > 0 {
		_ = view.Question(held, before.Session()).Print(a.stderr) // there is nowhere left to report to
	}
	if !cmd.Flags().Changed("seen") {
		f.seen = projector.LastSeq(held.Unheard)
		if f.seen > 0 && a.hasTerminal() && !console.Agrees(ctx, os.Stdin, a.stderr, "Approve it all the same? [y/N] ") {
			return fmt.Errorf("call %s is not approved, and still waits", call)
		}
	}
	options := append(f.author.options(), runtime.Seen(f.seen))
	if cmd.Flags().Changed("args") {
		options = append(options, runtime.WithArgs(f.args))
	}
	if f.forSession {
		options = append(options, runtime.ForSession())
	}
	after, err := a.operate(ctx, before.Session(), func(o *runtime.Operator, s *fold.State) error {
		return o.Approve(ctx, s.Session(), call, options...)
	})
	if err != nil {
		return err
	}
	doc := a.standing(after)
	doc.Unheard = held.Unheard
	return output(a, doc, func() *screen.Page { return view.Standing(after.State, after.below, doc) })
}

// heldCall is empty if the call does not wait for approval. The runtime then says why.
func heldCall(s found, call string) projector.Pending {
	all := (*projector.State)(s.State).Pending()
	for _, sum := range s.below { // A child may hold a call before its parent knows.
		all = append(all, sum.Pending...)
	}
	if i := slices.IndexFunc(all, func(p projector.Pending) bool { return p.Call == call && p.Reason == projector.WaitApproval }); i >= 0 {
		return all[i]
	}
	return projector.Pending{}
}

// hasTerminal reports whether there is a person to ask.
func (a *app) hasTerminal() bool { return screen.IsTerminal(os.Stdin) && screen.IsTerminal(a.stderr) }
