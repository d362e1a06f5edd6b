package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/project"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/logfile"
	"github.com/agentlog/agentlog/internal/realpath"
)

type migrateDocument struct {
	whereDocument
	Moved bool `json:"moved"`
}

func (a *app) migrateCommand() *cobra.Command {
	var leave bool
	cmd := &cobra.Command{
		Use:   "migrate FILE",
		Short: "Move a log out of the workspace, to be the project's default log",
		Long: `migrate moves the whole log, with its memory and its kill switch, into the state folder. It never replaces
a log: if the project has one, the subfolder that holds FILE becomes a project of its own.`,
		Example: "  agentlog migrate agentlog.db\n  agentlog migrate agentlog.db --leave",
		Args:    operands(1, 1, "the log to move"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.logFlag != "" {
				return usageError(cmd, errors.New("migrate moves a log to the default place, so it takes no --log"))
			}
			dir, err := project.RealPath(filepath.Dir(args[0]))
			if err != nil {
				return err
			}
			file := filepath.Join(dir, filepath.Base(args[0]))
			if !logfile.Sniff(headOf(file)) {
				return fmt.Errorf("there is no log at %s", file)
			}
			if leave {
				return a.leaveOldLog(file)
			}
			return a.migrate(cmd.Context(), file)
		},
	}
	cmd.Flags().BoolVar(&leave, "leave", false, "leave the file where it is, and go on without it")
	return cmd
}

func (a *app) migrate(ctx context.Context, file string) error {
	heir, err := heirOf(file)
	if errors.Is(err, errHasLog) {
		return fmt.Errorf("%w, which is never replaced; `%s` copies the sessions into it", err, view.ImportCommand(file))
	} else if err != nil {
		return err
	}
	if err := heir.Register(filepath.Dir(file)); err != nil {
		return err
	}
	page := new(screen.Page)
	if isTracked(ctx, file) {
		if err := markAsCopy(ctx, file, "Git tracked the log, and may have put back an older one."); err != nil {
			return err
		}
		page.Line(screen.Caution("Git tracks this file, and may have rolled it back. So its unfinished sessions are paused, and its approvals are withdrawn."))
	}
	if err := heir.Inherit(realpath.Of(file)); err != nil {
		return err
	}
	if err := logfile.Move(file, heir.Log); err != nil {
		return err
	}
	page.Line(screen.Plain("Moved it to "), screen.Name(heir.Log), screen.Plain("."))
	page.Line(screen.Plain("Commands run in "), screen.Name(heir.Root), screen.Plain(" or below it use that log."))
	return output(a, migrateDocument{whereOf(heir), true}, func() *screen.Page { return page })
}

func isTracked(ctx context.Context, file string) bool {
	git := exec.CommandContext(ctx, "git", "-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "--error-unmatch", "--", filepath.Base(file))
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

func (a *app) leaveOldLog(file string) error {
	p, err := project.Find(".")
	if err == nil {
		err = p.Leave(file)
	}
	if err != nil {
		return err
	}
	page := new(screen.Page)
	page.Line(screen.Plain("Left "), screen.Name(file), screen.Plain(" as it is. Only --log uses it."))
	return output(a, migrateDocument{whereOf(p), false}, func() *screen.Page { return page })
}

var errHasLog = errors.New("the project has a log already")

// heirOf returns the project whose log a file can become. That is the current one, unless it has a log. An earlier release
// kept a log in each subfolder that it was run in, and two logs cannot be merged whole, so then it is the file's folder.
func heirOf(file string) (*project.Project, error) {
	p, err := project.Find(".")
	if err != nil {
		return nil, err
	}
	if below, _ := filepath.Rel(p.Root, file); p.HasLog() && filepath.IsLocal(below) {
		p, err = project.At(filepath.Dir(file))
	}
	if err == nil && p.HasLog() {
		err = errHasLog
	}
	return p, err
}
