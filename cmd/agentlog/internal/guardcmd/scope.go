package guardcmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/project"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/guard/setup"
)

// clientOperand requires at least least operands, and at most one, which must name a client.
func clientOperand(least int) cobra.PositionalArgs {
	names := strings.Join(setup.Clients, " or ")
	return cobra.MatchAll(cli.Args(least, 1, "a client: "+names), func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 && !slices.Contains(setup.Clients, args[0]) {
			return cli.UsageError(cmd, fmt.Errorf("want %s, not %.80q", names, cli.Redact(args[0])))
		}
		return nil
	})
}

// namedClients returns the client that the operands name, or else all.
func namedClients(args []string) []string {
	if len(args) > 0 {
		return args
	}
	return setup.Clients
}

// currentProject returns the folder of the project that the command runs in.
func currentProject() (string, error) {
	p, err := project.Find(".")
	if err != nil {
		return "", err
	}
	return p.Root, nil
}

// targetOf returns a client's settings for the user, or for the current project.
func targetOf(client string, forProject bool) (target setup.Target, err error) {
	if target.Client = client; forProject {
		target.Project, err = currentProject()
	}
	return target, err
}

// targetDocument says in JSON which guard is meant.
type targetDocument struct {
	Client string `json:"client"`
	// Project is null for the user's guard.
	Project  *string `json:"project"`
	Settings string  `json:"settings"`
}

func documentOf(target setup.Target, file string) targetDocument {
	doc := targetDocument{Client: target.Client, Settings: file}
	if target.Project != "" {
		doc.Project = &target.Project
	}
	return doc
}

// title names the guard for people.
func (d targetDocument) title() string {
	if d.Project != nil {
		return setup.Title(d.Client) + " in " + *d.Project
	}
	return setup.Title(d.Client)
}

// commandLine returns the guard command that does something to this guard.
func (d targetDocument) commandLine(verb string) string {
	if d.Project != nil {
		return view.CommandLine("guard "+verb, []string{d.Client}, "--project")
	}
	return view.CommandLine("guard "+verb, []string{d.Client})
}
