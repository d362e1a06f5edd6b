package upkeep_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/internal/logfile"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/upkeep"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func (b *backend) drive(agent runtime.Agent, use func(*runtime.Runtime)) {
	agent.Name, agent.Policy = "a", must(policy.Parse([]byte("default: allow")))
	rt := must(runtime.Open(b.Context(), b.log, agent))
	use(rt)
	check(rt.Close())
}

// session is one that started on a day of January 2026, and has ended unless it has other events.
func (b *backend) session(id string, day int, start eventlog.Started, events ...eventlog.Event) {
	if events == nil {
		events = []eventlog.Event{{Body: &eventlog.Ended{Reason: eventlog.StopFinalAnswer}}}
	}
	must(add(b.Context(), b.log, id, append([]eventlog.Event{{At: eventlog.At(january(day)), Body: &start}}, events...)...))
}

func january(day int) time.Time {
	if day == 0 {
		return time.Time{}
	}
	return time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)
}

func outline(p upkeep.Pruning) (parts []string) {
	for _, family := range p.Families {
		var ids []string
		for _, stream := range family {
			ids = append(ids, stream.Session)
		}
		parts = append(parts, strings.Join(ids, "+"))
	}
	for _, r := range p.Kept {
		parts = append(parts, r.Session+": "+r.Reason)
	}
	if p.Undated > 0 {
		parts = append(parts, fmt.Sprint(p.Undated, " undated"))
	}
	return parts
}

// Case 17.
func TestPruningHalfOfWhatSharesAPromptLeavesTheForkWhole(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		ctx, rng := b.Context(), rand.New(rand.NewPCG(1, 7))
		agent := runtime.Agent{Prompt: noise(rng, 200_000), Model: runtimetest.Script(runtimetest.Say("one"), runtimetest.Say("two"), runtimetest.Say("three"))}
		b.drive(agent, func(rt *runtime.Runtime) {
			for i := range 32 {
				must(rt.Send(ctx, fmt.Sprint("s", i), "first", runtime.Labels(map[string]string{"half": fmt.Sprint(i % 2)})))
				must(rt.Send(ctx, fmt.Sprint("s", i), noise(rng, 50_000)))
			}
			check(rt.Fork(ctx, "s0", 1, "fork"))
			must(rt.Wait(ctx, "fork"))
		})
		must(add(ctx, b.log, "fork", eventlog.Event{Body: &eventlog.Labelled{Labels: map[string]string{"half": ""}}}))
		before := chainsOf(ctx, b.log)
		done := b.prune(upkeep.Selection{Labels: map[string]string{"half": "0"}})
		equal(b.T, "the forks", done.Forks, []upkeep.Fork{{Session: "fork", Of: "s0"}})

		for i := 0; i < 32; i += 2 {
			delete(before, fmt.Sprint("s", i))
		}
		after := chainsOf(ctx, b.log)
		maps.DeleteFunc(after, func(id string, _ []eventlog.Head) bool { return strings.HasPrefix(id, eventlog.TombstonePrefix) })
		equal(b.T, "the sessions that stay", after, before)
		raw, plain := b.stored()
		equal(b.T, "the copies of the prompt", bytes.Count(plain, []byte(agent.Prompt)), 1)
		if kept := 200_000 + 16*50_000; len(raw) > kept*5/4 {
			b.Errorf("%d bytes of text take %d", kept, len(raw))
		}
		b.drive(agent, func(rt *runtime.Runtime) {
			equal(b.T, "the fork's answer", must(rt.Send(ctx, "fork", "on")).Text, "two")
		})
	})
}

func TestPrunedBytesAreGone(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		ctx, rng := b.Context(), rand.New(rand.NewPCG(2, 7))
		secrets := map[string]string{}
		secret := func(name string) string {
			secrets[name] = fmt.Sprintf("%x%x", rng.Uint64(), rng.Uint64())
			return strings.Repeat(secrets[name], 40)
		}
		shared := noise(rng, 600)
		events := []eventlog.Event{{Body: &eventlog.UserSpoke{Content: eventlog.Content{
			{Text: secret("message")}, {Media: &eventlog.Media{Data: []byte(secret("image"))}}, {Media: &eventlog.Media{Data: []byte(shared)}},
		}}}}
		for range 600 { // enough for a snapshot
			events = append(events, noted("x"))
		}
		b.session("gone", 1, eventlog.Started{Setup: eventlog.Setup{Prompt: secret("prompt")}, Goal: secret("goal"), Labels: map[string]string{"name": secret("label")}},
			append(events, eventlog.Event{Body: &eventlog.Ended{Reason: eventlog.StopTranscriptEnd}})...)
		b.session("stays", 1, eventlog.Started{}, eventlog.Event{Body: &eventlog.UserSpoke{Content: eventlog.Content{{Media: &eventlog.Media{Data: []byte(shared)}}}}})
		must(projector.Load(ctx, b.log, "gone")).Index(ctx, b.log)
		b.log.Cache().Put(ctx, "other", "gone", []byte(secret("cached")))
		if b.db != nil {
			check(b.db.Sweep(ctx)) // which writes the cache out
		}
		found := func() (names []string) {
			raw, plain := b.stored()
			for name, text := range secrets {
				if bytes.Contains(plain, []byte(text)) || bytes.Contains(raw, []byte(text[:16])) {
					names = append(names, name)
				}
			}
			return slices.Sorted(slices.Values(names))
		}
		equal(b.T, "what is stored before", found(), slices.Sorted(maps.Keys(secrets)))
		b.prune(upkeep.Selection{Sessions: []string{"gone"}})
		equal(b.T, "what is stored after", found(), nil)
		equal(b.T, "the events of the other", len(must(chain(ctx, b.log, "stays"))), 2)
	})
}

