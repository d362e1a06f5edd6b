//go:build linux || darwin

package upkeep_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/storage/filemeta"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/upkeep"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
	"github.com/agentlog/agentlog/runtime/memory"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

var eraseSeeds = flag.Int("erase.seeds", 2, "how many seeds to erase under load with")

func ofCustomer(id string) upkeep.Selection { return upkeep.Selection{Labels: customer(id)} }

// holds reports whether a text is among the log's stored bytes, compressed or not. It leaves the log open.
func (b *backend) holds(text string) bool {
	from := b
	if b.db == nil {
		from = &backend{T: b.T, path: logPath(b.T)}
		check(os.WriteFile(from.path, must(os.ReadFile(b.path)), 0o600))
		from.log = must(eventlog.Open(from.path))
		from.log.Cache().Put(b.Context(), "so that", "it-has-a-cache", []byte("x"))
		defer from.close()
	}
	raw, plain := from.stored()
	return bytes.Contains(raw, []byte(text)) || bytes.Contains(plain, []byte(text))
}

// shop is a scripted agent. It answers "hold" with a call that waits for approval, "work" with one that runs until it is
// cancelled, and anything else by having a child and a memo repeat it.
func shop(log eventlog.Log, working chan<- struct{}) runtime.Agent {
	type note struct {
		Text string `json:"text"`
	}
	store := memory.InLog(log, "shop", memory.PerLabel("customer"))
	keep := runtime.Func("keep", "", func(ctx context.Context, c runtime.Call, n note) (string, error) {
		return "Kept.", store.Remember(ctx, eventlog.Memo{ID: c.Key, Text: n.Text, Session: c.Session, Labels: c.Labels})
	})
	work := runtime.Func("work", "", func(ctx context.Context, _ runtime.Call, _ struct{}) (string, error) {
		working <- struct{}{}
		<-ctx.Done()
		return "", ctx.Err()
	})
	hold := runtime.Func("hold", "", func(context.Context, runtime.Call, struct{}) (string, error) { return "", nil })
	helper := runtime.Agent{Name: "helper", Model: runtimetest.Script(runtimetest.Say("Helped."))}
	child := runtime.ChildFunc("help", "", &helper, func(_ context.Context, _ runtime.Call, n note) (runtime.Brief, error) {
		return runtime.Brief{Text: n.Text}, nil
	})
	model := runtimetest.ModelFunc(func(_ context.Context, r runtime.Request) (runtime.Reply, error) {
		said := r.Messages[len(r.Messages)-1].Content[0].Text
		switch args := fmt.Sprintf(`{"text": %q}`, said); said {
		case "":
			return runtimetest.Say("Done."), nil
		case "hold", "work":
			return runtimetest.Call(said, "{}"), nil
		default:
			return runtimetest.Together(runtimetest.Call("keep", args), runtimetest.Call("help", args)), nil
		}
	})
	return runtime.Agent{
		Name: "shop", Model: model, Prompt: strings.Repeat("You serve a shop. ", 100), Tools: []runtime.Tool{keep, work, hold, child},
		Policy: policy.MustParse("default: allow\nrules: [{name: held, when: 'tool == \"hold\"', then: ask}]"),
	}
}

func (b *backend) openShop(working chan<- struct{}) *runtime.Runtime {
	return must(runtime.Open(b.Context(), b.log, shop(b.log, working)))
}

