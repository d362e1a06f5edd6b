package runcmd

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
)

type policiesCommand struct{ env *cli.Env }

type builtInPolicy struct {
	Name  string `json:"name"`
	About string `json:"about"`
	Text  string `json:"text"`
}

type policiesDocument struct {
	Policies []builtInPolicy `json:"policies"`
}

func newPoliciesCommand(env *cli.Env) *cobra.Command {
	c := &policiesCommand{env}
	return &cobra.Command{
		Use:   "policies [NAME]",
		Short: "List the built-in policies, or print one to start your own from",
		Long: `The name of a built-in policy can stand wherever a policy file can: after --policy, and in an agent file.
If a file has the same name, say ./NAME for the file or builtin:NAME for the built-in policy.`,
		Example:   "  agentlog policies\n  agentlog policies claude-code > policy.yaml",
		Args:      cli.Args(0, 1, ""),
		ValidArgs: policyfile.Names(),
		RunE:      c.run,
	}
}

func (c *policiesCommand) run(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return c.list()
	}
	return c.printOne(args[0])
}

func (c *policiesCommand) list() error {
	var doc policiesDocument
	table := screen.Table{Align: "ll"}
	for _, name := range policyfile.Names() {
		p, err := builtInNamed(name)
		if err != nil {
			return err
		}
		doc.Policies = append(doc.Policies, p)
		table.Row(screen.Name(p.Name), screen.Plain(p.About))
	}
	page := new(screen.Page)
	page.Table(&table)
	return cli.Print(c.env, doc, func() *screen.Page { return page })
}

func (c *policiesCommand) printOne(name string) error {
	p, err := builtInNamed(name)
	switch {
	case err != nil:
		return err
	case c.env.JSON:
		return screen.PrintJSON(c.env.Stdout, p)
	}
	_, err = io.WriteString(c.env.Stdout, p.Text)
	return err
}

// builtInNamed takes a policy's description from the comment on its first line.
func builtInNamed(name string) (builtInPolicy, error) {
	text, err := policyfile.Text(name)
	firstLine, _, _ := strings.Cut(text, "\n")
	return builtInPolicy{name, strings.TrimSpace(strings.TrimPrefix(firstLine, "#")), text}, err
}
