// Package steercmd has the commands of the group "Steer", with which a person directs a session.
//
// Most of them record one request through [operate.Steer] and exit. The process that drives the session, if there is
// one, sees the request in the log. strike.go is the shortest example.
package steercmd

import (
	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
)

// Commands returns the group's commands, in the order of the help.
func Commands(env *cli.Env) []*cobra.Command {
	return []*cobra.Command{
		newSendCommand(env),
		newApproveCommand(env),
		newDenyCommand(env),
		newResolveCommand(env),
		newCompleteCommand(env),
		newPauseCommand(env),
		newCancelCommand(env),
		newAmendCommand(env),
		newStrikeCommand(env),
		newConfirmCommand(env),
		newRefuteCommand(env),
		newReviewCommand(env),
		newKillCommand(env),
	}
}
