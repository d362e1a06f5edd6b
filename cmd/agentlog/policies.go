package main

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
)

type builtInPolicy struct {
	Name  string `json:"name"`
	About string `json:"about"`
	Text  string `json:"text"`
}

type policiesDocument struct {
	Policies []builtInPolicy `json:"policies"`
}

func (a *app) policiesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "policies [NAME]",
		Short: "List the built-in policies, or print one to start your own from",
		Long: `The name of a built-in policy can stand wherever a policy file can: after --policy, and in an agent file.
If a file has the same name, say ./NAME for the file or builtin:NAME for the built-in policy.`,
		Example:   "  agentlog policies\n  agentlog policies claude-code > policy.yaml",
		Args:      operands(0, 1, ""),
		ValidArgs: policyfile.Names(),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.listPolicies()
			}
			return a.printPolicy(args[0])
		},
	}
}

func builtInNamed(name string) (builtInPolicy, error) {
	text, err := policyfile.Text(name)
	firstLine, _, _ := strings.Cut(text, "\n")
	return builtInPolicy{name, strings.TrimSpace(strings.TrimPrefix(firstLine, "#")), text}, err
}

func (a *app) listPolicies() error {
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
	return output(a, doc, func() *screen.Page { return page })
}

func (a *app) printPolicy(name string) error {
	p, err := builtInNamed(name)
	switch {
	case err != nil:
		return err
	case a.json:
		return screen.PrintJSON(a.stdout, p)
	}
	_, err = io.WriteString(a.stdout, p.Text)
	return err
}
