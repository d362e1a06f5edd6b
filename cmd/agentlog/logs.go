package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/replay/upkeep"
)

// openLog is a file or a database.
type openLog interface {
	upkeep.Log
	Close() error
}

// likeDatabase matches the other ways in which people name a database. Taken for a file, such a name would be shown and recorded with its password.
var likeDatabase = regexp.MustCompile(`(?i)^[a-z][a-z0-9+.:-]+://|^postgres(ql)?:|(^|[\s;])(host|dbname|password)\s*=.*[\s;]\w+\s*=|(^|[\s;])password\s*=`)

// hide gives the name by which a log is known from here on. A URL's has no password, so that nothing can print one.
func (a *app) hide(name string) (string, error) {
	if !postgres.IsURL(name) {
		if likeDatabase.MatchString(name) {
			return "", errors.New("a log is a file, or a URL that begins with postgres:// and no other form of a database's name")
		}
		return name, nil
	}
	shown := postgres.Redact(name)
	if a.urls[shown] == "" || name != shown {
		a.urls[shown] = name
	}
	return shown, nil
}

// shownAs is for an argument that is to be quoted or cut short, after which its password might not be found.
func shownAs(arg string) string {
	if postgres.IsURL(arg) || likeDatabase.MatchString(arg) {
		return postgres.Redact(arg)
	}
	return arg
}

var databaseURL = regexp.MustCompile("(?i)postgres(ql)?://(\\\\.|[^\\s\"])*[^\\s\"`:;,]")

// withoutPasswords is for an error, which may quote any argument.
func withoutPasswords(text string) string {
	return databaseURL.ReplaceAllStringFunc(text, postgres.Redact)
}

func (a *app) onDatabase() bool { return postgres.IsURL(a.log) }

func (a *app) logger() *slog.Logger { return slog.New(slog.NewTextHandler(a.stderr, nil)) }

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
	log, err := eventlog.Open(a.log)
	if err != nil {
		return nil, err
	}
	a.warnOf(log)
	return log, nil
}

func (a *app) attachOrCreate(ctx context.Context) (openLog, error) {
	if a.onDatabase() {
		return a.open(ctx)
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

func (name noLogError) Error() string {
	return "there is no log at " + string(name) + "; name another with --log, or make one with agentlog run or import"
}

func (a *app) explainMissing(err error) error {
	if errors.Is(err, postgres.ErrNoLog) || errors.Is(err, fs.ErrNotExist) && !a.onDatabase() {
		return noLogError(a.log)
	}
	return err
}

func isMissing(err error) bool { return errors.As(err, new(noLogError)) }

// checkFree finds out that another process has the log, or in a database the session, before any server is started for nothing.
func (a *app) checkFree(ctx context.Context, session string) error {
	if err := eventlog.CheckSessionID(session); err != nil {
		return err
	}
	if a.onDatabase() {
		return a.awaitLease(ctx, session)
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

// logSecrets are what an agent must not be shown of the way to a database.
func (a *app) logSecrets() (secrets []string) {
	for _, url := range []string{a.urls[a.log], os.Getenv("AGENTLOG_LOG")} {
		if postgres.IsURL(url) {
			secrets = append(secrets, recipe.DatabaseSecrets(url)...)
		}
	}
	return secrets
}

// takesSources reports whether a command's operands may be logs, and are no texts of the user's.
func takesSources(usage string) bool {
	return strings.Contains(usage, "SOURCE") || strings.HasPrefix(usage, "compare ")
}
