package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/runtime/internal/process"
)

// exitGrace is how long a server has to exit by itself once its input is closed.
const exitGrace = 2 * time.Second

// child is a server that we started. The SDK's own transport for one would end only the process, not its group.
type child struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *io.PipeReader
	stderr *errorOutput
	kill   context.CancelFunc
	exited chan struct{}
}

func startChild(server Server) (*child, error) {
	// With a pipe of our own, a write to a dead server fails with EPIPE, which shows that nothing was sent.
	input, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	ctx, kill := context.WithCancel(context.Background())
	c := &child{stdin: stdin, kill: kill, exited: make(chan struct{}), stderr: newErrorOutput(server.Secrets)}
	c.cmd = process.Command(ctx, server.Dir, server.Secrets, server.Command...)
	c.cmd.Env = append(c.cmd.Env, server.Env...)
	// This pipe ends when the server does, even if a child of the server still holds the real one.
	reader, writer := io.Pipe()
	c.stdout = reader
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr = input, writer, c.stderr
	if err := c.cmd.Start(); err != nil {
		kill()
		return nil, errors.Join(err, stdin.Close())
	}
	go func() {
		defer close(c.exited)
		defer writer.Close()
		_, _ = process.Wait(c.cmd) // finalOutput tells how it ended
	}()
	return c, nil
}

func (c *child) transport() sdk.Transport {
	return &sdk.IOTransport{Reader: io.NopCloser(newSieve(c.stdout, c.stderr)), Writer: c.stdin, MaxLineLength: maxMessage}
}

func (c *child) agreed(string) {}

// mark records that the server, and the processes that it starts from now on, belong to the log of a call. That cannot
// be done at the start, when no log is known. The server outlives the call, so the mark does not name the call.
func (c *child) mark(ctx context.Context) {
	select {
	case <-c.exited: // its id may be another's by now
	default:
		procmark.Origin{Log: procmark.Of(ctx).Log}.Stamp(c.cmd.Process.Pid)
	}
}

func (c *child) release() {
	defer c.kill()
	defer time.AfterFunc(exitGrace, c.kill).Stop()
	_, _ = io.Copy(io.Discard, c.stdout) // so that what it writes on its way out does not hold it up
	<-c.exited
}

func (c *child) finalOutput() string {
	words := fmt.Sprintf(" (%v)", c.cmd.ProcessState)
	if stderr := c.stderr.text(); stderr != "" {
		words += "; its error output:\n" + stderr
	}
	return words
}
