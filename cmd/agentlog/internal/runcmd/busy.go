package runcmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/eventlog"
)

// checkFree fails with eventlog.ErrBusy if another process has the log's file, or in a database the session. It comes
// before the agent is built, so that no MCP server is started for nothing.
func checkFree(ctx context.Context, env *cli.Env, session string) error {
	if err := eventlog.CheckSessionID(session); err != nil {
		return err
	}
	if env.Log.IsDatabase() {
		return awaitLease(ctx, env, session)
	}
	if err := env.Log.Check(); err != nil {
		return err
	}
	if _, err := os.Stat(env.Log.Name); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	log, err := eventlog.Open(env.Log.Name)
	if err != nil {
		return err
	}
	return log.Close()
}

// awaitLease waits for the session's lease to be free, for as long as the lease of a dead process can last.
func awaitLease(ctx context.Context, env *cli.Env, session string) error {
	const tries, pause = 45, 200 * time.Millisecond
	log, err := env.Log.Attach(ctx)
	if cli.IsNoLog(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer log.Close()
	for try := range tries {
		if _, _, err = log.Lease(ctx, session); !errors.Is(err, eventlog.ErrBusy) { // Closing the log releases the lease.
			break
		}
		if try == 1 {
			env.Warn(fmt.Sprintf("Another process has session %s. If that has died, its lease lapses within seconds.", session))
		}
		time.Sleep(pause)
	}
	return err
}
