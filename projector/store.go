package projector

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/agentlog/agentlog/eventlog"
)

// foldVersion is in the names of cached projections, so that no release reads another's.
const foldVersion = "5"

const (
	cacheSnapshot = "snapshot." + foldVersion
	cacheSummary  = "summary." + foldVersion

	// minSnapshotGain is how many events a snapshot must save folding to be worth its space.
	minSnapshotGain = 512
)

// Snapshot encodes the state. Equal states give equal bytes, which only this release can restore.
func (s *State) Snapshot() ([]byte, error) {
	s.f.History.catchUp()
	// By the newer rules, omitempty would turn a pointer to an empty struct into nil.
	return json.Marshal(&s.f, json.Deterministic(true), json.OmitZeroStructFields(true), jsonv1.OmitEmptyWithLegacySemantics(true))
}

// Restore decodes a snapshot.
func Restore(snapshot []byte) (*State, error) {
	s := new(State)
	if err := json.Unmarshal(snapshot, &s.f); err != nil {
		return nil, fmt.Errorf("restore a snapshot: %w", err)
	}
	if s.f.Phase == PhaseReplied && s.f.Reply == nil {
		return nil, errors.New("restore a snapshot: its candidate reply is missing")
	}
	return s, nil
}

// Load folds a session from the log, starting from its snapshot if it has a good one.
// A session that is long to fold gets a new snapshot, so only those that are loaded pay for one.
func Load(ctx context.Context, log eventlog.Log, session string) (*State, error) {
	s := cachedState(ctx, log, session)
	from := s.f.Head.Seq
	if err := s.CatchUp(ctx, log); err != nil {
		return nil, err
	}
	if err := s.ReadMark(ctx, log); err != nil {
		return nil, err
	}
	if err := s.ReadRoot(ctx, log); err != nil {
		return nil, err
	}
	// Each snapshot must cover a quarter more than the last, or their cost would grow with the square.
	if gain := s.f.Head.Seq - from; gain >= max(minSnapshotGain, from/4) {
		if snapshot, err := s.Snapshot(); err == nil {
			log.Cache().Put(ctx, cacheSnapshot, session, snapshot)
		}
	}
	return s, nil
}

func cachedState(ctx context.Context, log eventlog.Log, session string) *State {
	s, err := Restore(log.Cache().Get(ctx, cacheSnapshot, session))
	if err != nil || s.f.Session != session || !s.StandsIn(ctx, log) {
		return New(session)
	}
	return s
}

// StandsIn reports whether the log has the very event that the state ends with. A state that has been kept may catch up only if so.
func (s *State) StandsIn(ctx context.Context, log eventlog.Log) bool {
	if s.f.Head.Seq == 0 {
		return false
	}
	for record, err := range log.Read(ctx, s.f.Session, s.f.Head.Seq-1) {
		return err == nil && record.Head == s.f.Head
	}
	return false
}

// CatchUp applies the events that the log holds beyond the state's head.
func (s *State) CatchUp(ctx context.Context, log eventlog.Log) error {
	return s.applyAll(eventlog.Events(log.Read(ctx, s.f.Session, s.f.Head.Seq)))
}

// indexEntry is a summary of the events alone, with what it takes to tell whether the session is a copy.
type indexEntry struct {
	Summary `json:",inline"`
	Mark    string `json:"mark,omitzero"`
	// Models are those that reported the usage in the summary, in order.
	Models []string `json:"models,omitempty"`
}

func (s *State) indexEntry() indexEntry {
	unmarked := State{f: s.f}
	entry := indexEntry{Summary: unmarked.Summary(), Mark: s.f.Copies.Mark}
	for _, used := range s.f.ByModel {
		entry.Models = append(entry.Models, used.Model)
	}
	return entry
}

// Index puts the state's summary in the session index. Whoever appends to a session should, when done.
func (s *State) Index(ctx context.Context, log eventlog.Log) {
	if entry, err := json.Marshal(s.indexEntry()); err == nil {
		log.Cache().Put(ctx, cacheSummary, s.f.Session, entry)
	}
}

// Summarize returns a stream's summary from the index, or folds the session if the index is behind.
func Summarize(ctx context.Context, log eventlog.Log, stream eventlog.Stream) (Summary, error) {
	sum, err := summarizeAlone(ctx, log, stream)
	if err == nil {
		err = sum.readRoot(ctx, log)
	}
	return sum, err
}

// IndexedModels returns the models that reported a stream's usage. It reports false if the index is behind.
func IndexedModels(ctx context.Context, log eventlog.Log, stream eventlog.Stream) (models []string, known bool) {
	var entry struct {
		Head   eventlog.Head `json:"head"`
		Models []string      `json:"models"`
	}
	err := json.Unmarshal(log.Cache().Get(ctx, cacheSummary, stream.Session), &entry)
	return entry.Models, err == nil && entry.Head == stream.Head
}

// summarizeAlone reads no other session.
func summarizeAlone(ctx context.Context, log eventlog.Log, stream eventlog.Stream) (Summary, error) {
	var entry indexEntry
	if json.Unmarshal(log.Cache().Get(ctx, cacheSummary, stream.Session), &entry) != nil || entry.Head != stream.Head {
		s := cachedState(ctx, log, stream.Session)
		if err := s.CatchUp(ctx, log); err != nil {
			return Summary{}, err
		}
		s.Index(ctx, log)
		entry = s.indexEntry()
	}
	if entry.Format != "" || entry.StopReason != "" && !entry.NeedsDriver { // as a copy it would look the same
		return entry.Summary, nil
	}
	mark, err := eventlog.CopyMark(ctx, log, stream.Session)
	if unheeded(mark, entry.Mark) {
		entry.hold()
	}
	return entry.Summary, err
}
