package postgres

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// sessionSettings are those that a URL often has, that a pooler refuses or ignores, and that the log need not send: it
// names the schema in every statement, bounds its own waits, works at any isolation, and sets synchronous_commit for
// each commit. Any other setting, such as role, is still sent, so that the pooler's refusal is seen.
var sessionSettings = []string{
	"search_path", "extra_float_digits", "default_transaction_isolation", "synchronous_commit",
	"statement_timeout", "lock_timeout", "transaction_timeout", "idle_in_transaction_session_timeout", "idle_session_timeout",
}

// optionSetting matches -c NAME=VALUE or --NAME=VALUE in the parameter options, where a backslash escapes a space.
var optionSetting = regexp.MustCompile(`(?:^|\s)(?:-c\s*|--)([\w.-]+)=((?:\\.|\S)*)`)

// takeSessionSettings removes the sessionSettings from a connection's startup parameters, and returns their values.
// As in PostgreSQL, a parameter of its own overrides one in options.
func takeSessionSettings(params map[string]string) map[string]string {
	taken := map[string]string{}
	take := func(name, value string) bool {
		name = strings.ReplaceAll(strings.ToLower(name), "-", "_")
		known := slices.Contains(sessionSettings, name)
		if known {
			taken[name] = value
		}
		return known
	}
	options := optionSetting.ReplaceAllStringFunc(params["options"], func(option string) string {
		if parts := optionSetting.FindStringSubmatch(option); take(parts[1], parts[2]) {
			return ""
		}
		return option
	})
	if delete(params, "options"); strings.TrimSpace(options) != "" {
		params["options"] = options
	}
	maps.DeleteFunc(params, take)
	return taken
}

// setDurability gives one transaction the synchronous_commit in $1, which is [Log.urlDurability], unless that is empty.
const setDurability = `set_config('synchronous_commit', coalesce(nullif($1::text, ''), current_setting('synchronous_commit')), true)`

// urlDurability is the URL's synchronous_commit if the connections do not carry it, and otherwise empty.
func (l *Log) urlDurability() string {
	if !l.Pooled() {
		return ""
	}
	return takeSessionSettings(maps.Clone(l.config.ConnConfig.RuntimeParams))["synchronous_commit"]
}
