//go:build !linux && !darwin

package lease

import "errors"

// There is no socket on this system, so the process that has the log's file is the only driver.

type lockKind int16

const (
	shared lockKind = iota
	exclusive
	unlocked
)

func openLockFile(string) (*lockFile, error)         { return nil, errors.ErrUnsupported }
func peekLockFile(string) (*lockFile, error)         { return nil, errors.ErrUnsupported }
func (*lockFile) lock(slot, lockKind) error          { return errors.ErrUnsupported }
func (*lockFile) unlockAll()                         {}
func (*lockFile) holder(slot) (pid int, locked bool) { return 0, false }
