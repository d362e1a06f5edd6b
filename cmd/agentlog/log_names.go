package main

import (
	"errors"
	"os"
	"regexp"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/eventlog/postgres"
)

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
