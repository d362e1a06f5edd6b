package launch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/cluster"
)

// ServiceFlags configure an agent that takes up its sessions by itself: that of serve or worker.
type ServiceFlags struct {
	Flags
	Adopt       bool
	MaxSessions int
	drain       time.Duration
}

// AddTo adds the flags to a command.
func (f *ServiceFlags) AddTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.Adopt, "adopt", false, "also drive the agent's sessions that were started elsewhere, or with other settings; those from elsewhere start paused")
	flags.IntVar(&f.MaxSessions, "max-sessions", 64, "on PostgreSQL, drive up to `N` sessions at once")
	flags.DurationVar(&f.drain, "drain", 25*time.Second, "on a signal, give the calls in flight this `TIME` to finish")
	f.Flags.AddTo(cmd)
}

// Service is an agent at work in its log.
type Service struct {
	Runtime *runtime.Runtime
	Log     eventlog.Log
	Agent   string
	// Drives reports whether the service would drive a session.
	Drives func(*fold.State) bool
}

// StartService builds the agent, opens the log, and starts to drive the agent's sessions. A log may come from anyone,
// so without --adopt it drives only those that were started here and with the same settings.
//
// It adds all that it opens to open, even if it fails. Closing that first gives the calls in flight time to finish.
func StartService(ctx context.Context, env *cli.Env, f *ServiceFlags, open *cli.Closers, options ...runtime.Option) (*Service, error) {
	if f.MaxSessions < 1 {
		return nil, errors.New("--max-sessions must be at least 1")
	}
	if f.drain < 0 {
		return nil, errors.New("--drain cannot be negative")
	}
	r, err := f.Apply(agentfile.New())
	if err != nil {
		return nil, err
	}
	r.IsService = true
	built, err := Build(ctx, env, r)
	if err != nil {
		return nil, err
	}
	open.Add(built.Close)
	log, err := env.Log.Share(ctx)
	if err != nil {
		return nil, err
	}
	open.Add(log.Close)
	if built.Agent.Recipe, err = r.Record(log, agentfile.AnySession); err != nil && !f.Adopt && !env.Log.IsDatabase() {
		return nil, fmt.Errorf("the agent's settings cannot be signed, so its sessions could not be told from others'; --adopt does without: %w", err)
	}
	if err := built.Bind(log); err != nil {
		return nil, err
	}
	service := &Service{Log: log, Agent: r.Name, Drives: func(s *fold.State) bool {
		return s.Started().Agent == r.Name && (f.Adopt || r.MayDrive(s))
	}}
	if options = append(options, runtime.WithSecrets(built.Secrets...), runtime.WithLogger(env.Logger())); !f.Adopt {
		options = append(options, runtime.Only(func(s *projector.State) bool { return r.MayDrive((*fold.State)(s)) }))
	} else if err := markBeforeAdopting(ctx, env, log, r); err != nil {
		return nil, err
	}
	drain, err := service.start(ctx, built.Agent, cluster.Config{MaxSessions: f.MaxSessions, Logger: env.Logger()}, options)
	if err != nil {
		return nil, err
	}
	service.warnOfUndriven(ctx, env)
	open.Add(func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), f.drain)
		defer cancel()
		defer time.AfterFunc(time.Second, func() { env.Warn("Waiting for the calls in flight. Another signal ends it at once.") }).Stop()
		if drain(ctx) != nil {
			env.Warn("Some calls did not finish in " + f.drain.String() + ", and were cut off. A write among them is in doubt.")
		}
		return nil
	})
	return service, nil
}

// start opens a plain runtime on a file, and a worker of the cluster on a database.
func (s *Service) start(
	ctx context.Context, agent runtime.Agent, config cluster.Config, options []runtime.Option,
) (drain func(context.Context) error, err error) {
	database, shared := s.Log.(*postgres.Log)
	if !shared {
		s.Runtime, err = runtime.Open(ctx, s.Log, agent, options...)
		return s.Runtime.Drain, err
	}
	worker, err := cluster.Open(ctx, database, agent, config, options...)
	if err != nil {
		return nil, err
	}
	s.Runtime = worker.Runtime
	return worker.Drain, nil
}

// warnOfUndriven counts the agent's unfinished sessions that the service will not drive. It gives up after a moment, so
// that a large log does not delay the start.
func (s *Service) warnOfUndriven(ctx context.Context, env *cli.Env) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	foreign, copies := 0, 0
	for stream, err := range s.Log.Sessions(ctx) {
		if err != nil {
			continue
		}
		sum, err := projector.Summarize(ctx, s.Log, stream)
		if err != nil || sum.Agent != s.Agent || sum.StopReason != "" || sum.Parent != "" || sum.Observed() {
			continue
		}
		switch state, err := fold.Load(ctx, s.Log, stream.Session); {
		case err != nil:
		case !s.Drives(state):
			foreign++
		case operate.PausedAsCopy(state):
			copies++
		}
	}
	if foreign > 0 {
		env.Warn("Not driving " + screen.Count(foreign, "unfinished session") +
			" of that name from another workspace, log or account, or with other settings. --adopt would, under this agent's policy.")
	}
	if copies > 0 {
		env.Warn("Paused " + screen.Count(copies, "unfinished session") + " that came as a copy, since the original may have gone on. " +
			"Look each over, and then resume or cancel it.")
	}
}
