package logrpc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/socket"
)

// holderWait is how long a writer that was locked out waits to learn who has the file. With less, a busy holder would
// be mistaken for a suspended one.
const holderWait = 2 * time.Second

// Dial connects to the process that has the log open. Even after an error, the Holder may say which process that is.
func Dial(ctx context.Context, at storage.Location) (*socket.Client, socket.Holder, error) {
	address, err := socket.Beside(at.Path)
	if err != nil {
		return nil, socket.Holder{}, err
	}
	return socket.Dial(ctx, address)
}

// HeldError is the ErrBusy for a second writer. It says which process has the log open, and what to do.
func HeldError(at storage.Location) error {
	ctx, cancel := context.WithTimeout(context.Background(), holderWait)
	defer cancel()
	conn, holder, err := Dial(ctx, at)
	if err != nil {
		return Unreachable(at, holder, err)
	}
	conn.Close()
	return fmt.Errorf("%s: %w: %v has this log open; stop that process or use another log", at.Name, storage.ErrBusy, holder)
}

// Unreachable is the ErrBusy for a process that has the log open and cannot be talked to.
func Unreachable(at storage.Location, holder socket.Holder, cause error) error {
	if errors.Is(cause, socket.ErrSilent) || errors.Is(cause, context.DeadlineExceeded) {
		return fmt.Errorf("%s: %w: %v has this log open and gives %w. If it is suspended, resume it; "+
			"otherwise stop it or use another log", at.Name, storage.ErrBusy, holder, socket.ErrSilent)
	}
	return fmt.Errorf("%s: %w: %v has this log open and cannot be reached: %s. Stop that process or use another log",
		at.Name, storage.ErrBusy, holder, cause.Error())
}
