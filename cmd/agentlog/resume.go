package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
)

func (a *app) resumeCommand() *cobra.Command {
	var f agentFlags
	return f.addTo(&cobra.Command{
		Use:   "resume ID",
		Short: "Go on with a session: after a crash, a pause, an answer or a mended error",
		Long: `resume settles the calls that a crash left in doubt, and drives the session as run does. A session that you
started with run on this machine needs no flag again. A flag that you give changes it, and that is recorded.
Its policy file is read again, and its amendments are made again on that; --policy drops them.
A child goes on as part of its eldest ancestor, so that is what is resumed.

A session that was restored, imported or started by someone else is paused until it is resumed. The original
may have gone on, so each write that was open in the copy needs a new approval.

For a session that a service drives, resume only lifts the pause or the stop, and the service goes on with it.`,
		Example: "  agentlog resume 7f3a\n  agentlog resume 7f3a --model openai:gpt-5",
		Args:    operands(1, 1, anID),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.resume(cmd.Context(), &f, args[0]) },
	})
}

func (a *app) resume(ctx context.Context, f *agentFlags, id string) error {
	from, err := a.peek(ctx, id)
	if err == nil && from.root != from.State {
		from, err = a.peek(ctx, from.root.Session())
	}
	if err != nil {
		return err
	}
	// A copy that is not this user's own may be one that a server has adopted.
	stored := recipe.Recorded(from.State)
	if stored == nil || (stored.Served || !from.own && pausedAsCopy(from.State)) && a.leavesToServer(ctx, f, from.State) {
		return a.resumeElsewhere(ctx, f, from.State)
	}
	j := job{session: from.Session()}
	if err := a.goOn(&j, f, from); err != nil {
		return err
	}
	j.recipe.Name = from.Started().Agent
	return a.drive(ctx, j)
}

// leavesToServer reports whether serve or a worker is to go on with one of its sessions. Whether a database has workers cannot be seen,
// so there it is left to them unless it already has work that none has taken up.
func (a *app) leavesToServer(ctx context.Context, f *agentFlags, s *fold.State) bool {
	if a.onDatabase() {
		return *f == agentFlags{cmd: f.cmd} && !s.NeedsDriver()
	}
	return errors.Is(a.checkFree(ctx, s.Session()), eventlog.ErrBusy)
}

// resumeElsewhere is for a session whose agent only some other program can make.
func (a *app) resumeElsewhere(ctx context.Context, f *agentFlags, s *fold.State) error {
	theirs := fmt.Sprintf("session %s is driven by the program of agent %q", s.Session(), s.Started().Agent)
	switch {
	case s.Started().Origin != nil: // the operator says why not
	case *f != agentFlags{cmd: f.cmd}:
		return errors.New(theirs + ", and takes no other; fork goes on with a copy")
	case s.Pausing() != nil || s.Paused() != nil || s.StopReason().Resumable():
	case len(s.Waiting()) > 0:
		return errors.New(theirs + ", which goes on once its calls are answered: see approve, deny and resolve")
	case s.NeedsDriver():
		return errors.New(theirs + ", and is busy there, or will be when that runs")
	default:
		return errors.New(theirs + ", and has nothing to do; send gives it a message")
	}
	a.warnOfCopy(s)
	return a.steer(ctx, s.Session(), func(o *runtime.Operator, s *fold.State) error {
		return o.Resume(ctx, s.Session(), runtime.By(userName()))
	})
}
