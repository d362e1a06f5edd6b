package runcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/console"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/launch"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// drive runs the job until the session can go no further, and reports where it stands. It builds the agent before it
// opens the log, so that a mistake in the agent's settings leaves no trace in the log.
func (j *job) drive(ctx context.Context) (err error) {
	open, mode := j.openReserved, runtime.OnDemand()
	if j.detached { // Recording only appends, and a service may take the session up at once.
		open, mode, err = j.env.Log.AttachOrCreate, runtimeext.Dispatched(), eventlog.CheckSessionID(j.session)
	} else {
		err = checkFree(ctx, j.env, j.session)
	}
	if err != nil {
		return err
	}
	j.config.IsService = j.detached
	built, err := launch.Build(ctx, j.env, j.config)
	if err != nil {
		return err
	}
	defer built.Close()
	log, err := open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(log.Close(), err) }()
	from, err := j.loadAndPlanPolicy(ctx, log, built.Agent.Policy)
	if err != nil {
		return err
	}
	if from != nil && j.fork == nil {
		warnOfCopy(j.env, from)
	}
	if built.Agent.Recipe, err = j.config.Record(log, j.session); err != nil {
		j.env.PrintError(fmt.Errorf("the session's settings cannot be signed, so resuming it will take flags: %w", err))
	}
	if err := built.Bind(log); err != nil {
		return err
	}
	quiet := runtime.WithLogger(slog.New(slog.DiscardHandler)) // Every error is also returned to a caller here.
	rt, err := runtime.Open(ctx, log, built.Agent, runtime.WithSecrets(built.Secrets...), runtimeext.LimitsFrom((*controls.Policy)(j.policy)), mode, quiet)
	if err != nil {
		return err
	}
	if j.detached {
		return cmp.Or(j.detach(ctx, log, rt), rt.Close())
	}
	runErr := j.prepare(ctx, log, rt, built)
	if runErr == nil {
		runErr = j.console(log, rt).Run(ctx, func(ctx context.Context) error { return j.begin(ctx, rt) })
	}
	if err := cmp.Or(rt.Close(), runErr); err != nil && !errors.Is(err, console.ErrTerminated) {
		return err
	}
	return j.report(context.WithoutCancel(ctx), log, runErr != nil)
}

// detach records a new session, and leaves it to the service that drives its agent.
func (j *job) detach(ctx context.Context, log eventlog.Log, rt *runtime.Runtime) error {
	if err := rt.Post(ctx, j.session, j.message, append(j.start, runtime.First())...); err != nil {
		return err
	}
	s, err := operate.Load(ctx, log, j.session)
	if err != nil {
		return err
	}
	doc := operate.Status(j.env, s)
	doc.Next = []string{sessionview.NextCommands{Log: j.env.Log.Flag, Root: j.session}.Tail()}
	return operate.PrintStatus(j.env, s, doc)
}

func (j *job) console(log eventlog.Log, rt *runtime.Runtime) *console.Console {
	c := &console.Console{
		Runtime: rt, Log: log, Session: j.session, Workspace: j.config.Workspace,
		By: cli.UserName(), Text: j.env.Stdout, Progress: j.env.Stderr,
	}
	if j.env.JSON {
		c.Text = io.Discard
	}
	if j.env.Interactive() {
		c.Keyboard = os.Stdin
	}
	return c
}

// report prints where the session stands, and returns the exit code for that.
func (j *job) report(ctx context.Context, log eventlog.Log, terminated bool) error {
	s, err := operate.Load(ctx, log, j.session)
	if err != nil {
		return err
	}
	agentfile.SignHeads(ctx, log, s.Root)
	doc := operate.Status(j.env, s)
	if j.env.JSON {
		err = screen.PrintJSON(j.env.Stdout, doc)
	} else {
		if doc.Result != nil {
			err = screen.PrintJSON(j.env.Stdout, doc.Result)
		}
		_, _ = io.WriteString(j.env.Stderr, "\n") // There is nowhere left to report a failure.
		j.env.Notice(sessionview.Status(s.State, s.Descendants, doc))
	}
	switch {
	case err != nil || doc.Status == projector.StatusCompleted:
		return err
	case terminated:
		return cli.ExitInterrupted
	case doc.StopReason != nil:
		return cli.ExitFound
	}
	return cli.ExitWaiting
}

// warnOfCopy tells the person who resumes a copy of a session what that means.
func warnOfCopy(env *cli.Env, s *fold.State) {
	if operate.PausedAsCopy(s) {
		env.Warn(fold.CopiedSession + " Its approvals are withdrawn, and each write that was open in it needs a new one.")
	}
}
