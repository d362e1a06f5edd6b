// Package cli holds what every agentlog command shares: the output streams, the global flags, the way to the log and to
// other sources, checks of operands, and the exit codes. Start with [Env].
//
// A command is one file in the package of its group (runcmd, steercmd, lookcmd, replaycmd or upkeepcmd). The file has a
// type that holds the command's flags and an *Env, a constructor that returns the cobra command, and a run method. To
// add a command, write such a file, list it in its package's Commands, and add its flags to
// cmd/agentlog/testdata/command-line.txt. steercmd/strike.go is a short example.
//
// A command prints its result with [Print], which serves both people and --json. It returns an [ExitCode] to end with a
// code once it has said all that there is to say. Any other error is printed by main, and ends with code 2.
package cli
