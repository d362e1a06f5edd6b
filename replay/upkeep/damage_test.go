package upkeep_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/upkeep"
)

var seeds = flag.Int("damage.seeds", 5, "how many files to damage in each way")

func TestDamageIsNeverOtherData(t *testing.T) {
	v, n := newVictim(t), *seeds
	if testing.Short() {
		n = max(n/5, 1)
	}
	var files, harmed atomic.Int64
	t.Cleanup(func() {
		if files.Load() >= int64(len(harms)) && harmed.Load() < files.Load()/2 {
			t.Errorf("only %d of %d files came to harm, so the sweep misses the data", harmed.Load(), files.Load())
		}
	})
	for kind, h := range harms {
		t.Run(h.name, func(t *testing.T) {
			t.Parallel()
			path, found, complete, saved := logPath(t), 0, 0, uint64(0)
			for seed := range n {
				damaged := &harm{v, rand.New(rand.NewPCG(uint64(kind), uint64(seed))), bytes.Clone(v.bytes)}
				h.do(damaged)
				check(os.WriteFile(path, damaged.data, 0o600))
				tr := &trial{victim: v, ctx: t.Context(), path: path}
				tr.read()
				salvaged := tr.salvage()
				if !bytes.Equal(must(os.ReadFile(path)), damaged.data) {
					tr.fail("reading or salvaging changed the file")
				}
				if tr.write(damaged.Rand); h.name == "freelist" && tr.opened && len(tr.readable) < len(v.now) {
					tr.fail("a file is written to whose events are taken for free pages")
				}
				if len(tr.faults) > 0 {
					t.Errorf("seed %d: %d faults, the first: %.400s", seed, len(tr.faults), tr.faults[0])
					// bbolt picks free pages at random, so the seed alone does not make the file again. -artifacts keeps it.
					check(os.WriteFile(filepath.Join(t.ArtifactDir(), fmt.Sprint(seed, ".db")), damaged.data, 0o600))
				}
				if saved += salvaged.Events; tr.found {
					found++
				}
				if salvaged.Complete() {
					complete++
				}
			}
			t.Logf("%s, %d files: %d harmless, %d errors; %d salvaged in full, %.1f%% of all events", h.name, n, n-found, found, complete, 100*float64(saved)/float64(n*v.now.events()))
			files.Add(int64(n))
			harmed.Add(int64(found))
		})
	}
}

func TestADamagedIDIsHiddenNeitherByANewOneNorByABadHead(t *testing.T) {
	t.Parallel()
	const number = "\x00\x00\x00\x00\x00\x00\x00\x01"
	for _, inHead := range []string{"id-1", "id-7"} {
		ctx, path, start := t.Context(), logPath(t), eventlog.Event{Body: &eventlog.Started{}}
		log := must(eventlog.Open(path))
		must(add(ctx, log, "id-1", start))
		check(log.Close())
		data := bytes.ReplaceAll(must(os.ReadFile(path)), []byte("id-1"+number), []byte("id-3"+number))
		check(os.WriteFile(path, bytes.ReplaceAll(data, []byte(number+"\x04id-1"), []byte(number+"\x04"+inHead)), 0o600))
		log = must(eventlog.Open(path))
		for _, id := range []string{"id-2", "id-1"} {
			_, err := eventlog.Append(ctx, log, id, eventlog.Head{}, start)
			expectError(t, err, eventlog.ErrDamaged)
		}
		check(log.Close())
	}
}

func (c chains) events() (n int) {
	for _, heads := range c {
		n += len(heads)
	}
	return n
}

// trial uses one damaged file in every way.
type trial struct {
	*victim
	ctx    context.Context
	path   string
	faults []string

	found    bool   // by opening or checking it
	opened   bool   // for writing
	readable chains // with no error
}

func (tr *trial) fail(format string, args ...any) {
	tr.faults = append(tr.faults, fmt.Sprintf(format, args...))
}

// failed expects any error to be about the file. A damaged format version may look like a later one.
func (tr *trial) failed(doing string, err error) bool {
	if err != nil && !errors.Is(err, eventlog.ErrDamaged) && !errors.Is(err, eventlog.ErrNotLog) && !errors.Is(err, eventlog.ErrTooNew) {
		tr.fail("%s: the error is not one of damage: %v", doing, err)
	}
	return err != nil
}

