package eventlog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/agentlog/agentlog/eventlog/internal/socket"
)

// askWait is how long a writer that was kept out waits to hear by whom. Any less, and a busy holder passes for a suspended one.
const askWait = 2 * time.Second

// place is where a log's file is.
type place struct {
	path     string // as the user gave it, for messages
	resolved string // the same for every process, and after a change of directory
}

// locate resolves as much of a path as it can. If it leads nowhere, opening it says why.
func locate(path string) place {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return place{path, path}
	}
	if dir, err := os.Getwd(); err == nil && !filepath.IsAbs(resolved) {
		// Not filepath.Abs, which takes ".." the wrong way if the working directory was entered through a link.
		if dir, err := filepath.EvalSymlinks(dir); err == nil {
			resolved = filepath.Join(dir, resolved)
		}
	}
	return place{path, resolved}
}

func (p place) dial(ctx context.Context) (*socket.Client, socket.Holder, error) {
	address, err := socket.Beside(p.resolved)
	if err != nil {
		return nil, socket.Holder{}, err
	}
	return socket.Dial(ctx, address)
}

// heldError tells a second writer who has the log, and what to do.
func (p place) heldError() error {
	ctx, cancel := context.WithTimeout(context.Background(), askWait)
	defer cancel()
	client, holder, err := p.dial(ctx)
	if err != nil {
		return p.unreachable(holder, err)
	}
	client.Close()
	return fmt.Errorf("%s: %w: %v has this log open. Reading and control commands work meanwhile; "+
		"to drive sessions, stop that process or use another log", p.path, ErrBusy, holder)
}

func (p place) unreachable(holder socket.Holder, cause error) error {
	if errors.Is(cause, socket.ErrSilent) || errors.Is(cause, context.DeadlineExceeded) {
		return fmt.Errorf("%s: %w: %v has this log open and gives %w. If it is suspended, resume it; "+
			"otherwise stop it or use another log", p.path, ErrBusy, holder, socket.ErrSilent)
	}
	return fmt.Errorf("%s: %w: %v has this log open and cannot be reached: %s. Stop that process or use another log",
		p.path, ErrBusy, holder, cause.Error())
}
