// Package recordcmd has the commands that stand between another program and its model: record and playback.
//
// program.go runs a program with its base URLs pointed at a listener, which both commands do.
package recordcmd

import (
	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
)

// Commands returns the commands, in the order of the help.
func Commands(env *cli.Env) []*cobra.Command {
	return []*cobra.Command{
		newRecordCommand(env),
		newPlaybackCommand(env),
	}
}
