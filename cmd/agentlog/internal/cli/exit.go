package cli

import (
	"fmt"

	"github.com/agentlog/agentlog/replay/source"
)

// ExitCode is an error that only sets the exit code. The command has already reported its cause.
type ExitCode int

// The exit codes, which scripts rely on.
const (
	ExitFound        ExitCode = 1 // a mismatch, damage, a change under --check, a broken expectation, or a run that stopped short
	ExitBadInput     ExitCode = 2 // bad usage or unreadable input
	ExitInconclusive ExitCode = 3
	ExitWaiting      ExitCode = 4 // something waits for a person
	ExitInterrupted  ExitCode = 130
)

func (c ExitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

// ExitIfUnreadable returns ExitBadInput if a source could not be read in full, and otherwise nil.
func ExitIfUnreadable(notes source.Notes) error {
	if len(notes.Broken) > 0 {
		return ExitBadInput
	}
	return nil
}