func TestWhatIsSelected(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		tagged, spoke := map[string]string{"k": "v"}, eventlog.Event{Body: &eventlog.UserSpoke{Content: eventlog.Text("hi")}}
		imported := &eventlog.Origin{Format: "chat"}
		b.session("old", 1, eventlog.Started{Labels: tagged})
		b.session("child", 2, eventlog.Started{Parent: "old"})
		b.session("grandchild", 9, eventlog.Started{Parent: "child"})
		b.session("new", 20, eventlog.Started{})
		b.session("running", 1, eventlog.Started{Labels: tagged}, spoke)
		b.session("done", 5, eventlog.Started{})
		b.session("busy-child", 5, eventlog.Started{Parent: "done"}, spoke)
		b.session("import", 0, eventlog.Started{Origin: imported, Labels: map[string]string{projector.LabelSuperseded: "import~2"}}, spoke)
		b.session("import~2", 0, eventlog.Started{Origin: imported}, spoke)
		b.session("garbled", 1, eventlog.Started{}, eventlog.Event{Body: &eventlog.Started{}})
		b.session(eventlog.SystemPrefix+"own", 1, eventlog.Started{})
		for _, c := range []struct {
			upkeep.Selection
			want []string
		}{
			{upkeep.Selection{Labels: tagged}, []string{"old+child+grandchild", "running: it is running"}},
			{upkeep.Selection{Labels: tagged, Sessions: []string{"new"}}, nil},
			{upkeep.Selection{Sessions: []string{"child", "garbled"}}, []string{"child: it goes only with old, which is not selected", "garbled: it is damaged"}},
			{upkeep.Selection{Sessions: []string{"import~2", "done"}}, []string{"import~2+import", "done: busy-child, which goes with it, is running"}},
			{upkeep.Selection{IdleSince: january(3)}, []string{"old: grandchild, which goes with it, has a later event", "running: it is running", "2 undated"}},
			{upkeep.Selection{Since: january(10), Until: january(21)}, []string{"new", "2 undated"}},
		} {
			equal(b.T, fmt.Sprint(c.Selection), outline(must(upkeep.PlanPrune(b.Context(), b.log, c.Selection))), c.want)
		}
		for says, c := range map[string]struct {
			upkeep.Selection
			want error
		}{
			"no sessions are selected": {want: upkeep.ErrNoSelection},
			"has no value":             {upkeep.Selection{Labels: map[string]string{"k": ""}}, upkeep.ErrNoSelection},
			"no such session":          {upkeep.Selection{Sessions: []string{"ol"}}, eventlog.ErrNotFound},
			"the log's own":            {upkeep.Selection{Sessions: []string{eventlog.SystemPrefix + "own"}}, eventlog.ErrNotFound},
		} {
			if _, err := upkeep.PlanPrune(b.Context(), b.log, c.Selection); !errors.Is(err, c.want) || !strings.Contains(err.Error(), says) {
				b.Errorf("got %v, want %q, as %v", err, says, c.want)
			}
		}
		equal(b.T, "what is pruned", outline(b.prune(upkeep.Selection{Until: january(2)})), []string{"old+child+grandchild", "running: it is running", "2 undated"})
		equal(b.T, "the events that cannot be folded", len(must(chain(b.Context(), b.log, "garbled"))), 2)
	})
}

