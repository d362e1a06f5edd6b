package upkeep_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/internal/logfile"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/upkeep"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestABackupIsOfOneInstant(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		ctx, from := b.Context(), b.log
		b.session("first", 1, eventlog.Started{})
		for i := range 520 { // so that the two are in different pages of a listing
			b.session(fmt.Sprint("between", i), 1, eventlog.Started{})
		}
		b.session("last", 1, eventlog.Started{})
		if b.db == nil {
			attached := must(eventlog.Attach(b.path))
			defer attached.Close()
			from = attached
		}
		writing, stop := context.WithCancel(ctx)
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			for writing.Err() == nil {
				must(add(ctx, b.log, "last", noted("cause")))
				must(add(ctx, b.log, "first", noted("effect")))
			}
		}()
		for range 100 {
			heads := must(from.Heads(ctx))
			if lead := heads[len(heads)-1].Head.Seq - heads[0].Head.Seq; lead > 1 {
				b.Errorf("the heads %d and %d never stood together", heads[0].Head.Seq, heads[len(heads)-1].Head.Seq)
			}
		}
		path := logPath(b.T)
		totals := must(upkeep.Backup(ctx, from, path))
		stop()
		<-stopped
		copied := chainsIn(ctx, path)
		equal(b.T, "the totals", totals, upkeep.Totals{Sessions: 522, Events: uint64(copied.events())})
		if lead := len(copied["last"]) - len(copied["first"]); lead != 0 && lead != 1 || !isPrefix(copied["last"], must(chain(ctx, b.log, "last"))) {
			b.Errorf("the backup has %d causes and %d effects", len(copied["last"]), len(copied["first"]))
		}
	})
}

func TestASessionLargerThanOneAppendIsCopied(t *testing.T) {
	t.Parallel()
	ctx, path := t.Context(), logPath(t)
	log := must(eventlog.Open(logPath(t)))
	defer log.Close()
	large := noted(strings.Repeat("x", 3<<20))
	must(add(ctx, log, "s", eventlog.Event{Body: &eventlog.Started{}}, large, large, large))
	must(upkeep.Backup(ctx, log, path))
	equal(t, "the copy", chainsIn(ctx, path), chainsOf(ctx, log))
}

func TestANewFileIsWholeOrAbsentAndReplacesNone(t *testing.T) {
	t.Parallel()
	path := logPath(t)
	ctx, cancel := context.WithCancel(t.Context())
	expectError(t, logfile.Create(ctx, path, func(fresh eventlog.Log) error {
		_, err := add(ctx, fresh, "s", eventlog.Event{Body: &eventlog.Started{}})
		cancel()
		return err
	}), context.Canceled)
	equal(t, "the folder", filesBeside(path), nil)

	expectError(t, logfile.Create(t.Context(), path, func(fresh eventlog.Log) error {
		for range 2 {
			_, _ = eventlog.Append(t.Context(), fresh, "s", eventlog.Head{}, eventlog.Event{Body: &eventlog.Started{}})
		}
		return nil
	}), eventlog.ErrConflict)
	expectError(t, logfile.Create(t.Context(), path, func(eventlog.Log) error { return os.WriteFile(path, []byte("another's"), 0o600) }), fs.ErrExist)
	equal(t, "the file", string(must(os.ReadFile(path))), "another's")
	equal(t, "the folder", filesBeside(path), []string{"log.db"})
}

func TestARebuildReplacesWhatIsCached(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		ctx := b.Context()
		b.session("s", 1, eventlog.Started{Goal: "true"})
		b.session("garbled", 1, eventlog.Started{}, eventlog.Event{Body: &eventlog.Started{}})
		before, stream := chainsOf(ctx, b.log), must(b.log.Heads(ctx))[0]
		spy := &cacheSpy{Log: b.log}
		must(projector.Summarize(ctx, spy, stream))
		entry := b.log.Cache().Get(ctx, spy.name, "s")
		b.log.Cache().Put(ctx, spy.name, "s", bytes.Replace(entry, []byte("true"), []byte("lies"), 1))
		b.log.Cache().Put(ctx, "of-an-earlier-release", "s", []byte("stale"))
		equal(b.T, "the goal before", must(projector.Summarize(ctx, b.log, stream)).Goal, "lies")

		totals := b.rebuild()
		equal(b.T, "the totals", fmt.Sprint(totals.Sessions, totals.Events, len(totals.Unfolded), totals.Unfolded[0].Session), "2 4 1garbled")
		equal(b.T, "the index", b.log.Cache().Get(ctx, spy.name, "s"), entry)
		equal(b.T, "the stale value", b.log.Cache().Get(ctx, "of-an-earlier-release", "s"), nil)
		equal(b.T, "the events", chainsOf(ctx, b.log), before)
	})
}