func TestARunningServiceErasesACustomerAndServesNoneOfIt(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		ctx, rt := b.Context(), b.openShop(nil)
		defer rt.Close()
		api := must(control.New(control.Config{Log: b.log, Runtime: rt, Authorize: func(*http.Request) (control.Grant, error) {
			return control.Grant{Who: "test", Access: control.Read}, nil
		}}))
		get := func(path string) string {
			w := httptest.NewRecorder()
			api.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+path, nil))
			return fmt.Sprint(w.Code, w.Body)
		}
		store := memory.InLog(b.log, "shop")
		must(rt.Send(ctx, "gone", "Zanzibar", runtime.Labels(customer("1"))))
		must(rt.Send(ctx, "stays", "Quito", runtime.Labels(customer("2"))))
		served := func() string { return fmt.Sprint(get("/sessions"), get("/sessions/gone"), must(store.All(ctx))) }
		if strings.Count(served(), "Zanzibar") < 3 || !b.holds("Zanzibar") {
			b.Fatalf("the text is not there to begin with: %s", served())
		}

		var done upkeep.Pruning
		for _, err := range rt.Subscribe(ctx, "gone", 0) {
			if err != nil {
				expectError(b.T, err, eventlog.ErrPruned)
			} else if done.Families == nil {
				done = must(upkeep.Erase(ctx, b.log, ofCustomer("1")))
			}
		}
		equal(b.T, "the families, their sessions, and the memos", [3]int{len(done.Families), len(done.Families[0]), len(done.Memos)}, [3]int{1, 2, 1})
		_, err := rt.Send(ctx, "gone", "Again")
		expectError(b.T, err, eventlog.ErrPruned)
		_, err = rt.Wait(ctx, "gone")
		expectError(b.T, err, eventlog.ErrPruned)
		b.log.Cache().Put(ctx, "late", "gone", []byte("Zanzibar")) // as by someone who had read it just before
		equal(b.T, "the answer to another", must(rt.Send(ctx, "stays", "Lima")).Text, "Done.")
		if b.db != nil { // another erasure writes the cache out
			check(b.db.Replace(ctx, eventlog.Stream{Session: shopMemory, Head: must(b.log.Head(ctx, shopMemory))}, recordsOf(ctx, b.log, shopMemory)))
		}
		if now := served(); strings.Contains(now, "Zanzibar") || !strings.Contains(now, "Quito") || b.holds("Zanzibar") || !b.holds("Quito") {
			b.Errorf("the text is stored: %v, and this is served: %s", b.holds("Zanzibar"), now)
		}
	})
}

func recordsOf(ctx context.Context, log eventlog.Log, session string) (all []eventlog.Record) {
	for record, err := range log.Read(ctx, session, 0) {
		all = append(all, must(record, err))
	}
	return all
}

func TestAnUnfinishedSessionIsAnErrorUnlessItIsCancelled(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		working := make(chan struct{}, 1)
		ctx, rt, label := b.Context(), b.openShop(working), runtime.Labels(customer("Zanzibar"))
		defer rt.Close()
		must(rt.Send(ctx, "finished", "Hello", label))
		must(rt.Send(ctx, "waiting", "hold", label))
		must(rt.Send(ctx, "other", "hold", runtime.Labels(customer("2"))))
		check(rt.Post(ctx, "running", "work", label))
		<-working

		done, err := upkeep.Erase(ctx, b.log, ofCustomer("Zanzibar"))
		expectError(b.T, err, upkeep.ErrNotErased)
		equal(b.T, "what stays", done.Kept, []upkeep.Remark{{Session: "waiting", Reason: "it is waiting"}, {Session: "running", Reason: "it is running"}})
		equal(b.T, "what has gone", done.Families[0][0].Session, "finished")

		done = must(upkeep.Erase(ctx, b.log, ofCustomer("Zanzibar"), upkeep.CancelUnfinished))
		equal(b.T, "what goes, in any order", slices.Sorted(slices.Values(outline(done))), []string{"running", "waiting"})
		equal(b.T, "whether the name is stored", b.holds("Zanzibar"), false)
		check(rt.Approve(ctx, "other", must(rt.Wait(ctx, "other")).Pending[0].Call))
		equal(b.T, "the other's answer", must(rt.Wait(ctx, "other")).Text, "Done.")
	})
}

func TestAForkThatKeepsTheTextIsAnErrorUntilItGoesToo(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		ctx, rt := b.Context(), b.openShop(nil)
		defer rt.Close()
		must(rt.Send(ctx, "s", "Zanzibar", runtime.Labels(customer("1"))))
		check(rt.Fork(ctx, "s", 1, "fork"))
		must(rt.Wait(ctx, "fork"))
		for range 2 { // asking again must not give another answer
			done, err := upkeep.Erase(ctx, b.log, upkeep.Selection{Sessions: []string{"s"}})
			expectError(b.T, err, upkeep.ErrNotErased)
			equal(b.T, "the forks", done.Forks, []upkeep.Fork{{Session: "fork", Of: "s"}})
		}
		must(upkeep.Erase(ctx, b.log, upkeep.Selection{Sessions: []string{"s", "fork"}}))
		equal(b.T, "whether the text is stored", b.holds("Zanzibar"), false)
	})
}

