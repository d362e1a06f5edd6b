package runcmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/launch"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
)

type resumeCommand struct {
	env   *cli.Env
	agent launch.Flags
}

func newResumeCommand(env *cli.Env) *cobra.Command {
	c := &resumeCommand{env: env}
	cmd := &cobra.Command{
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
		Args:    cli.Args(1, 1, cli.SessionArg),
		RunE:    c.run,
	}
	c.agent.AddTo(cmd)
	return cmd
}

func (c *resumeCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	from, err := operate.Lookup(ctx, c.env, args[0])
	if err == nil && from.Root != from.State {
		from, err = operate.Lookup(ctx, c.env, from.Root.Session())
	}
	if err != nil {
		return err
	}
	// Someone else's session that is paused as a copy may have been adopted by a service.
	stored := agentfile.Recorded(from.State)
	if stored == nil || (stored.IsService || !from.Own && operate.PausedAsCopy(from.State)) && c.hasService(from.State) {
		return c.resumeElsewhere(ctx, from.State)
	}
	j := &job{env: c.env, session: from.State.Session()}
	if err := j.continueFrom(&c.agent, from); err != nil {
		return err
	}
	j.config.Name = from.State.Started().Agent
	return j.drive(ctx)
}

// hasService reports whether serve or a worker will go on with the session. There is no way to see whether a database
// has workers. So there the session is left to them, unless flags were given or it already has work that no worker has
// taken up.
func (c *resumeCommand) hasService(s *fold.State) bool {
	if c.env.Log.IsDatabase() {
		return !c.agent.Given() && !s.NeedsDriver()
	}
	return c.env.Log.Served(s.Started().Agent)
}

// resumeElsewhere only lifts the pause or the stop. It is for a session that another program drives.
func (c *resumeCommand) resumeElsewhere(ctx context.Context, s *fold.State) error {
	theirs := fmt.Sprintf("session %s is driven by the program of agent %q", s.Session(), s.Started().Agent)
	switch {
	case s.Mode().Observed(): // It is an imported transcript, which Resume refuses with its own message.
	case c.agent.Given():
		return errors.New(theirs + ", and takes no other; fork goes on with a copy")
	case s.Pausing() != nil || s.Paused() != nil || s.StopReason().Resumable():
	case len(s.PendingCalls()) > 0:
		return errors.New(theirs + ", which goes on once its calls are answered: see approve, deny and resolve, or complete and send")
	case s.NeedsDriver():
		return errors.New(theirs + ", and is busy there, or will be when that runs")
	default:
		return errors.New(theirs + ", and has nothing to do; send gives it a message")
	}
	warnOfCopy(c.env, s)
	return operate.Steer(ctx, c.env, s.Session(), func(o *runtime.Operator, s *fold.State) error {
		return o.Resume(ctx, s.Session(), runtime.By(cli.UserName()))
	})
}
