// Package socket carries requests to the process that holds a file, over a Unix socket beside that file.
//
// The socket's place depends on the file alone, so processes that share nothing else agree on it. Both ends
// ask the kernel who the other is, and deal only with root, the file's owner and their own user.
package socket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// maxPath fits sun_path on every system.
const maxPath = 100

// Address is where the holder of a file listens.
type Address struct {
	dir, name string
	owner     int // of the file
}

// Beside returns the address for a file, whose path must not end in a symbolic link. The socket is named after the
// file's inode. That name is short, and changes if the file is replaced while its old holder still runs.
func Beside(path string) (Address, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Address{}, err
	}
	inode, owner, err := identify(info)
	return Address{filepath.Dir(path), fmt.Sprintf(".agentlog-%d.sock", inode), owner}, err
}

func (a Address) path() string { return filepath.Join(a.dir, a.name) }

func (a Address) trusts(user int) bool { return user == 0 || user == a.owner || user == os.Geteuid() }

// withShortPath calls use with a path to the socket that is short enough to bind or connect to.
func (a Address) withShortPath(use func(path string) error) error {
	if len(a.path()) <= maxPath {
		return use(a.path())
	}
	return withShortcut(a.dir, func(dir string) error { return use(dir + "/" + a.name) })
}

// listen binds the socket. The caller holds the file's lock, so an existing socket belongs to a dead process, and is
// removed.
func (a Address) listen() (listener net.Listener, err error) {
	if info, err := os.Lstat(a.path()); err == nil && info.Mode().Type() == fs.ModeSocket {
		_ = os.Remove(a.path()) // if it stays, binding says so
	}
	err = a.withShortPath(func(path string) (err error) {
		listener, err = listenPrivately(path, a.owner)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("make the socket %s: %w", a.name, err)
	}
	return listener, nil
}

// connect also returns the listener's process id, which the kernel knows even if that process is stopped.
func (a Address) connect(ctx context.Context) (c *conn, pid int, err error) {
	switch info, err := os.Lstat(a.path()); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, 0, fmt.Errorf("there is no socket %s beside it", a.name)
	case err != nil:
		return nil, 0, err
	case info.Mode().Type() != fs.ModeSocket:
		return nil, 0, fmt.Errorf("%s is not a socket", a.name)
	}
	var raw net.Conn
	err = a.withShortPath(func(path string) (err error) {
		raw, err = new(net.Dialer).DialContext(ctx, "unix", path)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	return a.admit(raw)
}

// admit closes a connection unless a trusted user is at its other end.
func (a Address) admit(raw net.Conn) (c *conn, pid int, err error) {
	c = newConn(raw.(*net.UnixConn))
	var user int
	err = c.control(func(fd int) (err error) {
		user, pid, err = peer(fd)
		return err
	})
	if err == nil && !a.trusts(user) {
		err = fmt.Errorf("user %d, who does not own the log, is behind the socket %s", user, a.name)
	}
	if err != nil {
		c.close()
		return nil, 0, err
	}
	return c, pid, nil
}
