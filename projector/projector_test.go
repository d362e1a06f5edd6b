package projector_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func events(bodies ...eventlog.Body) (events []eventlog.Event) {
	for _, body := range bodies {
		events = append(events, eventlog.Event{Body: body})
	}
	return events
}

func opening() []eventlog.Event {
	return events(&eventlog.Started{Setup: eventlog.Setup{Prompt: "p"}}, &eventlog.UserSpoke{Content: eventlog.Text("go")})
}

// turn is a whole turn with one call, whose id is c.
func turn(n int) []eventlog.Event {
	return events(
		&eventlog.TurnBegan{Turn: n}, &eventlog.ModelAsked{Request: n},
		&eventlog.ModelReplied{Request: n, Content: eventlog.Content{{Call: &eventlog.ToolCall{Tool: "t", Args: "{}"}}}},
		&eventlog.ReplyCommitted{Calls: []string{"c"}}, &eventlog.Ruled{Call: "c", Verdict: eventlog.VerdictAllow}, &eventlog.CallStarted{Call: "c"},
		&eventlog.ToolReturned{Call: "c", Outcome: eventlog.OutcomeOK, Content: eventlog.Text(fmt.Sprint("result ", n))}, &eventlog.TurnEnded{},
	)
}

func store(t *testing.T, log eventlog.Log, events ...eventlog.Event) eventlog.Head {
	return must(eventlog.Append(t.Context(), log, "s", must(log.Head(t.Context(), "s")), events...))
}

