package upkeep_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/upkeep"
	"github.com/agentlog/agentlog/runtime/memory"
)

const shopMemory = memory.StreamPrefix + "shop"

func customer(id string) map[string]string { return map[string]string{"customer": id} }

// writesMemo stores a finished session, and a memo of the same name that it has written.
func (b *backend) writesMemo(session, parent string, labels map[string]string) {
	start := &eventlog.Started{Parent: parent, Labels: labels, Origin: &eventlog.Origin{Format: "test"}}
	must(add(b.Context(), b.log, session, eventlog.Event{At: eventlog.At(time.Now()), Body: start}))
	text := strings.Repeat("The fact of "+session+". ", 20) // which compresses
	check(memory.InLog(b.log, "shop").Remember(b.Context(), eventlog.Memo{ID: session, Text: text, Session: session, Labels: labels}))
}

// hasMemos expects both what is recalled and whose text is among the stored bytes.
func (b *backend) hasMemos(recalled, stored string) {
	b.Helper()
	var ids, found []string
	for _, memo := range must(memory.InLog(b.log, "shop").All(b.Context())) {
		ids = append(ids, memo.ID)
	}
	must(projector.Load(b.Context(), b.log, shopMemory)).Index(b.Context(), b.log) // so that the cache is searched too
	raw, plain := b.stored()
	for id := 'a'; id <= 'z'; id++ {
		if text := fmt.Appendf(nil, "The fact of %c.", id); bytes.Contains(raw, text) || bytes.Contains(plain, text) {
			found = append(found, string(id))
		}
	}
	equal(b.T, "the memos, and the texts", [2]string{strings.Join(ids, ""), strings.Join(found, "")}, [2]string{recalled, stored})
}

func (b *backend) savedHeads() []eventlog.Stream {
	b.Helper()
	v, _, err := upkeep.Verify(b.Context(), source.FromLog(b.log, "log"))
	if err != nil || v.Damaged > 0 {
		b.Fatalf("got %+v, %v", v, err)
	}
	return v.Heads()
}

func memoryStanding(ctx context.Context, log eventlog.Log, kept []eventlog.Stream) upkeep.HeadStatus {
	for _, c := range must(upkeep.CheckHeads(ctx, log, kept)) {
		if c.Kept.Session == shopMemory {
			return c.Status
		}
	}
	return ""
}

func TestPruningByLabelOrIDErasesMemosAndByAgeKeepsThem(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		b.writesMemo("a", "", customer("1042"))
		b.writesMemo("b", "a", nil)
		b.writesMemo("c", "", customer("7"))
		b.writesMemo("d", "", customer("8"))
		b.writesMemo("e", "", customer("9"))
		b.writesMemo("f", "", customer("10"))
		b.hasMemos("abcdef", "abcdef")
		equal(b.T, "the erased memos", b.prune(upkeep.Selection{Labels: customer("1042")}).Memos,
			[]upkeep.ErasedMemo{{Memory: "shop", ID: "a", Session: "a"}, {Memory: "shop", ID: "b", Session: "b"}})
		b.hasMemos("cdef", "cdef")
		if _, plain := b.stored(); bytes.Contains(plain, []byte("\xa41042")) {
			b.Error("the label is still stored")
		}
		b.prune(upkeep.Selection{Sessions: []string{"c"}})
		b.hasMemos("def", "def")

		equal(b.T, "the sessions pruned by age", len(b.prune(upkeep.Selection{IdleSince: time.Now().Add(time.Hour)}).Families), 3)
		b.prune(upkeep.Selection{Labels: map[string]string{"outcome": "unknown"}})
		b.prune(upkeep.Selection{Labels: customer("8"), IdleSince: time.Now().Add(-time.Hour)})
		b.hasMemos("def", "def")
		b.prune(upkeep.Selection{Labels: customer("8")})
		b.prune(upkeep.Selection{Sessions: []string{"e"}})
		b.hasMemos("f", "f")
	})
}

func TestAnUnfinishedSessionKeepsItsMemosUntilTheyAreForgotten(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		must(add(b.Context(), b.log, "a", eventlog.Event{Body: &eventlog.Started{Labels: customer("1042")}}))
		memo := eventlog.Memo{ID: "a", Text: "The fact of a.", Session: "a", Labels: customer("1042")}
		check(memory.InLog(b.log, "shop").Remember(b.Context(), memo))
		b.prune(upkeep.Selection{Labels: customer("1042")})
		b.hasMemos("a", "a")

		check(memory.InLog(b.log, "shop").Forget(b.Context(), "a"))
		b.hasMemos("", "a")
		nothing := upkeep.Selection{IdleSince: time.Unix(1, 0)}
		equal(b.T, "the erased memos", b.prune(nothing).Memos,
			[]upkeep.ErasedMemo{{Memory: "shop", ID: "a", Session: "a", Forgotten: true, CopiedIn: []string{"a"}}})
		store := memory.InLog(b.log, "shop")
		check(errors.Join(store.Forget(b.Context(), "a"), store.Remember(b.Context(), memo))) // as after a crash
		b.hasMemos("", "")
		equal(b.T, "the memos erased again", len(b.prune(nothing).Memos), 0)
	})
}

