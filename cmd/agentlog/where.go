package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/project"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
)

type whereDocument struct {
	Log     string  `json:"log"`
	Project *string `json:"project"` // null for a log that was named
}

type projectsDocument struct {
	Logs []whereDocument `json:"logs"`
}

func whereOf(p *project.Project) whereDocument { return whereDocument{p.Log, &p.Root} }

func (a *app) whereCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "where",
		Short: "Print the path of the log",
		Long: `where prints the log that commands use here. Unless --log or $AGENTLOG_LOG names one, that is the project's,
in the state folder. The project is the nearest folder, from this one upwards, that has a log or is the top
of a git checkout, and otherwise this folder.`,
		Example: "  agentlog where\n  agentlog where --all",
		Args:    operands(0, 0, ""),
		RunE: func(*cobra.Command, []string) error {
			if all {
				return a.listProjects()
			}
			return a.where()
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "list the default logs of all your projects")
	return cmd
}

func (a *app) where() error {
	if err := a.checkLog(); err != nil {
		return err
	}
	doc := whereDocument{Log: a.log}
	if a.usesDefaultLog() {
		doc = whereOf(a.byDefault.project)
	}
	if a.json {
		return screen.PrintJSON(a.stdout, doc)
	}
	_, err := fmt.Fprintln(a.stdout, doc.Log) // as it is, since a shell passes it on
	return err
}

func (a *app) listProjects() error {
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
	return output(a, doc, func() *screen.Page { return page })
}
