package cli

import (
	"errors"
	"os"
	"regexp"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/eventlog/postgres"
)

// databaseName matches the ways to name a database besides a postgres:// URL. Such a name is refused: taken for a file,
// it would be shown and recorded with its password.
var databaseName = regexp.MustCompile(`(?i)^[a-z][a-z0-9+.:-]+://|^postgres(ql)?:|(^|[\s;])(host|dbname|password)\s*=.*[\s;]\w+\s*=|(^|[\s;])password\s*=`)

// safeName returns the name by which a log is known from here on. A URL loses its password, so that nothing can print
// it. Only openDatabase gets the full URL back.
func (l *Log) safeName(name string) (string, error) {
	if !postgres.IsURL(name) {
		if databaseName.MatchString(name) {
			return "", errors.New("a log is a file, or a URL that begins with postgres:// and no other form of a database's name")
		}
		return name, nil
	}
	shown := postgres.Redact(name)
	if l.urls[shown] == "" || name != shown {
		l.urls[shown] = name
	}
	return shown, nil
}

// Redact takes the password out of an operand that names a database. Use it before an operand is quoted or shortened,
// since PrintError might no longer find the password after that.
func Redact(arg string) string {
	if postgres.IsURL(arg) || databaseName.MatchString(arg) {
		return postgres.Redact(arg)
	}
	return arg
}

var databaseURL = regexp.MustCompile("(?i)postgres(ql)?://(\\\\.|[^\\s\"])*[^\\s\"`:;,]")

// withoutPasswords redacts every database URL in a message, which may quote any operand.
func withoutPasswords(text string) string {
	return databaseURL.ReplaceAllStringFunc(text, postgres.Redact)
}

// Secrets returns the credentials of the log's database, which an agent must never be shown.
func (l *Log) Secrets() (secrets []string) {
	for _, url := range []string{l.urls[l.Name], os.Getenv("AGENTLOG_LOG")} {
		if postgres.IsURL(url) {
			secrets = append(secrets, recipe.DatabaseSecrets(url)...)
		}
	}
	return secrets
}
