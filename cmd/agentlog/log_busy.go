package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

// checkFree finds out that another process has the log, or in a database the session, before any server is started for nothing.
func (a *app) checkFree(ctx context.Context, session string) error {
	if err := eventlog.CheckSessionID(session); err != nil {
		return err
	}
	if a.onDatabase() {
		return a.awaitLease(ctx, session)
	}
	if err := a.checkLog(); err != nil {
		return err
	}
	if _, err := os.Stat(a.log); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	log, err := eventlog.Open(a.log)
	if err != nil {
		return err
	}
	return log.Close()
}

// awaitLease waits as long as the lease of a process that has died can last.
func (a *app) awaitLease(ctx context.Context, session string) error {
	const tries, pause = 45, 200 * time.Millisecond
	log, err := a.attach(ctx)
	if isMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer log.Close()
	for try := range tries {
		if _, _, err = log.Lease(ctx, session); !errors.Is(err, eventlog.ErrBusy) { // Close gives it up
			break
		}
		if try == 1 {
			a.say(fmt.Sprintf("Another process has session %s. If that has died, its lease lapses within seconds.", session))
		}
		time.Sleep(pause)
	}
	return err
}