func TestEraseRefusesWhatItCannotDoSafely(t *testing.T) {
	log := must(eventlog.Open(logPath(t)))
	for _, c := range []struct {
		log       eventlog.Log
		selection upkeep.Selection
		option    upkeep.EraseOption
	}{
		{log, upkeep.Selection{}, upkeep.CancelUnfinished},
		{log, ofCustomer(""), upkeep.CancelUnfinished},
		{log, ofCustomer("1"), 7},
		{log, upkeep.Selection{Until: january(2)}, upkeep.CancelUnfinished},
		{log, upkeep.Selection{Labels: customer("1"), IdleSince: january(2)}, upkeep.CancelUnfinished},
		{struct{ eventlog.Log }{log}, ofCustomer("1"), upkeep.CancelUnfinished},
		{nil, ofCustomer("1"), upkeep.CancelUnfinished},
	} {
		_, err := upkeep.Erase(t.Context(), c.log, c.selection, c.option)
		expectError(t, err, eventlog.ErrInvalid)
	}
	check(log.Close())
	_, err := upkeep.Erase(t.Context(), log, ofCustomer("1"))
	expectError(t, err, eventlog.ErrClosed)
}

// liveFile has a long session that stays, between short ones of the customers 0, 1 and 2.
func liveFile(t *testing.T) *backend {
	b, rng := &backend{T: t, path: logPath(t)}, rand.New(rand.NewPCG(3, 7))
	file := must(eventlog.Open(b.path))
	t.Cleanup(func() { _ = file.Close() }) // some tests take the file away
	b.log = file
	for i := range 3 {
		b.writesMemo(fmt.Sprint("c", i), "", customer(fmt.Sprint(i)))
	}
	b.session("long", 1, eventlog.Started{}, noted("first"))
	for range 40 { // more than a reader takes in ahead
		must(add(t.Context(), b.log, "long", noted(noise(rng, 10_000)), noted(noise(rng, 10_000))))
		must(add(t.Context(), b.log, "c2", noted(noise(rng, 20_000))))
	}
	return b
}

// onBothSides runs a test on the open file, and on a log that is attached to it.
func onBothSides(t *testing.T, test func(b *backend, log eventlog.Upkeep)) {
	t.Parallel()
	t.Run("open", func(t *testing.T) {
		b := liveFile(t)
		test(b, b.log)
	})
	t.Run("attached", func(t *testing.T) {
		b := liveFile(t)
		attached := must(eventlog.Attach(b.path))
		defer attached.Close()
		test(b, attached)
	})
}

func TestReadsGoOnAcrossAnErasure(t *testing.T) {
	onBothSides(t, func(b *backend, log eventlog.Upkeep) {
		ctx := b.Context()
		want, got := must(chain(ctx, log, "long")), []eventlog.Head(nil)
		for record, err := range log.Read(ctx, "long", 0) {
			if got = append(got, must(record, err).Head); record.Seq == 3 || record.Seq == 30 {
				must(add(ctx, log, "long", noted("after the read began")))
				must(upkeep.Erase(ctx, log, ofCustomer(fmt.Sprint(record.Seq/30))))
			}
		}
		equal(b.T, "the events", got, want)
		var last error
		for record, err := range b.log.Read(ctx, "c2", 0) {
			if last = err; record.Seq == 1 {
				must(upkeep.Erase(ctx, log, ofCustomer("2")))
			}
		}
		expectError(b.T, last, eventlog.ErrPruned)
		b.hasMemos("", "")
		b.close()
	})
}

