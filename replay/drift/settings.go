package drift

import (
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tuning"
)

// settings are those that a role is asked with: its model's own, and the recorded ones that the model takes beside them.
func (rd *reading) settings(as role) eventlog.Settings {
	recorded := rd.Setup().Settings
	if _, tools := rd.setup(as); recorded.ToolChoice.Tool() != "" && toolNamed(tools, recorded.ToolChoice.Tool()) == nil {
		recorded.ToolChoice = ""
	}
	return tuning.Inherit(rd.trial.models()[as], recorded)
}

// settingChanges names how the settings that the models are asked with differ from the recorded ones.
func (rd *reading) settingChanges() (changes []string) {
	recorded := rd.Setup().Settings
	for as := range rd.trial.models() {
		whose := map[role]string{candidate: "the settings", baseline: "the baseline's settings"}[role(as)]
		switch now := rd.settings(role(as)); {
		case now == recorded:
		case rd.Started().Origin != nil: // a transcript does not tell its settings
			changes = append(changes, fmt.Sprintf("%s are supplied: %s", whose, now))
		default:
			changes = append(changes, fmt.Sprintf("%s have changed, from %s to %s", whose, recorded, now))
		}
	}
	return changes
}
