package realservers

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
	"testing"

	"golang.org/x/sys/unix"
)

// binaryVariable names the built agentlog. It is set only for the test process that runs inside the namespace.
const binaryVariable = "AGENTLOG_TEST_ISOLATED_BINARY"

var (
	llamaProgram  = os.Getenv("AGENTLOG_TEST_LLAMA_CPP")
	ollamaProgram = os.Getenv("AGENTLOG_TEST_OLLAMA")
	weights       = os.Getenv("AGENTLOG_TEST_GGUF")
	named         = llamaProgram != "" && ollamaProgram != "" && weights != ""
	binary        = os.Getenv(binaryVariable)
)

func TestMain(m *testing.M) {
	var err error
	switch {
	case !named:
		os.Exit(m.Run())
	case binary == "":
		err = runIsolated()
	default:
		if err = raiseLoopback(); err == nil {
			os.Exit(m.Run())
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func needServers(t *testing.T) {
	t.Helper()
	if !named {
		t.Skip("AGENTLOG_TEST_LLAMA_CPP, AGENTLOG_TEST_OLLAMA and AGENTLOG_TEST_GGUF do not name the servers and their model")
	}
}

// runIsolated builds agentlog, and runs these tests again in a new network namespace, with none of the user's keys.
func runIsolated() error {
	dir, err := os.MkdirTemp("", "realservers")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	built := filepath.Join(dir, "agentlog")
	build := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-w", "-o", built, "../../cmd/agentlog")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%s%w", out, err)
	}

	tests := exec.CommandContext(context.Background(), os.Args[0], os.Args[1:]...)
	tests.Env = []string{
		"AGENTLOG_TEST_LLAMA_CPP=" + llamaProgram, "AGENTLOG_TEST_OLLAMA=" + ollamaProgram, "AGENTLOG_TEST_GGUF=" + weights,
		binaryVariable + "=" + built, "PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir,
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
		return errors.New(binaryVariable + " is set, but this is no new network namespace")
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request := must(unix.NewIfreq("lo"))
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
