//go:build !unix

package recordcmd

import "os"

var passedSignals = []os.Signal{os.Interrupt}

// isFromTerminal is always true on Windows, where the console sends Ctrl-C to every process that is attached to it.
func isFromTerminal(os.Signal) bool { return true }
