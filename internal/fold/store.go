package fold

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/agentlog/agentlog/eventlog"
)

// Version is in the names of cached projections, so that no release reads another's.
const Version = "5"

const (
	cacheSnapshot = "snapshot." + Version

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

// Load is [LoadEvents] followed by [State.ReadOutside].
func Load(ctx context.Context, log eventlog.Log, session string) (*State, error) {
	s, err := LoadEvents(ctx, log, session)
	if err == nil {
		err = s.ReadOutside(ctx, log)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// LoadEvents folds a session from the log, starting from its snapshot if it has a good one.
// A session that is long to fold gets a new snapshot, so only those that are loaded pay for one.
func LoadEvents(ctx context.Context, log eventlog.Log, session string) (*State, error) {
	s := Cached(ctx, log, session)
	from := s.f.Head.Seq
	if err := s.CatchUp(ctx, log); err != nil {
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

// Cached returns the session's snapshot if the log has a good one, and otherwise a state with no events.
func Cached(ctx context.Context, log eventlog.Log, session string) *State {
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
	return s.ApplyAll(eventlog.Events(log.Read(ctx, s.f.Session, s.f.Head.Seq)))
}

// Refresh makes a state that has been kept what [Load] would return now.
func (s *State) Refresh(ctx context.Context, log eventlog.Log) error {
	if err := s.CatchUp(ctx, log); err != nil {
		return err
	}
	return s.ReadOutside(ctx, log)
}

// ReadOutside reads what the log knows of the session outside its events: [State.ReadMark] and [State.ReadRoot].
func (s *State) ReadOutside(ctx context.Context, log eventlog.Log) error {
	if err := s.ReadMark(ctx, log); err != nil {
		return err
	}
	return s.ReadRoot(ctx, log)
}
