//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"
)

// Available is false on this system.
func Available() bool { return false }

// Start cannot confine a command on this system.
func (*Sandbox) Start(*exec.Cmd, string, []string) error { return errors.ErrUnsupported }
