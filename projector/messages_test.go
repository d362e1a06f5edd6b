package projector_test

import (
	"slices"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
)

func said(texts ...string) (all []eventlog.Event) {
	for _, text := range texts {
		all = append(all, eventlog.Event{Body: &eventlog.UserSpoke{Content: eventlog.Text(text)}})
	}
	return all
}

func load(t *testing.T, parts ...[]eventlog.Event) *projector.State {
	log := logtest.Open(t)
	store(t, log, slices.Concat(parts...)...)
	return must(projector.Load(t.Context(), log, "s"))
}

func TestRulesReadEveryMessageThatTheModelHasNotHeard(t *testing.T) {
	proposed, rest := turn(1)[:4], turn(1)[4:] // The first event after proposed is number 7.
	strike := func(seq uint64) []eventlog.Event { return events(&eventlog.Struck{Event: seq}) }
	for name, c := range map[string]struct {
		after []eventlog.Event
		want  []string
	}{
		"none":               {nil, []string{"go"}},
		"the latest first":   {said("no", "wait", "thanks"), []string{"thanks", "wait", "no", "go"}},
		"without repeats":    {said("no", "go", "no", "so"), []string{"so", "no", "go"}},
		"one struck":         {slices.Concat(said("no", "so"), strike(7)), []string{"so", "go"}},
		"the latest struck":  {slices.Concat(said("no", "so"), strike(8)), []string{"", "no", "go"}},
		"heard in next turn": {slices.Concat(said("no", "so"), rest, turn(2)[:1], said("now")), []string{"now", "so"}},
	} {
		s := load(t, opening(), proposed, c.after)
		if got := must(projector.Restore(must(s.Snapshot()))).UserMessages(nil); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