func TestARebuildOfADatabaseThatWasOpenedToReadLeavesAnIndex(t *testing.T) {
	ctx, url := t.Context(), postgrestest.URL(t)
	db := postgrestest.Open(t, url)
	b, spy := &backend{T: t, log: db, db: db}, &cacheSpy{Log: db}
	b.session("s", 1, eventlog.Started{})
	must(projector.Summarize(ctx, spy, must(db.Heads(ctx))[0]))
	check(db.Close())

	reader := must(postgres.Open(ctx, url, postgres.Existing()))
	must(upkeep.RebuildDatabase(ctx, reader))
	check(reader.Close())
	equal(t, "it has an entry", postgrestest.Open(t, url).Cache().Get(ctx, spy.name, "s") != nil, true)
}

// cacheSpy learns the name under which the index is kept.
type cacheSpy struct {
	eventlog.Log
	name string
}

func (s *cacheSpy) Cache() eventlog.Cache { return s }

func (s *cacheSpy) Get(context.Context, string, string) []byte { return nil }

func (s *cacheSpy) Put(ctx context.Context, name, session string, value []byte) {
	s.name = name
	s.Log.Cache().Put(ctx, name, session, value)
}

func TestHeadsTellWhatWasLostFromWhatWasPruned(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		ctx := b.Context()
		for _, id := range []string{"same", "grown", "short", "altered", "pruned", "pruned-short", "pruned-altered"} {
			b.session(id, 1, eventlog.Started{})
		}
		kept := append(must(b.log.Heads(ctx)), eventlog.Stream{Session: "missing", Head: eventlog.Head{Seq: 1, Hash: eventlog.Hash{1}}})
		must(add(ctx, b.log, "grown", noted("more")))
		kept[2].Head.Seq, kept[5].Head.Seq = 3, 3
		kept[3].Head.Hash[0]++
		kept[6].Head.Hash[0]++
		b.prune(upkeep.Selection{Sessions: []string{"pruned", "pruned-short", "pruned-altered"}})

		file := logPath(b.T)
		check(upkeep.WriteHeads(file, kept))
		var got []upkeep.HeadStatus
		for _, c := range must(upkeep.CheckHeads(ctx, b.log, must(upkeep.ReadHeads(file)))) {
			got = append(got, c.Status)
		}
		equal(b.T, "the standings", got,
			[]upkeep.HeadStatus{upkeep.Held, upkeep.Held, upkeep.Shortened, upkeep.Altered, upkeep.Pruned, upkeep.Shortened, upkeep.Altered, upkeep.Missing})
	})
}

func TestASalvagedSessionDoesNotRepeatWhatItLost(t *testing.T) {
	t.Parallel()
	b := &backend{T: t, path: logPath(t)}
	ctx, marker, paid := t.Context(), fmt.Sprintf("%x", rand.New(rand.NewPCG(4, 7)).Uint64()), 0
	agent := runtime.Agent{Model: runtimetest.Script(runtimetest.Call("pay", `{"to":"`+marker+`"}`), runtimetest.Say("paid")), Tools: []runtime.Tool{
		runtime.Func("pay", "Pay", func(context.Context, runtime.Call, struct {
			To string `json:"to"`
		}) (string, error) {
			paid++
			return "ok", nil
		}),
	}}
	b.log = must(eventlog.Open(b.path))
	b.drive(agent, func(rt *runtime.Runtime) { must(rt.Send(ctx, "s", "Pay")) })
	_, err := upkeep.Salvage(ctx, b.path, b.path+".new")
	expectError(t, err, eventlog.ErrBusy)
	had := must(b.log.Head(ctx, "s")).Seq
	b.close()
	check(os.WriteFile(b.path, bytes.ReplaceAll(must(os.ReadFile(b.path)), []byte(marker), []byte(strings.ToUpper(marker))), 0o600))

	_, err = upkeep.Rebuild(ctx, b.path)
	expectError(t, err, eventlog.ErrDamaged)
	s := must(upkeep.Salvage(ctx, b.path, b.path+".new"))
	equal(t, "the loss", fmt.Sprint(s.Complete(), s.Sure, s.Losses[0].Had, s.Losses[0].Paused), fmt.Sprint(false, true, had, true))
	b.log = must(eventlog.Open(b.path + ".new"))
	defer b.close()
	b.drive(agent, func(rt *runtime.Runtime) {
		equal(t, "the status", must(rt.Wait(ctx, "s")).Status, projector.StatusPaused)
	})
	equal(t, "the payments", paid, 1)
}

func TestHeadsTakeThePlaceOfNothingElse(t *testing.T) {
	path := logPath(t)
	check(must(eventlog.Open(path)).Close())
	expectError(t, upkeep.WriteHeads(path, nil), upkeep.ErrNotHeads)
	expectError(t, upkeep.WriteHeads(t.TempDir(), nil), upkeep.ErrNotHeads)
	check(must(eventlog.Open(path)).Close())
}
