package sessionview

import "github.com/agentlog/agentlog/eventlog"

// SettingsText lists a model's settings. It is empty if none is set.
func SettingsText(s eventlog.Settings) string {
	if s == (eventlog.Settings{}) {
		return ""
	}
	return s.String()
}
