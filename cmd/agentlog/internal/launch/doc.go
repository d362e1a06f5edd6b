// Package launch turns the command line into an agent. [Flags] combines the flags with an agent file and with what a
// session has recorded, and [Build] makes the agent. [StartService] keeps an agent at work in its log, for serve and
// worker. Package runcmd drives a single session in the foreground.
package launch
