package projector_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/fold"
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
		if got := must(fold.Restore(must(folded(s).Snapshot()))).UserMessages(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func heldCall() []eventlog.Event {
	return append(turn(1)[:4], events(&eventlog.Ruled{Call: "c", Verdict: eventlog.VerdictAsk})...)
}

func TestAPendingCallShowsABoundedPartOfWhatTheUserHasSaidSince(t *testing.T) {
	unheard := func(after ...[]eventlog.Event) []projector.UnheardMessage {
		return load(t, opening(), heldCall(), slices.Concat(after...)).Pending()[0].Unheard
	}
	if got := unheard(); got != nil {
		t.Errorf("with no message, got %v", got)
	}
	got := unheard(said("no", "secret", "no"), events(&eventlog.Struck{Event: 9}, &eventlog.ContextAdded{Role: eventlog.RoleUser, Content: eventlog.Text("note")}))
	if want := []projector.UnheardMessage{{Seq: 8, Text: "no"}, {Seq: 10, Text: "no"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	got = unheard(said("first"), said(slices.Repeat([]string{"hello?"}, 98)...), said("last"))
	if len(got) != 10 || got[0].Text != "first" || got[5].Skipped != 90 || got[9].Text != "last" || projector.LastSeq(got) != 107 {
		t.Errorf("of a hundred messages, got %v", got)
	}
	whole := strings.Repeat("é", 1000)
	got = unheard(said(whole, "Look: "+whole+" so stop"))
	if want := "Look: " + whole[:2*494] + " […] " + whole[:2*492] + " so stop"; got[0].Text != whole || got[0].Cut || got[1].Text != want || !got[1].Cut {
		t.Errorf("of long messages, got %v", got)
	}
}

func TestAGrandchildsCallShowsWhatTheUserSaidToTheRootBeforeTheRootKnowsOfIt(t *testing.T) {
	ctx, log := t.Context(), logtest.Open(t)
	startChild := func(id, parent string) eventlog.Stream {
		all := slices.Concat(events(&eventlog.Started{Parent: parent}), said("the task"), heldCall(), said("a model's words"))
		return eventlog.Stream{Session: id, Head: must(eventlog.Append(ctx, log, id, eventlog.Head{}, all...))}
	}
	expect := func(child eventlog.Stream, want ...projector.UnheardMessage) {
		t.Helper()
		loaded, summed := must(projector.Load(ctx, log, child.Session)).Pending(), must(projector.Summarize(ctx, log, child)).Pending
		if !slices.Equal(loaded[0].Unheard, want) || !slices.Equal(summed[0].Unheard, want) {
			t.Errorf("%s has %v, and its summary %v; want %v", child.Session, loaded, summed, want)
		}
	}
	store(t, log, append(opening(), turn(1)[:6]...)...)
	startChild("child", "s")
	grandchild := startChild("grandchild", "child")
	expect(grandchild)
	head := store(t, log, said("no")...)
	expect(grandchild, projector.UnheardMessage{Seq: head.Seq, Text: "no"})
	expect(startChild("orphan", "gone"))
	expect(startChild("loop", "loop"))
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *fold.State { return (*fold.State)(s) }