func TestATombstoneKeepsTheIDsOfAFamily(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		ctx, id := b.Context(), strings.Repeat("é", 100)
		agent := runtime.Agent{Model: runtimetest.Script(runtimetest.Call("helper", `{"task":"Help"}`), runtimetest.Say("over")), Tools: []runtime.Tool{
			runtime.Child("helper", "", &runtime.Agent{Name: "helper", Model: runtimetest.Script(runtimetest.Say("helped"))}),
		}}
		b.drive(agent, func(rt *runtime.Runtime) { must(rt.Send(ctx, id, "go")) })
		family := must(b.log.Heads(ctx))
		equal(b.T, "the family", b.prune(upkeep.Selection{Sessions: []string{id}}).Families, [][]eventlog.Stream{family})
		equal(b.T, "a second prune", b.prune(upkeep.Selection{Sessions: []string{id}}), upkeep.Pruning{})
		b.rebuild()

		for _, was := range family {
			var found []eventlog.Stream
			for tombstone, err := range eventlog.Tombstones(ctx, b.log, was.Session[2:]) {
				found = append(found, must(tombstone, err).Stream)
			}
			equal(b.T, "the tombstones", found, []eventlog.Stream{was})
			equal(b.T, "the head", must(b.log.Head(ctx, was.Session)), eventlog.Head{})
			_, err := chain(ctx, b.log, was.Session)
			expectError(b.T, err, eventlog.ErrPruned)
			_, err = add(ctx, b.log, was.Session, eventlog.Event{Body: &eventlog.Started{}})
			expectError(b.T, err, eventlog.ErrPruned)
		}
		b.drive(agent, func(rt *runtime.Runtime) {
			_, err := rt.Send(ctx, id, "again")
			expectError(b.T, err, eventlog.ErrPruned)
		})
		backup := logPath(b.T)
		must(upkeep.Backup(ctx, b.log, backup))
		restored := must(eventlog.Attach(backup))
		defer restored.Close()
		_, err := add(ctx, restored, id, eventlog.Event{Body: &eventlog.Started{}})
		expectError(b.T, err, eventlog.ErrPruned)
	})
}

func TestNoAppendIsLostToARewrite(t *testing.T) {
	t.Parallel()
	ctx, path := t.Context(), logPath(t)
	log := must(eventlog.Open(path))
	acknowledged := []eventlog.Head{must(add(ctx, log, "s", eventlog.Event{Body: &eventlog.Started{}}))}
	_, err := upkeep.Rebuild(ctx, path)
	expectError(t, err, eventlog.ErrBusy)
	check(errors.Join(log.Close(), os.Chmod(path, 0o640)))
	mode := must(os.Stat(path)).Mode()

	for range 10 {
		opened := make(chan *eventlog.File, 1)
		check(logfile.Rewrite(ctx, path, func(old eventlog.Upkeep, fresh eventlog.Log) error {
			go func() { opened <- must(eventlog.Open(path)) }() // it waits for the old file's lock
			other := must(eventlog.Attach(path))
			defer other.Close()
			_, err := add(ctx, other, "s", noted("lost"))
			expectError(t, err, eventlog.ErrBusy)
			var records []eventlog.Record
			for record, err := range old.Read(ctx, "s", 0) {
				records = append(records, must(record, err))
			}
			return fresh.Append(ctx, "s", eventlog.Head{}, records)
		}))
		log := <-opened
		acknowledged = append(acknowledged, must(add(ctx, log, "s", noted("kept"))))
		check(log.Close())
	}
	equal(t, "the events", chainsIn(ctx, path), chains{"s": acknowledged})
	equal(t, "the mode", must(os.Stat(path)).Mode(), mode)
	equal(t, "the folder", filesBeside(path), []string{"log.db"})
}

// interfered is a database that another process appends to just before each burial.
type interfered struct {
	upkeep.Database
	before func()
}

func (i interfered) Prune(ctx context.Context, tombstones []eventlog.Tombstone) error {
	i.before()
	return i.Database.Prune(ctx, tombstones)
}

func TestAFamilyThatMovesStaysInTheDatabase(t *testing.T) {
	t.Parallel()
	db := postgrestest.Open(t, postgrestest.URL(t))
	b := &backend{T: t, log: db, db: db}
	b.session("parent", 1, eventlog.Started{})
	b.session("child", 1, eventlog.Started{Parent: "parent"})
	b.session("other", 1, eventlog.Started{})
	moving := interfered{db, func() { must(add(t.Context(), db, "child", noted("late"))) }}
	done := must(upkeep.PruneDatabase(t.Context(), moving, upkeep.Selection{Until: january(2)}))
	equal(t, "what was done", outline(done), []string{"other", "parent: it has changed meanwhile"})
	equal(t, "the parent's events", len(must(chain(t.Context(), db, "parent"))), 2)
}

func TestASweepSparesContentThatIsReferredToMeanwhile(t *testing.T) {
	t.Parallel()
	ctx, url, rng := t.Context(), postgrestest.URL(t), rand.New(rand.NewPCG(3, 7))
	db, other := postgrestest.Open(t, url), postgrestest.Open(t, url)
	for i := range 25 {
		start := eventlog.Event{Body: &eventlog.Started{Setup: eventlog.Setup{Prompt: noise(rng, 600)}}}
		gone := eventlog.Stream{Session: fmt.Sprint("gone", i)}
		gone.Head = must(add(ctx, db, gone.Session, start))
		check(db.Prune(ctx, []eventlog.Tombstone{{Stream: gone}}))
		swept := make(chan error, 1)
		go func() { swept <- db.Sweep(ctx) }()
		for range i % 8 { // so that the append falls in each part of the sweep
			must(other.Head(ctx, gone.Session))
		}
		must(add(ctx, other, fmt.Sprint("new", i), start))
		check(<-swept)
		if _, err := chain(ctx, db, fmt.Sprint("new", i)); err != nil {
			t.Fatal(err)
		}
	}
}
