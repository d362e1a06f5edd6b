package drift

import (
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tuning"
)

// settings returns what a role is asked with: its model's own settings, and the recorded ones that the model accepts
// too.
func (rec *recording) settings(as role) eventlog.Settings {
	return rec.replayer.settingsFor(as, *rec.state.Setup())
}

// settingsFor is [recording.settings] for any of the setups that a recording has had.
func (rp *replayer) settingsFor(as role, setup eventlog.Setup) eventlog.Settings {
	recorded := setup.Settings
	if _, tools := rp.setupFor(as, setup); recorded.ToolChoice.Tool() != "" && toolNamed(tools, recorded.ToolChoice.Tool()) == nil {
		recorded.ToolChoice = ""
	}
	return tuning.Inherit(rp.models()[as], recorded)
}

// settingChanges names how the settings that the models are asked with differ from the recorded ones.
func (rec *recording) settingChanges() (changes []string) {
	recorded := rec.state.Setup().Settings
	for as := range rec.replayer.models() {
		whose := map[role]string{candidate: "the settings", baseline: "the baseline's settings"}[role(as)]
		switch now := rec.settings(role(as)); {
		case now == recorded:
		case rec.state.FromTranscript(): // A transcript does not record its settings.
			changes = append(changes, fmt.Sprintf("%s are supplied: %s", whose, now))
		default:
			changes = append(changes, fmt.Sprintf("%s have changed, from %s to %s", whose, recorded, now))
		}
	}
	return changes
}
