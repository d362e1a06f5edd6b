package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

var (
	// devices are those that any program may open.
	devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	// lookups have the sockets through which the C library finds hosts and users.
	lookups = []string{"/run/nscd", "/run/systemd/resolve", "/run/systemd/userdb", "/var/lib/sss/pipes"}
)

// version is that of the kernel's Landlock, or zero if it has none or a container's filter keeps it back.
var version = sync.OnceValue(func() int {
	v, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return v
})

// Available reports whether commands can be confined here.
func Available() bool { return version() > 0 }

// Start starts a command inside the sandbox, with temp as a further folder to write in and more files to protect. The
// command must wait to be told before it does anything, since until Start returns, a thread of this process is inside with it.
func (s *Sandbox) Start(cmd *exec.Cmd, temp string, protect []string) error {
	ruleset, err := s.ruleset(temp, protect)
	if err != nil {
		return fmt.Errorf("it could not be confined: %w", err)
	}
	defer unix.Close(ruleset)
	return onOwnThread(func() error {
		if err := confineThread(ruleset); err != nil {
			return fmt.Errorf("it could not be confined: %w", err)
		}
		return cmd.Start()
	})
}

func (s *Sandbox) ruleset(temp string, protect []string) (fd int, err error) {
	r := s.rights(protect)
	rules := []landlock.Rule{
		landlock.PathAccess(ll.AccessFSReadDir, "/"), // names are no secret, and many programs list the folders above theirs
		landlock.PathAccess(ll.AccessFSReadFile|ll.AccessFSExecute, r.read...).IgnoreIfMissing(),
		landlock.RWFiles(devices...).WithIoctlDev().IgnoreIfMissing(),
		landlock.RODirs(lookups...).WithResolveUnix().IgnoreIfMissing(),
	}
	for _, path := range append(r.write, temp) {
		rule := landlock.RWFiles(path)
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			if rule = landlock.RWDirs(path); version() > 1 { // the first version cannot allow a move to another folder
				rule = rule.WithRefer()
			}
		}
		rules = append(rules, rule.WithIoctlDev().WithResolveUnix().IgnoreIfMissing())
	}
	// The scopes keep a command from signalling processes outside, this one among them, and from their abstract sockets.
	config := landlock.Config{HandledAccessFS: landlock.V9.HandledAccessFS, Scoped: landlock.V9.Scoped}
	if fd, _, err = config.BestEffort().NewRulesetFD(rules...); err == nil && fd < 0 {
		err = errors.ErrUnsupported
	}
	return fd, err
}

// keptCapabilities let root own files and change users, as builds in containers do. With the others, root could read
// this process's environment or load code into the kernel.
const keptCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE

// confineThread confines the calling thread and whatever it starts, for good.
func confineThread(ruleset int) error {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets = [2]unix.CapUserData{{Effective: sets[0].Effective & keptCapabilities, Permitted: sets[0].Permitted & keptCapabilities}}
	return errors.Join(unix.Capset(&header, &sets[0]), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), ll.LandlockRestrictSelf(ruleset, 0))
}

// onOwnThread calls do on a thread that nothing else will run on, and returns once that thread has gone.
func onOwnThread(do func() error) error {
	var thread int
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // a goroutine that ends while it is locked takes its thread with it
		if unix.Gettid() == unix.Getpid() {
			// Go never ends the main thread. While this goroutine holds it, the next one gets another.
			err := onOwnThread(do)
			runtime.UnlockOSThread()
			done <- err
			return
		}
		thread = unix.Gettid()
		done <- do()
	}()
	err := <-done
	const patience = 5 * time.Second // in case its id has been given to a new thread
	for start := time.Now(); thread != 0 && unix.Tgkill(unix.Getpid(), thread, 0) == nil && time.Since(start) < patience; {
		time.Sleep(50 * time.Microsecond)
	}
	return err
}
