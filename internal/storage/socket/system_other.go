//go:build !linux && !darwin

package socket

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"runtime"
)

var errSystem = fmt.Errorf("sharing a log on %s: %w", runtime.GOOS, errors.ErrUnsupported)

func identify(fs.FileInfo) (inode uint64, owner int, err error) { return 0, 0, errSystem }
func listenPrivately(string, int) (net.Listener, error)         { return nil, errSystem }
func peer(int) (user, pid int, err error)                       { return 0, 0, errSystem }
func withShortcut(string, func(string) error) error             { return errSystem }
func writeNow(int, []byte) (int, error)                         { return 0, errSystem }
