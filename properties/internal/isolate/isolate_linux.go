package isolate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// builtVariable names the folder of the built programs. It is set only for the test process inside the namespace.
const builtVariable = "AGENTLOG_TEST_ISOLATED_PROGRAMS"

// Config says what the tests take with them into the namespace.
type Config struct {
	// Variables are passed on, beside PATH.
	Variables []string
	// Programs are the main packages to build beforehand, since a build may need the network.
	Programs []string
}

// Main runs the tests in a new namespace, and exits. A TestMain calls it with its m.Run.
func Main(run func() int, c Config) {
	var err error
	if os.Getenv(builtVariable) == "" {
		err = startAgain(c)
	} else if err = raiseLoopback(); err == nil {
		os.Exit(run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Built returns the path of one of the configured programs, given the last element of its package's path.
func Built(name string) string { return filepath.Join(os.Getenv(builtVariable), name) }

// startAgain builds the programs, and runs this test binary again in a new network namespace.
func startAgain(c Config) error {
	dir, err := os.MkdirTemp("", "isolated")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	built := filepath.Join(dir, "bin") + "/"
	build := exec.CommandContext(context.Background(), "go", append([]string{"build", "-ldflags=-w", "-o", built}, c.Programs...)...)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%s%w", out, err)
	}

	tests := exec.CommandContext(context.Background(), os.Args[0], os.Args[1:]...)
	tests.Env = []string{builtVariable + "=" + built, "PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir}
	for _, name := range c.Variables {
		tests.Env = append(tests.Env, name+"="+os.Getenv(name))
	}
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	tests.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGTERM,
	}
	if err := tests.Run(); err != nil {
		return fmt.Errorf("the tests in a network namespace: %w", err)
	}
	return nil
}

// raiseLoopback turns on the loopback of a new namespace, in which no interface is up.
func raiseLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }) {
		return errors.New(builtVariable + " is set, but this is no new network namespace")
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
