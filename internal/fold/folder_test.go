package fold_test

import (
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

func TestTheFirstReleasesRecipeGivesTheFolder(t *testing.T) {
	for recipe, want := range map[string]string{`{"agentlog_run":{"workspace":"/app"},"signature":"x"}`: "/app", "any text": "", "": ""} {
		s := fold.New("s")
		err := s.Apply(eventlog.Event{Head: eventlog.Head{Seq: 1}, Body: &eventlog.Started{Setup: eventlog.Setup{Recipe: recipe}}})
		if err != nil || s.Folder() != want {
			t.Errorf("%s: got %q and %v, want %q", recipe, s.Folder(), err, want)
		}
	}
}
