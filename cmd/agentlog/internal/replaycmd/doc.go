// Package replaycmd has the commands of the group "Replay and keep".
//
// replay.go has the exact replay and the backtest, and the replay_model files have the replay against a live model. The
// work itself is done by package replay and those below it. The commands here read flags, choose the exit code, and
// print a page from package reportview. import, export and otel move sessions into and out of the log.
// why.go has explain --why, which asks a model as a replay does.
package replaycmd

import (
	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
)

// Commands returns the group's commands, in the order of the help.
func Commands(env *cli.Env) []*cobra.Command {
	return []*cobra.Command{
		newReplayCommand(env),
		newCompareCommand(env),
		newImportCommand(env),
		newExportCommand(env),
		newOTelCommand(env),
	}
}
