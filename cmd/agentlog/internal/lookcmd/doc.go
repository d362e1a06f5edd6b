// Package lookcmd has the commands of the group "Look", which show sessions in a terminal or a browser.
//
// Most of them open their operands with [cli.Sources], read the sessions, and print a page from package sessionview or
// reportview. list.go is a short example. serve's page is in package web.
package lookcmd

import (
	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
)

// Commands returns the group's commands, in the order of the help.
func Commands(env *cli.Env) []*cobra.Command {
	return []*cobra.Command{
		newServeCommand(env),
		newListCommand(env),
		newSearchCommand(env),
		newShowCommand(env),
		newExplainCommand(env),
		newDiffCommand(env),
		newTailCommand(env),
		newStatsCommand(env),
		newLabelCommand(env),
		newMemoryCommand(env),
	}
}
