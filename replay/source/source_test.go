package source_test

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

type rig struct {
	*testing.T
	log eventlog.Log
}

func newRig(t *testing.T, sessions ...string) rig {
	log, err := eventlog.Open(filepath.Join(t.TempDir(), "log.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	r := rig{t, log}
	for _, id := range sessions {
		r.add(id, &eventlog.Started{})
	}
	return r
}

func (r rig) add(session string, body eventlog.Body) {
	head, err := r.log.Head(r.Context(), session)
	if err == nil {
		_, err = eventlog.Append(r.Context(), r.log, session, head, eventlog.Event{Body: body})
	}
	if err != nil {
		r.Fatal(err)
	}
}

func TestAPartOfAnIDMeansOneSessionOrAnError(t *testing.T) {
	r := newRig(t, "order-1", "order-12", "refund-7")
	for part, want := range map[string]struct {
		id  string
		err error
	}{
		"order-1": {id: "order-1"}, "FUND": {id: "refund-7"},
		"order": {err: source.ErrAmbiguous}, "parcel": {err: eventlog.ErrNotFound}, "": {err: eventlog.ErrNotFound},
	} {
		if id, err := source.Resolve(t.Context(), r.log, part); id != want.id || !errors.Is(err, want.err) {
			t.Errorf("%q: got %q and %v, want %q and %v", part, id, err, want.id, want.err)
		}
	}
}

func TestABrokenSessionIsNotedAndTheRestGoOn(t *testing.T) {
	r, refusal := newRig(t, "garbled", "refused", "whole"), errors.New("refused")
	r.add("garbled", &eventlog.Started{})
	var used []string
	notes, err := source.Summaries(t.Context(), source.FromLog(r.log, "shop"), func(r *source.Recording, _ projector.Summary) error {
		if used = append(used, r.ID); r.ID == "refused" {
			return r.Broken(refusal)
		}
		return nil
	})
	if err != nil || !slices.Equal(used, []string{"refused", "whole"}) {
		t.Errorf("got %q and %v", used, err)
	}
	if b := notes.Broken; len(b) != 2 || !errors.Is(b[0], eventlog.ErrDamaged) || b[1] != (source.Note{File: "shop", Err: refusal}) {
		t.Errorf("the broken ones are %v", b)
	}
}

func TestANarrowedLogTellsOfChildrenOnlyIfAsked(t *testing.T) {
	for descendants, want := range map[bool][]string{false: {"parent"}, true: {"child", "parent"}} {
		r := newRig(t, "parent", "other")
		r.add("child", &eventlog.Started{Parent: "parent"})
		narrowed, err := source.Narrow(t.Context(), r.log, source.Filter{Sessions: []string{"par"}, Descendants: descendants})
		if err != nil {
			t.Fatal(err)
		}
		changes, err := narrowed.Changes(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, id := range []string{"other", "child", "parent"} {
			r.add(id, &eventlog.Noted{})
		}
		var got []string
		for change := range changes {
			if got = append(got, change.Session); slices.Contains(got, "parent") && len(got) >= len(want) {
				break
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("with Descendants %t: got %q, want %q", descendants, got, want)
		}
	}
}
