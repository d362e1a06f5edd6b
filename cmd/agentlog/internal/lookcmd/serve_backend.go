package lookcmd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/launch"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/web"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
)

// backend is the log behind serve's page and API, with all that is held open for it.
type backend struct {
	web.Config
	api    control.Config
	isCopy bool // The log is a temporary copy of transcripts, so a change to it would be lost.
	open   cli.Closers
}

// openBackend opens what the operands and flags ask to be served. madeToken is the token if serve has generated one. It
// is masked in the log, as one from the environment is.
func (c *serveCommand) openBackend(ctx context.Context, paths []string, madeToken *string) (s *backend, err error) {
	if len(paths) == 1 && (postgres.IsURL(paths[0]) || cli.IsLogFile(paths[0])) {
		c.env.Log.Name, c.env.Log.Flag, paths = paths[0], paths[0], nil
	}
	secrets := agentfile.EnvironmentKeys()
	if madeToken != nil {
		secrets = append(secrets, *madeToken)
	}
	s = &backend{Config: web.Config{Name: c.env.Log.Name, LogFlag: c.env.Log.Flag}}
	switch {
	case c.service.NamesAgent():
		err = c.serveAgent(ctx, s, c.env.Masking(secrets))
	case len(paths) > 0:
		err = c.serveCopy(ctx, s, paths)
	default:
		err = c.serveLog(ctx, s, c.env.Masking(secrets))
	}
	if err != nil {
		return nil, errors.Join(err, s.open.Close())
	}
	if s.Operator = s.api.Operator; s.api.Runtime != nil {
		s.Operator = s.api.Runtime.Operator
	}
	return s, nil
}

// serveLog attaches to the log, so another process can still drive its sessions.
func (c *serveCommand) serveLog(ctx context.Context, s *backend, masking []runtime.Option) error {
	log, err := c.env.Log.Attach(ctx)
	if err != nil {
		return err
	}
	s.open.Add(log.Close)
	s.Log = log
	s.api.Operator, err = runtime.Operate(log, masking...)
	return err
}

// serveCopy imports the sources into a temporary log, which only this user can open.
func (c *serveCommand) serveCopy(ctx context.Context, s *backend, paths []string) error {
	set, err := c.env.Sources.Open(ctx, paths, cli.Filter{}, "reading")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "agentlog-serve")
	if err != nil {
		return err
	}
	s.open.Add(func() error { return os.RemoveAll(dir) })
	log, err := eventlog.Open(filepath.Join(dir, "copy.db"))
	if err != nil {
		return err
	}
	s.open.Add(log.Close)
	s.Log, s.Name, s.isCopy = log, strings.Join(paths, ", "), true
	sessions := 0
	notes, err := cli.ImportAll(ctx, set,
		func() (eventlog.Log, error) { return log, nil },
		func(*source.Recording, transcript.Imported) { sessions++ })
	for _, note := range notes.Broken {
		s.api.Unreadable = append(s.api.Unreadable, note)
	}
	if s.Notes, err = notes, c.env.Sources.Finish(notes, sessions, err); err == nil && sessions == 0 {
		err = errors.New("found no session to show")
	}
	return err
}

// serveAgent starts the agent, which drives the log's sessions while they are served.
func (c *serveCommand) serveAgent(ctx context.Context, s *backend, masking []runtime.Option) error {
	service, err := launch.StartService(ctx, c.env, &c.service, &s.open, masking...)
	if err == nil {
		s.Log, s.Agent, s.Drives, s.api.Runtime = service.Log, service.Agent, service.Drives, service.Runtime
	}
	return err
}
