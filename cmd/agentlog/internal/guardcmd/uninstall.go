package guardcmd

import (
	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/internal/guard/setup"
	"github.com/agentlog/agentlog/internal/procmark"
)

type uninstallCommand struct {
	env     *cli.Env
	project bool
}

type uninstallDocument struct {
	Removed []targetDocument `json:"removed"`
	// Remaining has the client's guard of the other scope, if that still covers the current project.
	Remaining []targetDocument `json:"remaining"`
}

func newUninstallCommand(env *cli.Env) *cobra.Command {
	c := &uninstallCommand{env: env}
	cmd := &cobra.Command{
		Use:   "uninstall [claude-code|codex]",
		Short: "Take the guard's hook out of a client's settings",
		Long: `uninstall leaves the settings as they were before install, and keeps whatever has been changed in them since.
With no client, it removes the guard of both. The guarded sessions stay in the log.`,
		Example:   "  agentlog guard uninstall claude-code\n  agentlog guard uninstall codex --project",
		Args:      clientOperand(0),
		ValidArgs: setup.Clients,
		RunE:      c.run,
	}
	cmd.Flags().BoolVar(&c.project, "project", false, "remove the current project's guard, and not the user's")
	return cmd
}

func (c *uninstallCommand) run(_ *cobra.Command, args []string) error {
	if procmark.InsideAny() {
		return errInsideAgent
	}
	var (
		doc     uninstallDocument
		changes []*setup.Change
	)
	for _, client := range namedClients(args) { // Every file is read before any is written.
		target, err := targetOf(client, c.project)
		if err != nil {
			return err
		}
		change, err := target.Uninstall()
		if err != nil {
			return err
		}
		if changes = append(changes, change); change.Changes() {
			doc.Removed = append(doc.Removed, documentOf(target, change.File))
		}
		if other, err := targetOf(client, !c.project); err == nil {
			if st := other.Status(other.Project); st.Installed && st.File != change.File {
				doc.Remaining = append(doc.Remaining, documentOf(other, st.File))
			}
		}
	}
	for _, change := range changes {
		if err := change.Apply(nil); err != nil {
			return err
		}
	}
	return cli.Print(c.env, doc, doc.page)
}

func (d uninstallDocument) page() *screen.Page {
	page := new(screen.Page)
	for _, removed := range d.Removed {
		page.Line(screen.Plain("Removed the guard for "+removed.title()+" from "), screen.Name(removed.Settings), screen.Plain("."))
	}
	if len(d.Removed) == 0 {
		page.Line(screen.Plain("There was no such guard to remove."))
	}
	for _, other := range d.Remaining {
		page.Line(screen.Caution("The guard for " + other.title() + " is still installed. To remove it: " + other.commandLine("uninstall")))
	}
	return page
}
