package upkeepcmd

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/project"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/logfile"
	"github.com/agentlog/agentlog/internal/realpath"
)

type migrateCommand struct {
	env   *cli.Env
	leave bool
}

type migrateDocument struct {
	whereDocument
	Moved bool `json:"moved"`
}

func newMigrateCommand(env *cli.Env) *cobra.Command {
	c := &migrateCommand{env: env}
	cmd := &cobra.Command{
		Use:   "migrate FILE",
		Short: "Move a log out of the workspace, to be the project's default log",
		Long: `migrate moves the whole log, with its memory and its kill switch, into the state folder. It never replaces
a log: if the project has one, the subfolder that holds FILE becomes a project of its own.`,
		Example: "  agentlog migrate agentlog.db\n  agentlog migrate agentlog.db --leave",
		Args:    cli.Args(1, 1, "the log to move"),
		RunE:    c.run,
	}
	cmd.Flags().BoolVar(&c.leave, "leave", false, "leave the file where it is, and go on without it")
	return cmd
}

func (c *migrateCommand) run(cmd *cobra.Command, args []string) error {
	if c.env.Log.Flag != "" {
		return cli.UsageError(cmd, errors.New("migrate moves a log to the default place, so it takes no --log"))
	}
	dir, err := project.RealPath(filepath.Dir(args[0]))
	if err != nil {
		return err
	}
	file := filepath.Join(dir, filepath.Base(args[0]))
	if !cli.IsLogFile(file) {
		return fmt.Errorf("there is no log at %s", file)
	}
	if c.leave {
		return c.leaveOldLog(file)
	}
	return c.migrate(cmd.Context(), file)
}

func (c *migrateCommand) migrate(ctx context.Context, file string) error {
	target, err := project.ForOldLog(file)
	if errors.Is(err, project.ErrHasLog) {
		return fmt.Errorf("%w, which is never replaced; `%s` copies the sessions into it", err, view.CommandLine("import", []string{file}))
	} else if err != nil {
		return err
	}
	if err := target.Register(filepath.Dir(file)); err != nil {
		return err
	}
	page := new(screen.Page)
	if isTracked(ctx, file) {
		if err := markAsCopy(ctx, file, "Git tracked the log, and may have put back an older one."); err != nil {
			return err
		}
		page.Line(screen.Caution("Git tracks this file, and may have rolled it back. So its unfinished sessions are paused, and its approvals are withdrawn."))
	}
	if err := target.SetFormerPath(realpath.Of(file)); err != nil {
		return err
	}
	if err := logfile.Move(file, target.Log); err != nil {
		return err
	}
	page.Line(screen.Plain("Moved it to "), screen.Name(target.Log), screen.Plain("."))
	page.Line(screen.Plain("Commands run in "), screen.Name(target.Root), screen.Plain(" or below it use that log."))
	return cli.Print(c.env, migrateDocument{whereOf(target), true}, func() *screen.Page { return page })
}

func (c *migrateCommand) leaveOldLog(file string) error {
	p, err := project.Find(".")
	if err == nil {
		err = p.Leave(file)
	}
	if err != nil {
		return err
	}
	page := new(screen.Page)
	page.Line(screen.Plain("Left "), screen.Name(file), screen.Plain(" as it is. Only --log uses it."))
	return cli.Print(c.env, migrateDocument{whereOf(p), false}, func() *screen.Page { return page })
}

// isTracked reports whether git tracks the file.
func isTracked(ctx context.Context, file string) bool {
	git := exec.CommandContext(ctx, "git", "-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "--error-unmatch",
		"--", filepath.Base(file))
	git.Dir = filepath.Dir(file)
	return git.Run() == nil
}

func markAsCopy(ctx context.Context, file, why string) error {
	log, err := eventlog.Open(file)
	if err != nil {
		return err
	}
	return errors.Join(eventlog.MarkCopy(ctx, log, eventlog.AllSessions, why), log.Close())
}