func TestWatchesAndLeasesGoOnAcrossAnErasure(t *testing.T) {
	onBothSides(t, func(b *backend, log eventlog.Upkeep) {
		ctx := b.Context()
		heads, ofErased, changes := must(log.Watch(ctx, "long")), must(log.Watch(ctx, "c0")), must(log.Changes(ctx))
		held, release, err := b.log.Lease(ctx, "long")
		check(err)
		defer release()
		must(upkeep.Erase(ctx, log, ofCustomer("0")))
		for range ofErased { // until it is closed
		}
		announced := map[string]bool{}
		appendIsSeen := func() {
			head := must(add(ctx, log, "long", noted("more")))
			for seen := (eventlog.Head{}); seen != head; {
				var open bool
				if seen, open = <-heads; !open {
					b.Fatal("the watch has ended")
				}
			}
			for seen := (eventlog.Change{}); seen.Head != head; announced[seen.Session] = true {
				var open bool
				if seen, open = <-changes; !open {
					b.Fatal("the changes have ended")
				}
			}
		}
		appendIsSeen()
		equal(b.T, "the changes", slices.Sorted(maps.Keys(announced)), []string{shopMemory, eventlog.TombstonePrefix + "c0", "long"})
		_, _, err = b.log.Lease(ctx, "long")
		expectError(b.T, errors.Join(held.Err(), err), eventlog.ErrBusy)
		check(held.Err())
		_, err = eventlog.Open(b.path)
		expectError(b.T, err, eventlog.ErrBusy)
		isAttached := log != b.log
		if b.close(); isAttached { // it still knows the file for the one that it was following
			appendIsSeen()
			check(log.(*eventlog.Attached).Close())
		}
		equal(b.T, "the files", filesBeside(b.path), []string{"log.db"})
	})
}

func TestAnErasedFileIsNoCopyButItsCopiesAre(t *testing.T) {
	isCopy := func(path string) bool {
		log := must(eventlog.Open(path))
		defer log.Close()
		check(must(runtime.Open(t.Context(), log, shop(log, nil))).Close())
		return must(log.Head(t.Context(), eventlog.CopyPrefix+"all")).Seq > 0
	}
	b := liveFile(t)
	rt, ctx, identity := b.openShop(nil), t.Context(), must(b.log.Identity(t.Context()))
	must(rt.Send(ctx, "s", "Hello", runtime.Labels(customer("0")))) // its write sets the high-water mark
	check(errors.Join(rt.Close(), os.Chmod(b.path, 0o640)))
	must(upkeep.Erase(ctx, b.log, ofCustomer("0")))
	older := must(os.ReadFile(b.path))
	must(upkeep.Erase(ctx, b.log, ofCustomer("1")))
	equal(t, "the identity", must(b.log.Identity(ctx)), identity)
	equal(t, "the mode", must(os.Stat(b.path)).Mode(), 0o640)
	b.close()
	equal(t, "whether the file is a copy", isCopy(b.path), false)

	elsewhere := logPath(t)
	check(os.WriteFile(elsewhere, must(os.ReadFile(b.path)), 0o600))
	equal(t, "whether its copy is", isCopy(elsewhere), true)
	if filemeta.Note(b.path) != nil { // the file system keeps a high-water mark
		check(os.WriteFile(b.path, older, 0o600))
		equal(t, "whether it is once it has been overwritten", isCopy(b.path), true)
	}
}

func TestAFileThatIsTakenAwayIsNoticedAfterAnErasureAndNotErasedFrom(t *testing.T) {
	t.Parallel()
	b, moved := liveFile(t), logPath(t)
	must(upkeep.Erase(t.Context(), b.log, ofCustomer("0")))
	must(add(t.Context(), b.log, "long", noted("more")))
	check(os.Rename(b.path, moved))
	_, err := upkeep.Erase(t.Context(), b.log, ofCustomer("1"))
	expectError(t, err, eventlog.ErrDamaged)
	<-b.log.(*eventlog.File).Lost()
	_, err = os.Stat(b.path)
	expectError(t, err, os.ErrNotExist)
}

