package upkeepcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/project"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
)

type whereCommand struct {
	env *cli.Env
	all bool
}

type whereDocument struct {
	Log     string  `json:"log"`
	Project *string `json:"project"` // null for a log that was named
}

type projectsDocument struct {
	Logs []whereDocument `json:"logs"`
}

func whereOf(p *project.Project) whereDocument { return whereDocument{p.Log, &p.Root} }

func newWhereCommand(env *cli.Env) *cobra.Command {
	c := &whereCommand{env: env}
	cmd := &cobra.Command{
		Use:   "where",
		Short: "Print the path of the log",
		Long: `where prints the log that commands use here. Unless --log or $AGENTLOG_LOG names one, that is the project's,
in the state folder. The project is the nearest folder, from this one upwards, that has a log or is the top
of a git checkout, and otherwise this folder.`,
		Example: "  agentlog where\n  agentlog where --all",
		Args:    cli.Args(0, 0, ""),
		RunE:    c.run,
	}
	cmd.Flags().BoolVar(&c.all, "all", false, "list the default logs of all your projects")
	return cmd
}

func (c *whereCommand) run(*cobra.Command, []string) error {
	if c.all {
		return c.listProjects()
	}
	if err := c.env.Log.Check(); err != nil {
		return err
	}
	doc := whereDocument{Log: c.env.Log.Name}
	if p := c.env.Log.Project(); p != nil {
		doc = whereOf(p)
	}
	if c.env.JSON {
		return screen.PrintJSON(c.env.Stdout, doc)
	}
	_, err := fmt.Fprintln(c.env.Stdout, doc.Log) // The path is not escaped, since a script passes it on.
	return err
}

func (c *whereCommand) listProjects() error {
	projects, err := project.All()
	if err != nil {
		return err
	}
	var doc projectsDocument
	page := new(screen.Page)
	for _, p := range projects {
		if p.HasLog() {
			doc.Logs = append(doc.Logs, whereOf(p))
			page.Line(screen.Name(p.Root), screen.Plain("  "+p.Log))
		}
	}
	return cli.Print(c.env, doc, func() *screen.Page { return page })
}
