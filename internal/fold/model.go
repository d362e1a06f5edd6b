package fold

import "github.com/agentlog/agentlog/eventlog"

// Model names the model that [State.Request] is for.
func (s *State) Model() string {
	name, _ := s.nextModel()
	return name
}

// Settings are the recorded ones of the model that [State.Request] is for.
func (s *State) Settings() eventlog.Settings {
	_, settings := s.nextModel()
	return settings
}

func (s *State) nextModel() (name string, settings eventlog.Settings) {
	switch setup := &s.f.Setup; {
	case s.f.Attempts.Fallback && setup.Fallback != "":
		return setup.Fallback, setup.FallbackSettings
	case s.f.Errand != nil && s.f.Errand.Purpose == eventlog.PurposeReview && setup.Reviewer != "":
		return setup.Reviewer, setup.ReviewerSettings
	default:
		return setup.Model, setup.Settings
	}
}