func TestWhatIsRememberedDuringAnErasureIsKept(t *testing.T) {
	t.Parallel()
	b, ctx := liveFile(t), t.Context()
	store, stop, remembered := memory.InLog(b.log, "shop"), atomic.Bool{}, make(chan int)
	go func() {
		n := 0
		for ; !stop.Load(); n++ {
			check(store.Remember(ctx, eventlog.Memo{ID: fmt.Sprint("m", n), Text: fmt.Sprint("text ", n)}))
		}
		remembered <- n
	}()
	saved := b.savedHeads()
	for i := range 3 {
		must(upkeep.Erase(ctx, b.log, ofCustomer(fmt.Sprint(i))))
	}
	stop.Store(true)
	n := <-remembered
	equal(t, "the memos", [2]int{len(must(store.All(ctx))), len(must(memory.InLog(b.log, "shop").All(ctx)))}, [2]int{n, n})
	equal(t, "the memory's standing", memoryStanding(ctx, b.log, saved), upkeep.Pruned)
	b.savedHeads()
}

// overtaken is a log that calls a function in the middle of each read.
type overtaken struct {
	eventlog.Log
	by func()
}

func (o overtaken) Read(ctx context.Context, session string, after uint64) iter.Seq2[eventlog.Record, error] {
	return func(yield func(eventlog.Record, error) bool) {
		for record, err := range o.Log.Read(ctx, session, after) {
			if record.Seq == after+1 {
				o.by()
			}
			if !yield(record, err) {
				return
			}
		}
	}
}

func TestAMemoryIsReadThoughSeveralErasuresOvertakeTheRead(t *testing.T) {
	t.Parallel()
	b, ctx, rng, erased := liveFile(t), t.Context(), rand.New(rand.NewPCG(4, 7)), 0
	for i := range 30 { // more than a reader takes in ahead
		must(add(ctx, b.log, shopMemory, eventlog.Event{Body: &eventlog.Remembered{Memo: eventlog.Memo{ID: fmt.Sprint(i), Text: noise(rng, 150_000)}}}))
	}
	store := memory.InLog(overtaken{b.log, func() {
		if erased < 3 {
			must(upkeep.Erase(ctx, b.log, ofCustomer(fmt.Sprint(erased))))
			erased++
		}
	}}, "shop")
	memos := must(store.All(ctx))
	equal(t, "the memos, and the erasures", [2]int{len(memos), erased}, [2]int{30, 3})
}

func TestAnAppendToASessionThatIsBeingErasedIsNeverLostUnseen(t *testing.T) {
	onBothSides(t, func(b *backend, log eventlog.Upkeep) {
		ctx, acknowledged := b.Context(), make(chan eventlog.Head)
		go func() {
			last, err := b.log.Head(ctx, "c2")
			for i := 0; i < 25 && !errors.Is(err, eventlog.ErrPruned); i++ {
				if last, err = eventlog.Append(ctx, b.log, "c2", last, noted("more")); err != nil && !errors.Is(err, eventlog.ErrPruned) {
					expectError(b.T, err, eventlog.ErrBusy)
				}
			}
			acknowledged <- last
		}()
		done, err := upkeep.Erase(ctx, log, ofCustomer("2"))
		last := <-acknowledged
		if err != nil {
			expectError(b.T, err, upkeep.ErrNotErased)
			done = must(upkeep.Erase(ctx, log, ofCustomer("2")))
		}
		equal(b.T, "the tombstone's head", done.Families[0][0].Head, last)
	})
}

func TestClosingTheLogEndsAnErasureAndLeavesNoDraft(t *testing.T) {
	t.Parallel()
	b, ended := liveFile(t), make(chan error, 1)
	want := must(chain(t.Context(), b.log, "long"))
	go func() {
		_, err := upkeep.Erase(t.Context(), b.log, ofCustomer("0"))
		ended <- err
	}()
	for len(ended) == 0 && len(must(filepath.Glob(filepath.Join(filepath.Dir(b.path), ".*.draft*")))) == 0 {
		goruntime.Gosched()
	}
	b.close()
	equal(t, "the files", filesBeside(b.path), []string{"log.db"})
	if err := <-ended; err != nil {
		expectError(t, err, eventlog.ErrClosed)
	}
	equal(t, "the session that stays", chainsIn(t.Context(), b.path)["long"], want)
}

