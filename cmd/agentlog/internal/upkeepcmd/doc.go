// Package upkeepcmd has the commands of the group "Look after a log", which find, check, copy, shrink and repair a log.
// Package upkeep does the work. The commands here read flags, word the result and choose the exit code.
package upkeepcmd

import (
	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
)

// Commands returns the group's commands, in the order of the help.
func Commands(env *cli.Env) []*cobra.Command {
	return []*cobra.Command{
		newWhereCommand(env),
		newVerifyCommand(env),
		newBackupCommand(env),
		newPruneCommand(env),
		newRebuildCommand(env),
		newSalvageCommand(env),
		newMigrateCommand(env),
	}
}