// read does not check the file first, as most commands do not.
func (tr *trial) read() {
	log, err := eventlog.Attach(tr.path)
	if tr.found = tr.failed("attach", err); tr.found {
		return
	}
	defer log.Close()
	want := tr.now
	if head, _ := log.Head(tr.ctx, tr.ids[0]); log.Warning() != nil && head.Seq < uint64(len(want[tr.ids[0]])) {
		want = tr.before
	}
	tr.readable = tr.readAll(log, want)
	listed, listFailed := 0, false
	for stream, err := range log.Sessions(tr.ctx) {
		if heads := want[stream.Session]; tr.failed("list", err) {
			listFailed = true
		} else if listed++; len(heads) == 0 || heads[len(heads)-1] != stream.Head {
			tr.fail("another head is listed for %s", stream.Session)
		}
	}
	if !listFailed && listed != len(want) {
		tr.fail("%d sessions of %d are listed, with no error", listed, len(want))
	}
	tr.found = tr.failed("check", log.Check(tr.ctx)) || len(tr.readable) < len(want)
	if !tr.found && (listFailed || log.Warning() != nil) {
		tr.fail("the check passes a file that gives errors")
	}
}

func (tr *trial) readAll(log eventlog.Log, want chains) chains {
	readable := chains{}
	for id, heads := range want {
		if head, err := log.Head(tr.ctx, id); !tr.failed("head", err) && head != heads[len(heads)-1] {
			tr.fail("the head is %d, not %d, of %s", head.Seq, len(heads), id)
		}
		log.Cache().Get(tr.ctx, "name", id)
		switch got, err := chain(tr.ctx, log, id); {
		case !isPrefix(got, heads) || !tr.failed("read", err) && len(got) < len(heads):
			tr.fail("other events are read from %s", id)
		case err == nil:
			readable[id] = got
		}
	}
	return readable
}

func (tr *trial) salvage() upkeep.Salvaged {
	defer os.Remove(tr.path + ".new")
	s, err := upkeep.Salvage(tr.ctx, tr.path, tr.path+".new")
	if tr.failed("salvage", err) {
		if len(tr.readable) > 0 {
			tr.fail("a file that can be read is not salvaged: %v", err)
		}
		return upkeep.Salvaged{}
	}
	saved, losses := chainsIn(tr.ctx, tr.path+".new"), map[string]upkeep.Loss{}
	for _, loss := range s.Losses {
		if losses[loss.Session] = loss; loss.Paused {
			saved[loss.Session] = saved[loss.Session][:loss.Kept]
		}
	}
	for id, heads := range saved {
		if !isPrefix(heads, tr.now[id]) {
			tr.fail("other events are salvaged of %s", id)
		}
	}
	for id, heads := range tr.now {
		switch loss, reported := losses[id]; {
		case len(saved[id]) < len(tr.readable[id]):
			tr.fail("less is salvaged than can be read of %s", id)
		case len(saved[id]) < len(heads) && !reported && (s.Sure || len(saved[id]) > 0):
			tr.fail("a loss is not reported of %s", id)
		case reported && (int(loss.Kept) != len(saved[id]) || loss.Sure && int(loss.Had) != len(heads)):
			tr.fail("a loss is miscounted: %+v", loss)
		}
	}
	return s
}

// write may fail, but must not begin a session again, nor harm one that could be read.
func (tr *trial) write(rng *rand.Rand) {
	log, err := eventlog.Open(tr.path)
	if tr.opened = !tr.failed("open", err); !tr.opened {
		return
	}
	want, start := maps.Clone(tr.readable), eventlog.Event{Body: &eventlog.Started{}}
	for i, id := range tr.ids {
		if _, ok := want[id]; !ok {
			if _, err := eventlog.Append(tr.ctx, log, id, eventlog.Head{}, start); err == nil {
				tr.fail("a session is begun again: %s", id)
			}
		}
		if i%8 > 0 {
			continue
		}
		log.Cache().Put(tr.ctx, "name", id, []byte("new"))
		for _, id := range []string{id, fmt.Sprintf("%x", rng.Uint32())} {
			if head, err := add(tr.ctx, log, id, noted(noise(rng, 3000))); !tr.failed("append", err) && len(want[id]) == int(head.Seq)-1 {
				want[id] = append(slices.Clip(want[id]), head)
			}
		}
	}
	check(log.Close())
	after, err := eventlog.Attach(tr.path)
	if err != nil {
		tr.fail("after writing: %v", err)
		return
	}
	defer after.Close()
	if got := tr.readAll(after, want); len(got) < len(want) {
		tr.fail("writing has harmed %d sessions", len(want)-len(got))
	}
}
