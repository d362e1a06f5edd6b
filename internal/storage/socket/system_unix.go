//go:build linux || darwin

package socket

import (
	"io/fs"
	"net"
	"os"
	"syscall"
)

func identify(info fs.FileInfo) (inode uint64, owner int, err error) {
	stat := info.Sys().(*syscall.Stat_t)
	return stat.Ino, int(stat.Uid), nil
}

// listenPrivately takes the steps of net.Listen one by one, so that the socket has its mode and owner
// before anyone can connect. The umask is no help: it is shared by the whole process.
func listenPrivately(path string, owner int) (listener net.Listener, err error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	if err := bindPrivately(fd, path); err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 && owner != 0 {
		_ = os.Lchown(path, owner, -1) // failing that, root at least can connect
	}
	err = syscall.Listen(fd, maxConns)
	if err == nil {
		listener, err = net.FileListener(file)
	}
	if err != nil {
		_ = os.Remove(path)
	}
	return listener, err
}

func writeNow(fd int, data []byte) (int, error) { return syscall.Write(fd, data) }
