package projector_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

// checkSummaries compares the short fold with the whole one after every event, and returns the error that ends them.
func checkSummaries(t *testing.T, session string, all []eventlog.Event) (err error) {
	t.Helper()
	s := projector.New(session)
	for n := 0; n < len(all) && err == nil; n++ {
		err = s.Apply(all[n])
		got, gotErr := projector.SummaryOf(session, func(yield func(eventlog.Event, error) bool) {
			for i := 0; i <= n && yield(all[i], nil); i++ {
			}
		})
		if want := s.Summary(); !reflect.DeepEqual(got, want) || fmt.Sprint(gotErr) != fmt.Sprint(err) {
			t.Fatalf("%s, after event %d: got %+v, %v; want %+v, %v", session, n+1, got, gotErr, want, err)
		}
	}
	return err
}

func TestSummaryOfAgreesWithTheFoldOfRecordedSessions(t *testing.T) {
	set, sessions := must(source.Find(t.Context(), "../fixtures/sessions", "../fixtures/frozen")), 0
	must(source.Each(t.Context(), set, func(r *source.Recording) error {
		var all []eventlog.Event
		for e, err := range r.Events(t.Context()) {
			all = append(all, must(e, err))
		}
		sessions++
		return checkSummaries(t, r.ID, all)
	}))
	if sessions == 0 {
		t.Error("found no sessions")
	}
}

func TestSummaryOfTakesTheSameClipsAsTheFold(t *testing.T) {
	const result, message = 9, 11
	clip := func(event uint64) eventlog.Body {
		return &eventlog.Clipped{Clips: []eventlog.Clip{{Source: event, Content: eventlog.Text("…")}}}
	}
	for name, test := range map[string]struct {
		edits   []eventlog.Body
		damaged bool
	}{
		"a result":             {edits: []eventlog.Body{clip(result), clip(result)}},
		"a user's message":     {edits: []eventlog.Body{clip(message)}},
		"what has been struck": {edits: []eventlog.Body{&eventlog.Struck{Event: result}, clip(result), clip(result)}, damaged: true},
		"what is not there":    {edits: []eventlog.Body{clip(result - 1)}, damaged: true},
	} {
		log := logtest.Open(t)
		store(t, log, slices.Concat(opening(), turn(1), events(&eventlog.UserSpoke{Content: eventlog.Text("more")}), events(test.edits...))...)
		var all []eventlog.Event
		for e, err := range eventlog.Events(log.Read(t.Context(), "s", 0)) {
			all = append(all, must(e, err))
		}
		if err := checkSummaries(t, "s", all); (err != nil) != test.damaged {
			t.Errorf("a clip of %s: got %v", name, err)
		}
	}
}