func TestEventsThatCannotFollowAreDamage(t *testing.T) {
	after := func(n int, more ...eventlog.Event) []eventlog.Event {
		return append(append(opening(), turn(1)[:n]...), more...)
	}
	for want, stream := range map[string][]eventlog.Event{
		"out of place":         events(&eventlog.TurnBegan{Turn: 1}),
		"(started): it is out": after(0, opening()[0]),
		"turn 1 is next":       after(0, turn(2)[0]),
		"0 ids for 1 calls":    after(3, events(&eventlog.ReplyCommitted{})...),
		"call c is proposed":   after(4, turn(1)[5]),
		"is idle, not begun":   after(0, turn(1)[1]),
		"request 1 is next":    after(1, turn(2)[1]),
		"call c is closed":     after(7, turn(1)[5]),
		"call c is not open":   after(8, turn(1)[5]),
		"has no outcome":       after(6, turn(1)[7]),
	} {
		log := logtest.Open(t)
		store(t, log, stream...)
		if _, err := projector.Load(t.Context(), log, "s"); !errors.Is(err, eventlog.ErrDamaged) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARepeatedOrLateInputChangesNothing(t *testing.T) {
	log, spoke := logtest.Open(t), eventlog.Event{At: 9, Key: "k", Body: &eventlog.UserSpoke{Content: eventlog.Text("more")}}
	store(t, log, append(append(opening(), turn(1)...), spoke)...)
	before := must(projector.Load(t.Context(), log, "s"))
	store(t, log, spoke, turn(1)[2], turn(1)[6], eventlog.Event{At: 8, Body: &eventlog.ApprovalGiven{Call: "c"}})
	after := must(projector.Load(t.Context(), log, "s"))
	if !reflect.DeepEqual(after.Request(), before.Request()) || after.Counts() != before.Counts() || folded(after).Now() != 9 {
		t.Errorf("the request is now %+v, at time %d", after.Request(), folded(after).Now())
	}
}

func TestASnapshotKeepsAnEmptyBlock(t *testing.T) {
	log := logtest.Open(t)
	store(t, log, append(opening(), events(&eventlog.ContextAdded{Content: eventlog.Content{{Reasoning: &eventlog.Reasoning{}}}})...)...)
	s := must(projector.Load(t.Context(), log, "s"))
	if got := (*projector.State)(must(fold.Restore(must(folded(s).Snapshot())))).Request(); !reflect.DeepEqual(got, s.Request()) {
		t.Errorf("got %+v", got)
	}
}

func TestRequestAt(t *testing.T) {
	log := logtest.Open(t)
	store(t, log, opening()...)
	store(t, log, turn(1)...)
	store(t, log, turn(2)...)
	store(t, log, events(&eventlog.Compacted{Summary: eventlog.Text("so far")}, &eventlog.UserSpoke{Content: eventlog.Text("more")})...)
	for turn, want := range map[int]string{0: "no turn 0", 1: "p: user", 2: "p: user assistant tool", 3: "p: user user", 4: "no turn 4"} {
		request, err := projector.RequestAt("s", eventlog.Events(log.Read(t.Context(), "s", 0)), turn)
		got := request.Prompt + ":"
		for _, m := range request.Messages {
			got += " " + string(m.Role)
		}
		if got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("turn %d: got %q, %v; want %q", turn, got, err, want)
		}
	}
}

// counting counts the records that are read.
type counting struct {
	eventlog.Log
	read  int
	cache eventlog.Cache
}

func (c *counting) Cache() eventlog.Cache { return c.cache }

func (c *counting) Read(ctx context.Context, session string, after uint64) iter.Seq2[eventlog.Record, error] {
	return func(yield func(eventlog.Record, error) bool) {
		for record, err := range c.Log.Read(ctx, session, after) {
			c.read++
			if !yield(record, err) {
				return
			}
		}
	}
}

func TestCachedProjectionsSaveReadingAndAreNeverTrusted(t *testing.T) {
	build := func(goal string) eventlog.Log {
		log, stream := logtest.Open(t), events(&eventlog.Started{Goal: goal})
		for n := range 100 {
			stream = append(stream, turn(n+1)...)
		}
		store(t, log, stream...)
		return log
	}
	first := build("first")
	log := &counting{Log: first, cache: first.Cache()}
	must(projector.Load(t.Context(), log, "s")).Index(t.Context(), log)
	stream := eventlog.Stream{Session: "s", Head: store(t, log, turn(101)...)}

	log.read = 0
	whole := must(projector.Fold("s", eventlog.Events(first.Read(t.Context(), "s", 0))))
	if loaded := must(projector.Load(t.Context(), log, "s")); !bytes.Equal(must(folded(loaded).Snapshot()), must(folded(whole).Snapshot())) || log.read > 10 {
		t.Errorf("loading read %d records, or came to another state", log.read)
	}
	for _, wantRead := range []int{9, 0} { // the entry is behind, and then is current
		log.read = 0
		if sum := must(projector.Summarize(t.Context(), log, stream)); sum.Turns != 101 || log.read != wantRead {
			t.Errorf("got %d turns, from %d records", sum.Turns, log.read)
		}
	}

	log.Log = build("second") // under the first one's cache
	stream.Head = store(t, log, turn(101)...)
	if goals := must(projector.Summarize(t.Context(), log, stream)).Goal + must(projector.Load(t.Context(), log, "s")).Goal(); goals != "secondsecond" {
		t.Errorf("got goals %q", goals)
	}
}

func TestAStateThatKeepsItsCallsHasTheSameDigests(t *testing.T) {
	more := events(&eventlog.Compacted{Summary: eventlog.Text("so far")}, &eventlog.UserSpoke{Content: eventlog.Text("more")})
	all := slices.Concat(opening(), turn(1), more, turn(2))
	for end := range all {
		plain, digested, stored := projector.New("s"), fold.NewKeepingCalls("s"), fold.NewKeepingCalls("s")
		for i, e := range all[:end+1] {
			e.Seq = uint64(i + 1)
			must(0, errors.Join(plain.Apply(e), digested.Apply(e), stored.Apply(e)))
		}
		if digested.Digest() != folded(plain).Digest() || !bytes.Equal(must(stored.Snapshot()), must(folded(plain).Snapshot())) {
			t.Errorf("the digests differ after event %d", end+1)
		}
	}
}
