package waiting

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
)

// Stream is the id of the journal.
const Stream = eventlog.SystemPrefix + "waiting"

const (
	// about marks the notes that are entries. Any other event of the journal is passed over.
	about = "waiting"
	// cacheJournal names the cached fold of the journal, which spares a new process from reading all of it.
	cacheJournal = "waiting.journal.1"
	// minSnapshotGain is how many entries that cache must save reading to be worth writing again.
	minSnapshotGain = 512
)

// entry says that an item began to wait or, if its Kind is [KindCleared], that it no longer does. It is stored as the
// text of an [eventlog.Noted], which every release can read.
type entry struct {
	ID      string `json:"id"`
	Kind    string `json:"kind"`
	Session string `json:"session"`
}

// placedEntry is an entry as it was read from the journal.
type placedEntry struct {
	Entry entry         `json:"entry"`
	Head  eventlog.Head `json:"head"`
	At    eventlog.Time `json:"at"`
}

// entriesAfter yields the journal's entries after a sequence number. An event that is no entry has no ID.
func entriesAfter(ctx context.Context, log eventlog.Log, seq uint64) iter.Seq2[placedEntry, error] {
	return func(yield func(placedEntry, error) bool) {
		for e, err := range eventlog.Events(log.Read(ctx, Stream, seq)) {
			if errors.Is(err, eventlog.ErrNotFound) && seq == 0 { // Nothing has waited yet.
				return
			}
			placed := placedEntry{Head: e.Head, At: e.At}
			if noted, ok := e.Body.(*eventlog.Noted); ok && noted.About == about {
				if err = json.Unmarshal([]byte(noted.Content.Text()), &placed.Entry); err != nil {
					err = fmt.Errorf("%s is %w: event %d: %w", Stream, eventlog.ErrDamaged, e.Seq, err)
				}
			}
			if !yield(placed, err) || err != nil {
				return
			}
		}
	}
}

// headAt returns the journal's head at a sequence number, or the zero head if the journal has no such event.
func headAt(ctx context.Context, log eventlog.Log, seq uint64) (eventlog.Head, error) {
	if seq == 0 {
		return eventlog.Head{}, nil
	}
	for record, err := range log.Read(ctx, Stream, seq-1) {
		if errors.Is(err, eventlog.ErrNotFound) {
			break
		}
		return record.Head, err
	}
	return eventlog.Head{}, nil
}

// journal is the fold of the journal's stream.
type journal struct {
	Head eventlog.Head `json:"head"`
	// Open has the entries of the items that still wait, by session.
	Open map[string][]placedEntry `json:"open"`

	cachedAt uint64
}

// cachedJournal returns the cached fold if the log has the very event that it ends with, and otherwise an empty one.
func cachedJournal(ctx context.Context, log eventlog.Log) *journal {
	j := new(journal)
	if json.Unmarshal(log.Cache().Get(ctx, cacheJournal, Stream), j) == nil && j.Open != nil {
		if head, err := headAt(ctx, log, j.Head.Seq); err == nil && head == j.Head {
			j.cachedAt = head.Seq
			return j
		}
	}
	return &journal{Open: map[string][]placedEntry{}}
}

// catchUp applies the entries that the log holds beyond the head.
func (j *journal) catchUp(ctx context.Context, log eventlog.Log) error {
	for placed, err := range entriesAfter(ctx, log, j.Head.Seq) {
		if err != nil {
			return err
		}
		j.apply(placed)
	}
	// The more is open, the larger the cached value, and so the less often it is written.
	if j.Head.Seq-j.cachedAt >= uint64(max(minSnapshotGain, len(j.Open))) {
		if value, err := json.Marshal(j); err == nil {
			log.Cache().Put(ctx, cacheJournal, Stream, value)
		}
		j.cachedAt = j.Head.Seq
	}
	return nil
}

func (j *journal) apply(placed placedEntry) {
	j.Head = placed.Head
	e := placed.Entry
	open := slices.DeleteFunc(j.Open[e.Session], func(earlier placedEntry) bool { return earlier.Entry.ID == e.ID })
	if e.ID != "" && e.Kind != KindCleared {
		open = append(open, placed)
	}
	if j.Open[e.Session] = open; len(open) == 0 {
		delete(j.Open, e.Session)
	}
}

// differences returns the entries that would make the journal agree with a session's items.
func (j *journal) differences(session string, items []item) (entries []entry) {
	open := j.Open[session]
	for _, placed := range open {
		if !slices.ContainsFunc(items, func(it item) bool { return it.id == placed.Entry.ID }) {
			entries = append(entries, entry{placed.Entry.ID, KindCleared, session})
		}
	}
	for _, it := range items {
		if !slices.ContainsFunc(open, func(placed placedEntry) bool { return it.id == placed.Entry.ID }) {
			entries = append(entries, entry{it.id, it.kind, session})
		}
	}
	return entries
}

// openBetween returns the open entries with sequence numbers above after and up to last, in order.
func (j *journal) openBetween(after, last uint64) (entries []placedEntry) {
	for _, open := range j.Open {
		for _, placed := range open {
			if after < placed.Head.Seq && placed.Head.Seq <= last {
				entries = append(entries, placed)
			}
		}
	}
	sorting.Func(entries, func(a, b placedEntry) int { return cmp.Compare(a.Head.Seq, b.Head.Seq) })
	return entries
}

// store appends entries after the head. The error is an [eventlog.ErrConflict] if someone else has appended first.
func (j *journal) store(ctx context.Context, log eventlog.Log, at eventlog.Time, entries []entry) error {
	var events []eventlog.Event
	if j.Head.Seq == 0 { // The random key gives each log's journal hashes of its own, by which a foreign cursor is told.
		events = append(events, eventlog.Event{At: at, Key: rand.Text(), Body: &eventlog.Started{}})
	}
	for _, e := range entries {
		text, err := json.Marshal(e)
		if err != nil {
			return err
		}
		events = append(events, eventlog.Event{At: at, Body: &eventlog.Noted{About: about, Content: eventlog.Text(string(text))}})
	}
	_, err := eventlog.Append(ctx, log, Stream, j.Head, events...)
	return err
}
