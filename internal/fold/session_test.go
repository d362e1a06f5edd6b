package fold_test

import (
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

func TestTheFirstEventGivesTheMode(t *testing.T) {
	for name, c := range map[string]struct {
		start             eventlog.Started
		driven, usesModel bool
	}{
		"an agent":     {driven: true, usesModel: true},
		"a program":    {start: eventlog.Started{Setup: eventlog.Setup{Program: true}}, driven: true},
		"a transcript": {start: eventlog.Started{Origin: &eventlog.Origin{Format: "codex"}}, usesModel: true},
	} {
		s := fold.New("s")
		if err := s.Apply(eventlog.Event{Head: eventlog.Head{Seq: 1}, Body: &c.start}); err != nil {
			t.Fatal(err)
		}
		m := s.Mode()
		if m != fold.ModeOf(&c.start) || m.Driven() != c.driven || m.Observed() == c.driven || m.UsesModel() != c.usesModel {
			t.Errorf("%s has mode %d", name, m)
		}
	}
}

func TestTheFirstReleasesRecipeGivesTheFolder(t *testing.T) {
	for recipe, want := range map[string]string{`{"agentlog_run":{"workspace":"/app"},"signature":"x"}`: "/app", "any text": "", "": ""} {
		s := fold.New("s")
		err := s.Apply(eventlog.Event{Head: eventlog.Head{Seq: 1}, Body: &eventlog.Started{Setup: eventlog.Setup{Recipe: recipe}}})
		if err != nil || s.Folder() != want {
			t.Errorf("%s: got %q and %v, want %q", recipe, s.Folder(), err, want)
		}
	}
}