func TestAStoreThatIsInUseDropsErasedMemos(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		b.writesMemo("a", "", nil)
		b.writesMemo("b", "", nil)
		var log eventlog.Log = b.db
		if b.db == nil {
			attached := must(eventlog.Attach(b.path))
			defer attached.Close()
			log = attached
		}
		worker := memory.InLog(log, "shop")
		equal(b.T, "the memos before", len(must(worker.All(b.Context()))), 2)
		b.prune(upkeep.Selection{Sessions: []string{"a"}})
		check(worker.Remember(b.Context(), eventlog.Memo{ID: "c", Text: "The fact of c."}))
		equal(b.T, "the first memo after", must(worker.All(b.Context()))[0].ID, "b")
		b.hasMemos("bc", "bc")
	})
}

// remembering is a database in which a worker stores a memo just before the first erasure.
type remembering struct {
	upkeep.Database
	done bool
}

func (r *remembering) Replace(ctx context.Context, was eventlog.Stream, records []eventlog.Record) error {
	if !r.done {
		r.done = true
		check(memory.InLog(r, "shop").Remember(ctx, eventlog.Memo{ID: "z", Text: "The fact of z."}))
	}
	return r.Database.Replace(ctx, was, records)
}

func TestAMemoStoredDuringAnErasureIsKept(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		if b.db == nil {
			b.Skip("a file takes no appends while it is pruned")
		}
		b.writesMemo("a", "", nil)
		must(upkeep.PruneDatabase(b.Context(), &remembering{Database: b.db}, upkeep.Selection{Sessions: []string{"a"}}))
		b.hasMemos("z", "z")
	})
}

func TestHeadsOfAMemoryOutlastAnyNumberOfErasures(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		var saved [][]eventlog.Stream
		expect := func(want ...upkeep.HeadStatus) {
			b.Helper()
			saved = append(saved, b.savedHeads())
			var got []upkeep.HeadStatus
			for _, kept := range saved {
				got = append(got, memoryStanding(b.Context(), b.log, kept))
			}
			equal(b.T, "the standings", got, want)
		}
		const held, pruned = upkeep.Held, upkeep.Pruned
		b.writesMemo("a", "", nil)
		expect(held)
		b.writesMemo("b", "", nil)
		b.writesMemo("c", "", nil)
		expect(held, held)
		b.prune(upkeep.Selection{Sessions: []string{"b"}})
		expect(held, pruned, held)
		b.writesMemo("d", "", nil)
		expect(held, pruned, held, held)
		b.prune(upkeep.Selection{Sessions: []string{"a"}})
		b.rebuild()
		expect(pruned, pruned, pruned, pruned, held)
	})
}

// edited returns a log with the memory of b, in which a text is changed and the chain is computed again.
func (b *backend) edited(old, changed string) *backend {
	forged := &backend{T: b.T, path: logPath(b.T)}
	forged.log = must(eventlog.Open(forged.path))
	b.Cleanup(forged.close)
	var head eventlog.Head
	for record, err := range b.log.Read(b.Context(), shopMemory, 0) {
		check(err)
		data := bytes.ReplaceAll(record.Data, []byte(old), []byte(changed))
		next := eventlog.Record{Head: head.Next(shopMemory, data), Data: data}
		check(forged.log.Append(b.Context(), shopMemory, head, []eventlog.Record{next}))
		head = next.Head
	}
	return forged
}

func TestAnErasureHidesNoEditOfAnotherMemo(t *testing.T) {
	onEachBackend(t, func(b *backend) {
		for _, id := range []string{"a", "b", "c"} {
			b.writesMemo(id, "", customer(id))
		}
		before, erase := b.savedHeads(), upkeep.Selection{Labels: customer("b")}
		edits := []string{"fact of a", "fact of c"}
		for _, text := range edits {
			forged := b.edited(text, "fact of x")
			forged.prune(erase)
			equal(b.T, text+" edited before the prune", memoryStanding(b.Context(), forged.log, before).Lost(), true)
		}
		b.prune(erase)
		for _, kept := range [][]eventlog.Stream{before, b.savedHeads()} {
			for _, text := range edits {
				equal(b.T, text+" edited after it", memoryStanding(b.Context(), b.edited(text, "fact of x").log, kept).Lost(), true)
			}
		}
	})
}
