package runcmd

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/runtime/policy"
)

type initCommand struct{ env *cli.Env }

type initDocument struct {
	Written []string `json:"written"`
	Kept    []string `json:"kept"`
}

func newInitCommand(env *cli.Env) *cobra.Command {
	c := &initCommand{env}
	return &cobra.Command{
		Use:     "init [DIR]",
		Short:   "Write an agent file and the shipped policy, to edit",
		Long:    "init writes agent.yaml and policy.yaml. It keeps a file that is there already.",
		Example: "  agentlog init\n  agentlog init agents/support",
		Args:    cli.Args(0, 1, ""),
		RunE:    c.run,
	}
}

func (c *initCommand) run(_ *cobra.Command, args []string) error {
	dir := cmp.Or(append(args, ".")...)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	var done initDocument
	agent, page := filepath.Join(dir, "agent.yaml"), new(screen.Page)
	for _, file := range []struct{ path, text string }{{agent, recipe.Example}, {filepath.Join(dir, "policy.yaml"), policy.Shipped()}} {
		switch err := writeNew(file.path, file.text); {
		case errors.Is(err, fs.ErrExist):
			done.Kept = append(done.Kept, file.path)
			page.Line(screen.Caution("Kept "), screen.Name(file.path), screen.Plain(", which was there already."))
		case err != nil:
			return err
		default:
			done.Written = append(done.Written, file.path)
			page.Line(screen.Plain("Wrote "), screen.Name(file.path))
		}
	}
	next := view.CommandLine("run", nil, "--agent", agent) + ` "GOAL"`
	page.Line(screen.Plain("Choose a model in the agent file, set its key, and then: " + next))
	return cli.Print(c.env, done, func() *screen.Page { return page })
}

// writeNew fails with fs.ErrExist if the file is there already.
func writeNew(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
