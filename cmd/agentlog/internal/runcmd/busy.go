package runcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/storage/lease"
)

// checkFree fails with eventlog.ErrBusy if another process has the session. It comes before the agent is built, so that
// no MCP server is started for nothing.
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
	log, err := eventlog.Share(env.Log.Name)
	if err != nil {
		return err
	}
	return cmp.Or(reserve(log, session), log.Close())
}

// openReserved opens the log, and reserves the job's session in it.
func (j *job) openReserved(ctx context.Context) (cli.OpenLog, error) {
	log, err := j.env.Log.Share(ctx)
	if err != nil {
		return nil, err
	}
	if err := reserve(log, j.session); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return log, nil
}

// reserve keeps other processes from driving a session in a file until the log is closed, even while the session waits
// for the person at the keyboard. It allows for a service that has leased the session only to look at it.
func reserve(log eventlog.Log, session string) error {
	const tries, pause = 50, 20 * time.Millisecond
	leases := lease.Of(log)
	if leases == nil {
		return nil
	}
	err := leases.Reserve(session)
	for try := 1; try < tries && errors.Is(err, eventlog.ErrBusy); try++ {
		time.Sleep(pause)
		err = leases.Reserve(session)
	}
	return err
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
