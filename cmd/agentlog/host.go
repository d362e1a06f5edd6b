package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/cluster"
)

// hostFlags are for an agent that goes on with its sessions by itself: that of serve or worker.
type hostFlags struct {
	agentFlags
	adopt       bool
	maxSessions int
	drain       time.Duration
}

func (f *hostFlags) addTo(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.BoolVar(&f.adopt, "adopt", false, "also drive the agent's sessions that were started elsewhere, or with other settings; those from elsewhere start paused")
	flags.IntVar(&f.maxSessions, "max-sessions", 64, "on PostgreSQL, drive up to `N` sessions at once")
	flags.DurationVar(&f.drain, "drain", 25*time.Second, "on a signal, give the calls in flight this `TIME` to finish")
	return f.agentFlags.addTo(cmd)
}

func (f *hostFlags) namesAgent() bool { return f.file != "" || f.model != "" }

// hosted is an agent at work in its log.
type hosted struct {
	*runtime.Runtime
	log    eventlog.Log
	agent  string
	drives func(*fold.State) bool
}

// host drives only the sessions that were started here and with these settings, since a log may come from anyone. Closing drains.
func (a *app) host(ctx context.Context, f *hostFlags, open *closers, options ...runtime.Option) (*hosted, error) {
	if f.maxSessions < 1 {
		return nil, errors.New("--max-sessions must be at least 1")
	}
	if f.drain < 0 {
		return nil, errors.New("--drain cannot be negative")
	}
	r, err := f.over(recipe.New())
	if err != nil {
		return nil, err
	}
	r.Served = true
	built, err := a.build(ctx, r)
	if err != nil {
		return nil, err
	}
	open.add(built.Close)
	log, err := a.open(ctx)
	if err != nil {
		return nil, err
	}
	open.add(log.Close)
	if built.Agent.Recipe, err = r.Record(log, recipe.AnySession); err != nil && !f.adopt && !a.onDatabase() {
		return nil, fmt.Errorf("the agent's settings cannot be signed, so its sessions could not be told from others'; --adopt does without: %w", err)
	}
	if err := built.Bind(log); err != nil {
		return nil, err
	}
	h := &hosted{log: log, agent: r.Name, drives: func(s *fold.State) bool { return s.Started().Agent == r.Name && (f.adopt || r.Continues(s)) }}
	if options = append(options, runtime.WithSecrets(built.Secrets...), runtime.WithLogger(a.logger())); !f.adopt {
		options = append(options, runtime.Only(func(s *projector.State) bool { return r.Continues((*fold.State)(s)) }))
	} else if err := a.vetForAdoption(ctx, log, r); err != nil {
		return nil, err
	}
	drain, err := h.start(ctx, built.Agent, cluster.Config{MaxSessions: f.maxSessions, Logger: a.logger()}, options)
	if err != nil {
		return nil, err
	}
	a.warnOfIdle(ctx, h)
	open.add(func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), f.drain)
		defer cancel()
		defer time.AfterFunc(time.Second, func() { a.say("Waiting for the calls in flight. Another signal ends it at once.") }).Stop()
		if drain(ctx) != nil {
			a.say("Some calls did not finish in " + f.drain.String() + ", and were cut off. A write among them is in doubt.")
		}
		return nil
	})
	return h, nil
}

func (h *hosted) start(ctx context.Context, agent runtime.Agent, config cluster.Config, options []runtime.Option) (drain func(context.Context) error, err error) {
	database, shared := h.log.(*postgres.Log)
	if !shared {
		h.Runtime, err = runtime.Open(ctx, h.log, agent, options...)
		return h.Drain, err
	}
	worker, err := cluster.Open(ctx, database, agent, config, options...)
	if err != nil {
		return nil, err
	}
	h.Runtime = worker.Runtime
	return worker.Drain, nil
}

// warnOfIdle counts the agent's unfinished sessions that will not be driven, among as many as it can look at without holding up the start.
func (a *app) warnOfIdle(ctx context.Context, h *hosted) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	strangers, copies := 0, 0
	for stream, err := range h.log.Sessions(ctx) {
		if err != nil {
			continue
		}
		sum, err := projector.Summarize(ctx, h.log, stream)
		if err != nil || sum.Agent != h.agent || sum.StopReason != "" || sum.Parent != "" || sum.Format != "" {
			continue
		}
		switch s, err := fold.Load(ctx, h.log, stream.Session); {
		case err != nil:
		case !h.drives(s):
			strangers++
		case pausedAsCopy(s):
			copies++
		}
	}
	if strangers > 0 {
		a.say("Not driving " + screen.Count(strangers, "unfinished session") +
			" of that name from another workspace, log or account, or with other settings. --adopt would, under this agent's policy.")
	}
	if copies > 0 {
		a.say("Paused " + screen.Count(copies, "unfinished session") + " that came as a copy, since the original may have gone on. " +
			"Look each over, and then resume or cancel it.")
	}
}

// untilSignalled also ends with the signals that a service manager or a closing terminal sends. A second one ends the process at once.
func untilSignalled(ctx context.Context) context.Context {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, func() {
		stop()
		signal.Reset(os.Interrupt)
	})
	return ctx
}
