package postgres

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// IsURL reports whether a log's name is a URL for this package, and not a file's.
func IsURL(name string) bool {
	scheme, _, found := strings.Cut(name, "://")
	return found && (strings.EqualFold(scheme, "postgres") || strings.EqualFold(scheme, "postgresql"))
}

// errURL says nothing of the text, in which a password may be anywhere.
var errURL = errors.New("the URL of the database cannot be read: after postgres:// it wants USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE&..., with any of @ / ? # % & in a part escaped")

// split parses a URL. It refuses one that looks as if its password had an unescaped character, since part of the
// password would then be taken for a name, and shown.
func split(text string) (*url.URL, url.Values, error) {
	u, err := url.Parse(text)
	if err != nil || !IsURL(text) || strings.Contains(u.EscapedPath()+u.RawQuery, "@") || strings.Contains(text, "#") {
		return nil, nil, errURL
	}
	query, err := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B")) // to PostgreSQL, a plus is a plus
	if err != nil || misplacesPassword(u.Host+u.Path) {
		return nil, nil, errURL
	}
	for name, values := range query {
		if !isPassword(name) && slices.ContainsFunc(values, misplacesPassword) {
			return nil, nil, errURL
		}
	}
	return u, query, nil
}

func misplacesPassword(part string) bool { return strings.Contains(strings.ToLower(part), "password=") }

func isPassword(parameter string) bool {
	return strings.Contains(strings.ToLower(parameter), "pass") && parameter != "passfile"
}

func join(u *url.URL, query url.Values) string {
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	if u.Host == "" && u.User == nil && u.Path == "" { // url would leave out the slashes
		u.Path = "/"
	}
	return u.String()
}

// Redact returns a URL without its passwords, for display. The result reaches the same log if $PGPASSWORD or ~/.pgpass
// has them.
func Redact(text string) string {
	u, query, err := split(text)
	if err != nil {
		return "postgres://..."
	}
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	for name := range query {
		if isPassword(name) {
			query.Del(name)
		}
	}
	return join(u, query)
}

func parseURL(text string) (config *pgxpool.Config, schema string, err error) {
	const usualConnections, usualConnectTime, usualPingTime = 8, 5 * time.Second, 2 * time.Second
	u, query, err := split(text)
	if err != nil {
		return nil, "", err
	}
	schema = query.Get("schema")
	query.Del("schema")
	if config, err = pgxpool.ParseConfig(join(u, query)); err != nil {
		if _, err := pgxpool.ParseConfig(Redact(join(u, query))); err != nil { // this one can be shown
			return nil, "", err
		}
		return nil, "", errURL
	}
	if !query.Has("pool_max_conns") {
		config.MaxConns = usualConnections
	}
	if !query.Has("pool_ping_timeout") { // or one idle connection that has gone silent takes all of a statement's time
		config.PingTimeout = usualPingTime
	}
	if conn := config.ConnConfig; conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = usualConnectTime
	}
	return config, schema, nil
}
