package upkeep_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/agentlog/agentlog/eventlog"
)

const pageSize = 4096

var order = binary.NativeEndian

// victim is a log with branches in every bucket, two levels of them in some, long leaves and free pages.
type victim struct {
	bytes []byte
	ids   []string
	// now is what it holds, and before what it held before its last commit.
	now, before chains
	// pages are by bbolt's name for their type, and root is the one that names the buckets.
	pages map[string][]int
	root  int
	used  int
}

func newVictim(t *testing.T) *victim {
	ctx, rng, path := context.Background(), rand.New(rand.NewPCG(1, 2)), logPath(t)
	v, log := &victim{pages: map[string][]int{}}, must(eventlog.Open(path))
	for i := range 160 {
		v.ids = append(v.ids, fmt.Sprintf("%x-%s", rng.Uint32(), bytes.Repeat([]byte{'s'}, 185)))
		must(add(ctx, log, v.ids[i], eventlog.Event{Body: &eventlog.Started{Setup: eventlog.Setup{Prompt: noise(rng, 520*(i%2))}}}))
		must(add(ctx, log, v.ids[rng.IntN(i+1)], noted(noise(rng, 20+i%40/39*7000))))
		log.Cache().Put(ctx, "name", v.ids[i], []byte(noise(rng, 10+i%80/79*9000)))
	}
	check(log.Close())
	log = must(eventlog.Open(path))
	v.before = chainsOf(ctx, log)
	must(add(ctx, log, v.ids[0], noted("last")))
	v.now = chainsOf(ctx, log)
	check(log.Close())

	v.bytes = must(os.ReadFile(path))
	db := must(bolt.Open(path, 0o600, nil))
	check(errors.Join(db.View(func(tx *bolt.Tx) error {
		v.root, v.used = int(tx.Cursor().Bucket().Root()), int(tx.Size())
		for id := 2; id < v.used/pageSize; id++ {
			page := must(tx.Page(id))
			if v.pages[page.Type] = append(v.pages[page.Type], id); page.Type != "free" {
				id += page.OverflowCount
			}
		}
		return nil
	}), db.Close()))
	v.bytes = v.bytes[:v.used]
	return v
}

// harm changes a copy of the victim's bytes.
type harm struct {
	*victim
	*rand.Rand
	data []byte
}

func (h *harm) id(types ...string) int {
	ids := h.pages[types[h.IntN(len(types))]]
	return ids[h.IntN(len(ids))]
}

func (h *harm) page(id int) []byte { return h.data[id*pageSize:][:pageSize] }

func count(page []byte) int { return int(order.Uint16(page[10:])) }

// spoil changes one bit, or a whole byte.
func (h *harm) spoil(part []byte) {
	part[h.IntN(len(part))] ^= []byte{1 << h.IntN(8), byte(1 + h.IntN(255))}[h.IntN(2)]
}

// relink favours the first and last links, which a cursor follows with no search.
func (h *harm) relink(branch, to int) {
	page := h.page(branch)
	i := []int{0, count(page) - 1, h.IntN(count(page))}[h.IntN(3)]
	order.PutUint64(page[16+16*i+8:], uint64(to))
}

var harms = []struct {
	name string
	do   func(*harm)
}{
	{"truncation", func(h *harm) { h.data = h.data[:h.IntN(h.used)>>(h.IntN(8)/7*h.IntN(24))] }},
	{"any byte", func(h *harm) { h.spoil(h.data) }},
	{"many bytes", func(h *harm) {
		for range 2 + h.IntN(30) {
			h.spoil(h.data[2*pageSize:])
		}
	}},
	{"zeroed page", func(h *harm) { clear(h.page(h.IntN(h.used / pageSize))) }},
	{"page header", func(h *harm) { h.spoil(h.page(h.id("leaf", "branch"))[:16]) }},
	{"page elements", func(h *harm) {
		page := h.page(h.id("leaf", "branch"))
		h.spoil(page[16:][:16*count(page)])
	}},
	{"branch key", func(h *harm) {
		page := h.page(h.id("branch"))
		element := page[16+16*h.IntN(count(page)):]
		h.spoil(element[order.Uint32(element):][:8])
	}},
	{"cycle", func(h *harm) {
		branch := h.id("branch")
		h.relink(branch, []int{branch, branch, h.id("branch"), h.root}[h.IntN(4)])
	}},
	{"leaf made a cycle", func(h *harm) {
		id := h.id("leaf")
		page := h.page(id)
		key := bytes.Clone(page[16+order.Uint32(page[20:]):][:order.Uint32(page[24:])])
		header := order.AppendUint32(order.AppendUint16(order.AppendUint16(page[:8], 1), 1), 0)
		copy(page[32:], key)
		order.AppendUint64(order.AppendUint32(order.AppendUint32(header, 16), uint32(len(key))), uint64(id))
	}},
	{"wrong link", func(h *harm) { h.relink(h.id("branch"), h.id("leaf", "free")) }},
	{"bucket", func(h *harm) { h.spoil(h.page(h.root)[16+16*6:][:200]) }},
	{"session id", func(h *harm) {
		id := []byte(h.ids[h.IntN(len(h.ids))])
		for at := range h.used - len(id) {
			if bytes.HasPrefix(h.data[at:], id) && bytes.HasPrefix(h.data[at+len(id):], make([]byte, 7)) { // before its number
				h.spoil(h.data[at:][:12])
			}
		}
	}},
	{"meta page", func(h *harm) {
		for _, id := range [][]int{{0}, {1}, {0, 1}}[h.IntN(3)] {
			h.spoil(h.page(id)[:80])
		}
	}},
	{"freelist", func(h *harm) {
		page := h.page(h.id("freelist"))
		switch ids := page[16:][:8*count(page)]; h.IntN(3) {
		case 0:
			h.spoil(page[:16+len(ids)])
		case 1: // a count that would exhaust memory
			order.PutUint16(page[10:], 0xFFFF)
			order.PutUint64(ids, 1<<36)
		default: // any page, with the list still in order
			free := slices.Clone(h.pages["free"])
			free[h.IntN(len(free))] = 2 + h.IntN(h.used/pageSize-2)
			for i, id := range slices.Sorted(slices.Values(free)) {
				order.PutUint64(ids[8*i:], uint64(id))
			}
		}
	}},
	{"bucket's root", func(h *harm) { // a part of its tree, or of another, passes for the whole
		buckets := h.page(h.root)
		element := buckets[16+16*(1+h.IntN(count(buckets)-1)):] // the first is inline
		root, to := element[order.Uint32(element[4:])+order.Uint32(element[8:]):], uint64(h.id("leaf", "branch"))
		switch branch := h.page(int(order.Uint64(root))); h.IntN(4) {
		case 0, 1:
			to = order.Uint64(branch[16+16*h.IntN(count(branch))+8:])
		case 2: // the next commit frees these, and a later one makes them pages of a tree
			to = uint64([]int{h.root, h.id("freelist")}[h.IntN(2)])
		}
		order.PutUint64(root, to)
	}},
}