// Each customer writes until their turn to be erased has come, which the seed puts after some of all the messages. Two
// erasers, of which one is attached if the log is a file, erase each customer at once. Two more customers never stop.
func TestErasingUnderLoadHarmsNoOtherSession(t *testing.T) {
	for seed := range uint64(*eraseSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { onEachBackend(t, func(b *backend) { b.eraseUnderLoad(seed) }) })
	}
}

func (b *backend) eraseUnderLoad(seed uint64) {
	const leaving, staying = 4, 2
	ctx, rng, rt, second := b.Context(), rand.New(rand.NewPCG(seed, 21)), b.openShop(nil), b.log
	if b.db == nil {
		attached := must(eventlog.Attach(b.path))
		defer attached.Close()
		second = attached
	}
	var (
		writers      [leaving + staying]sync.WaitGroup
		stopped      [leaving + staying]atomic.Bool
		acknowledged sync.Map // the texts of each session that stays
		sent         = make(chan struct{})
	)
	for c := range writers {
		own := rand.New(rand.NewPCG(seed, uint64(c)))
		writers[c].Go(func() {
			for n := 0; n == 0 || !stopped[c].Load(); n++ {
				session, text := fmt.Sprint("c", c, "-", n/3), fmt.Sprintf("marker-%d-%d-%x", c, n, own.Uint64())
				check(rt.Post(ctx, session, text, runtime.Labels(customer(fmt.Sprint(c)))))
				if c >= leaving {
					acknowledged.Store(text, session)
				} else if stopped[c].Load() {
					return // and leave the session running
				}
				must(rt.Wait(ctx, session))
				select {
				case sent <- struct{}{}:
				default:
				}
			}
		})
	}
	for _, c := range rng.Perm(leaving) {
		for range 1 + rng.IntN(8) {
			<-sent
		}
		stopped[c].Store(true)
		writers[c].Wait()
		check(rt.Post(ctx, fmt.Sprint("c", c, "-last"), fmt.Sprintf("marker-%d-last", c), runtime.Labels(customer(fmt.Sprint(c)))))
		var erasers sync.WaitGroup
		for _, log := range []eventlog.Log{b.log, second} {
			erasers.Go(func() {
				if _, err := upkeep.Erase(ctx, log, ofCustomer(fmt.Sprint(c)), upkeep.CancelUnfinished); err != nil {
					b.Errorf("customer %d: %v", c, err)
				}
			})
		}
		erasers.Wait()
	}
	for c := range writers {
		stopped[c].Store(true)
		writers[c].Wait()
	}
	check(rt.Close())
	for c := range writers {
		equal(b.T, fmt.Sprint("whether there is text of customer ", c), b.holds(fmt.Sprintf("marker-%d-", c)), c >= leaving)
	}
	b.survivorsAreWhole(&acknowledged)
}

func (b *backend) survivorsAreWhole(acknowledged *sync.Map) {
	ctx := b.Context()
	for _, stream := range b.savedHeads() {
		if strings.HasPrefix(stream.Session, eventlog.SystemPrefix) {
			continue
		}
		if result := replay.Exact(stream.Session, eventlog.Events(b.log.Read(ctx, stream.Session, 0))); result.Verdict != replay.Unchanged {
			b.Errorf("%s replays as %+v", stream.Session, result)
		}
	}
	memos := must(memory.InLog(b.log, "shop").All(ctx))
	for text, session := range acknowledged.Range {
		inSession := slices.ContainsFunc(recordsOf(ctx, b.log, session.(string)), func(r eventlog.Record) bool {
			return bytes.Contains(r.Data, []byte(text.(string)))
		})
		if !inSession || !slices.ContainsFunc(memos, func(m eventlog.Memo) bool { return m.Text == text }) {
			b.Errorf("%s is lost from %s, or from the memory", text, session)
		}
	}
	equal(b.T, "the marks of a copy", must(b.log.Head(ctx, eventlog.CopyPrefix+"all")).Seq, 0)
}
