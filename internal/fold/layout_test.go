package fold_test

import (
	"reflect"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/replay/source"
)

func TestALayoutThatIsKeptAgreesWithTheContextAfterEveryEvent(t *testing.T) {
	set, err := source.Find(t.Context(), "../../fixtures/sessions", "../../fixtures/frozen")
	if err != nil {
		t.Fatal(err)
	}
	compactions := 0
	_, err = source.Each(t.Context(), set, func(r *source.Recording) error {
		s := fold.New(r.ID)
		for e, err := range r.Events(t.Context()) {
			if err != nil || s.Apply(e) != nil {
				return r.Broken(eventlog.ErrDamaged)
			}
			if _, is := e.Body.(*eventlog.Compacted); is {
				compactions++
			}
			messages, entries := s.Context()
			layout, tokens, replies := s.Layout(), 0, 0
			for _, entry := range entries {
				if tokens += entry.Tokens; entry.Kind == fold.KindReply {
					replies++
				}
			}
			same := len(entries)+len(layout.Entries) == 0 || reflect.DeepEqual(entries, layout.Entries) && reflect.DeepEqual(messages, layout.Messages)
			if !same || layout.Tokens(eventlog.Span{To: len(entries)}) != tokens || len(layout.All(fold.KindReply)) != replies {
				t.Errorf("%s: the layout differs from the context after event %d", r.ID, e.Seq)
				break
			}
		}
		return nil
	})
	if err != nil || compactions == 0 {
		t.Fatalf("saw %d compactions: %v", compactions, err)
	}
}
