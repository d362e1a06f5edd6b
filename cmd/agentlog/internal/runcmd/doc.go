// Package runcmd has the commands of the group "Run", which set up an agent and drive its sessions.
//
// run, team, resume and fork differ only in how they fill in a job. Start with job.go for that type, and drive.go for
// how it runs. Package launch makes the agent, and package console talks to the person at the terminal.
package runcmd

import (
	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
)

// Commands returns the group's commands, in the order of the help.
func Commands(env *cli.Env) []*cobra.Command {
	return []*cobra.Command{
		newInitCommand(env),
		newPoliciesCommand(env),
		newRunCommand(env),
		newTeamCommand(env),
		newResumeCommand(env),
		newForkCommand(env),
		newWorkerCommand(env),
	}
}
