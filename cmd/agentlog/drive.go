package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/user"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/console"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// drive makes the agent before it opens the log, so that a mistake in the one leaves no trace in the other.
func (a *app) drive(ctx context.Context, j job) (err error) {
	open, mode := a.open, runtime.OnDemand()
	if j.detached { // it only appends, which it can while another process drives the log
		open, mode, err = a.attachOrCreate, runtime.Dispatched(), eventlog.CheckSessionID(j.session)
	} else {
		err = a.checkFree(ctx, j.session)
	}
	if err != nil {
		return err
	}
	j.recipe.Served = j.detached
	built, err := a.build(ctx, j.recipe)
	if err != nil {
		return err
	}
	defer built.Close()
	log, err := open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(log.Close(), err) }()
	from, err := j.takeUp(ctx, log, built.Agent.Policy)
	if err != nil {
		return err
	}
	if from != nil && j.fork == nil {
		a.warnOfCopy(from)
	}
	if built.Agent.Recipe, err = j.recipe.Record(log, j.session); err != nil {
		a.complain(fmt.Errorf("the session's settings cannot be signed, so resuming it will take flags: %w", err))
	}
	if err := built.Bind(log); err != nil {
		return err
	}
	quiet := runtime.WithLogger(slog.New(slog.DiscardHandler)) // there is always a caller to get the error
	rt, err := runtime.Open(ctx, log, built.Agent, runtime.WithSecrets(built.Secrets...), runtime.LimitsFrom(j.inForce), mode, quiet)
	if err != nil {
		return err
	}
	if j.detached {
		return cmp.Or(a.detach(ctx, log, rt, &j), rt.Close())
	}
	runErr := j.prepare(ctx, log, rt, built)
	if runErr == nil {
		runErr = a.consoleFor(log, rt, &j).Run(ctx, func(ctx context.Context) error { return j.begin(ctx, rt) })
	}
	if err := cmp.Or(rt.Close(), runErr); err != nil && !errors.Is(err, console.ErrTerminated) {
		return err
	}
	return a.conclude(context.WithoutCancel(ctx), log, j.session, runErr != nil)
}

func (a *app) build(ctx context.Context, r *recipe.Recipe) (*recipe.Built, error) {
	r.Hide(a.logSecrets()...)
	return r.Build(ctx, a.log)
}

// detach records a new session, and leaves it to whoever drives its agent's.
func (a *app) detach(ctx context.Context, log eventlog.Log, rt *runtime.Runtime, j *job) error {
	if err := rt.Post(ctx, j.session, j.message, append(j.start, runtime.First())...); err != nil {
		return err
	}
	s, err := load(ctx, log, j.session)
	if err != nil {
		return err
	}
	doc := a.standing(s)
	doc.Next = []string{view.Commands{Log: a.logFlag, Root: j.session}.Tail()}
	return output(a, doc, func() *screen.Page { return view.Standing(s.State, s.below, doc) })
}

func (a *app) consoleFor(log eventlog.Log, rt *runtime.Runtime, j *job) *console.Console {
	c := &console.Console{Runtime: rt, Log: log, Session: j.session, Workspace: j.recipe.Workspace, By: userName(), Text: a.stdout, Progress: a.stderr}
	if a.json {
		c.Text = io.Discard
	}
	if a.hasTerminal() {
		c.Keyboard = os.Stdin
	}
	return c
}

// conclude reports where the session stands, and gives the exit code for that.
func (a *app) conclude(ctx context.Context, log eventlog.Log, session string, terminated bool) error {
	s, err := load(ctx, log, session)
	if err != nil {
		return err
	}
	recipe.Vouch(ctx, log, s.root)
	doc := a.standing(s)
	if a.json {
		err = screen.PrintJSON(a.stdout, doc)
	} else {
		if doc.Result != nil {
			err = screen.PrintJSON(a.stdout, doc.Result)
		}
		_, _ = io.WriteString(a.stderr, "\n") // there is nowhere left to report to
		_ = view.Standing(s.State, s.below, doc).Print(a.stderr)
	}
	switch {
	case err != nil || doc.Status == projector.StatusCompleted:
		return err
	case terminated:
		return exitInterrupted
	case doc.StopReason != nil:
		return exitFound
	}
	return exitWaiting
}

func (a *app) standing(s found) view.RunDocument {
	stored := recipe.Recorded(s.root)
	return view.RunOf(s.State, s.below, a.log, view.Commands{Log: a.logFlag, Resumes: stored != nil && (!stored.Served || !a.onDatabase()), Root: s.root.Session()})
}

func newSessionID() string { return strings.ToLower(ulid.Make().String()) }

func userName() string {
	if me, err := user.Current(); err == nil {
		return me.Username
	}
	return os.Getenv("USER")
}
