package socket

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func bindPrivately(fd int, path string) error {
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: path}); err != nil {
		return err
	}
	err := unix.Fchmodat(unix.AT_FDCWD, path, 0o600, unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

func peer(fd int) (user, pid int, err error) {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	pid, _ = unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID) // only for messages
	return int(cred.Uid), pid, nil
}

// withShortcut links to dir from a private folder. That is not under TMPDIR, which may itself be too long.
func withShortcut(dir string, use func(short string) error) error {
	private, err := os.MkdirTemp("/var/tmp", "agentlog")
	if err != nil {
		return err
	}
	defer os.RemoveAll(private)
	link := filepath.Join(private, "dir")
	if err := os.Symlink(dir, link); err != nil {
		return err
	}
	return use(link)
}
