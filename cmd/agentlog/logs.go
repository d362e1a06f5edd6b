package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/replay/upkeep"
)

// openLog is a file or a database.
type openLog interface {
	upkeep.Log
	Close() error
}

func (a *app) onDatabase() bool { return postgres.IsURL(a.log) }

func (a *app) openDatabase(ctx context.Context, name string, options ...postgres.Option) (openLog, error) {
	log, err := postgres.Open(ctx, a.urls[name], append(options, postgres.WithLogger(a.logger()))...)
	if err != nil {
		return nil, err
	}
	return log, nil
}

// attach reaches the log whether or not another process drives it.
func (a *app) attach(ctx context.Context) (openLog, error) {
	if a.onDatabase() {
		log, err := a.openDatabase(ctx, a.log, postgres.Existing())
		return log, a.explainMissing(err)
	}
	if err := a.checkLog(); err != nil {
		return nil, err
	}
	log, err := eventlog.Attach(a.log)
	if err != nil {
		return nil, a.explainMissing(err)
	}
	a.warnOf(log)
	return log, nil
}

// open is for a command that drives sessions. It makes the log if there is none.
func (a *app) open(ctx context.Context) (openLog, error) {
	if a.onDatabase() {
		return a.openDatabase(ctx, a.log)
	}
	if err := a.prepareLog(); err != nil {
		return nil, err
	}
	log, err := eventlog.Open(a.log)
	if err != nil {
		return nil, err
	}
	a.warnOf(log)
	if stop := a.onLogLost; stop != nil {
		go func() {
			select {
			case <-log.Lost():
				stop()
			case <-ctx.Done():
			}
		}()
	}
	return log, nil
}

// whileLogLasts returns a context that also ends if the file that open gives next is removed or replaced. It is for a
// server, which would otherwise stay up and refuse all work. Closing the log then says what has happened.
func (a *app) whileLogLasts(ctx context.Context) context.Context {
	ctx, a.onLogLost = context.WithCancel(ctx)
	return ctx
}

func (a *app) attachOrCreate(ctx context.Context) (openLog, error) {
	if a.onDatabase() {
		return a.open(ctx)
	}
	if err := a.prepareLog(); err != nil {
		return nil, err
	}
	if _, err := os.Lstat(a.log); errors.Is(err, fs.ErrNotExist) {
		log, err := eventlog.Open(a.log)
		if err == nil {
			err = log.Close()
		}
		if err != nil && !errors.Is(err, eventlog.ErrBusy) { // else someone has just made it
			return nil, err
		}
	}
	return a.attach(ctx)
}

type noLogError string

func (where noLogError) Error() string {
	return "there is no log " + string(where) + "; name another with --log, or make one with agentlog run or import"
}

func (a *app) explainMissing(err error) error {
	switch missing := errors.Is(err, postgres.ErrNoLog) || errors.Is(err, fs.ErrNotExist) && !a.onDatabase(); {
	case !missing:
		return err
	case a.usesDefaultLog():
		return noLogError("for the project in " + a.byDefault.project.Root + " (agentlog where --all lists those of others)")
	}
	return noLogError("at " + a.log)
}

func isMissing(err error) bool { return errors.As(err, new(noLogError)) }

// advise says what to do about an error in looking after the log.
func (a *app) advise(err error) error {
	switch {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%w, and is never replaced; give another name", err)
	case errors.Is(err, eventlog.ErrDamaged) && !a.onDatabase():
		return fmt.Errorf("%w. Nothing was changed; agentlog salvage puts what is whole into a new file", err)
	}
	return err
}
