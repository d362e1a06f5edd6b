package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/internal/logfile"
	"github.com/agentlog/agentlog/internal/peek"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/attach"
	"github.com/agentlog/agentlog/internal/storage/filelog"
	"github.com/agentlog/agentlog/internal/storage/lease"
	"github.com/agentlog/agentlog/replay/source"
)

// Log is the log that commands use: a file or a PostgreSQL database. It knows where the log is, and how to open it.
type Log struct {
	// Name is the file's path, or the database's URL without its password. A command whose operand names the log may
	// set it.
	Name string
	// Flag is the value of --log, also without a password. Suggested commands repeat it.
	Flag string

	out       *Output
	byDefault *defaultLog       // nil if --log or the environment names the log
	urls      map[string]string // the full URLs of databases, by their names without passwords
	onLost    func()            // see UntilLost
}

// OpenLog is a log that has been opened, whether it is a file or a database.
type OpenLog interface {
	eventlog.Upkeep
	Close() error
}

// Choose decides which log to use: that of --log, or else of $AGENTLOG_LOG, or else the project's. It opens nothing.
func (l *Log) Choose() (err error) {
	named := cmp.Or(l.Flag, os.Getenv("AGENTLOG_LOG"))
	if named == "" {
		l.byDefault = findDefaultLog()
		l.Name = l.byDefault.path()
		return nil
	}
	if l.Name, err = l.safeName(named); l.Flag != "" {
		l.Flag = l.Name
	}
	return err
}

// IsDatabase reports whether the log is in PostgreSQL.
func (l *Log) IsDatabase() bool { return postgres.IsURL(l.Name) }

func (l *Log) openDatabase(ctx context.Context, name string, options ...postgres.Option) (OpenLog, error) {
	log, err := postgres.Open(ctx, l.urls[name], append(options, postgres.WithLogger(l.out.Logger()))...)
	if err != nil {
		return nil, err
	}
	return log, nil
}

// Attach opens a log that exists, even while another process drives its sessions. Most commands use this.
func (l *Log) Attach(ctx context.Context) (OpenLog, error) {
	if l.IsDatabase() {
		log, err := l.openDatabase(ctx, l.Name, postgres.Existing())
		return log, l.ExplainMissing(err)
	}
	if err := l.Check(); err != nil {
		return nil, err
	}
	log, err := eventlog.Attach(l.Name)
	if err != nil {
		return nil, l.ExplainMissing(err)
	}
	l.showWarning(log)
	return log, nil
}

// Share opens the log for a process that writes beside others, and may drive sessions. It creates the log if there is
// none.
func (l *Log) Share(ctx context.Context) (OpenLog, error) {
	if l.IsDatabase() {
		return l.openDatabase(ctx, l.Name)
	}
	if err := l.prepare(); err != nil {
		return nil, err
	}
	log, err := eventlog.Share(l.Name)
	if err != nil {
		return nil, err
	}
	l.showWarning(log)
	shared := storage.EngineOf(log).(*attach.Shared)
	shared.OnWait(func(why error) { l.out.Warn("Waiting for the log. " + why.Error()) })
	if stop := l.onLost; stop != nil {
		go func() {
			select {
			case <-shared.Lost():
				stop()
			case <-ctx.Done():
			}
		}()
	}
	return log, nil
}

// UntilLost returns a context that also ends if the file that Share next opens is removed or replaced. Without it, a
// server would stay up and refuse all work. Closing the log then reports what has happened.
func (l *Log) UntilLost(ctx context.Context) context.Context {
	ctx, l.onLost = context.WithCancel(ctx)
	return ctx
}

// AttachOrCreate is like Attach, but first creates the log if there is none. Unlike Share, it never keeps a program
// from starting with [eventlog.Open].
func (l *Log) AttachOrCreate(ctx context.Context) (OpenLog, error) {
	if l.IsDatabase() {
		return l.Share(ctx)
	}
	if err := l.prepare(); err != nil {
		return nil, err
	}
	if err := filelog.CreateEmpty(l.Name); err != nil {
		return nil, err
	}
	return l.Attach(ctx)
}

// Served reports whether another live process takes up an agent's sessions in a file by itself, as serve does. A
// database cannot tell.
func (l *Log) Served(agent string) bool {
	return !l.IsDatabase() && lease.NewTable(storage.Locate(l.Name)).Served(agent)
}

// showWarning tells the user about a log that has opened, but may lack its last commit.
func (l *Log) showWarning(log interface{ Warning() error }) {
	if err := log.Warning(); err != nil {
		l.out.Notice(view.Notes(source.Notes{Warnings: []source.Note{{File: l.Name, Err: err}}}, false))
	}
}

type noLogError string

func (where noLogError) Error() string {
	return "there is no log " + string(where) + "; name another with --log, or make one with agentlog run or import"
}

// ExplainMissing rewords an error that means that the log does not exist. It returns any other error as it is.
func (l *Log) ExplainMissing(err error) error {
	switch missing := errors.Is(err, postgres.ErrNoLog) || errors.Is(err, fs.ErrNotExist) && !l.IsDatabase(); {
	case !missing:
		return err
	case l.isDefault():
		return noLogError("for the project in " + l.byDefault.project.Root + " (agentlog where --all lists those of others)")
	}
	return noLogError("at " + l.Name)
}

// IsNoLog reports whether an error from Attach means that the log does not exist.
func IsNoLog(err error) bool { return errors.As(err, new(noLogError)) }

// IsLogFile reports whether path is a log in a file. It reads nothing from a pipe, which would lose what was read.
func IsLogFile(path string) bool { return logfile.Sniff(peek.File(path, logfile.SniffLen)) }
