package fold

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/copymark"
)

// Version is in the names of cached projections, so that no release reads another's. Raise it whenever a part gains
// a field, or one changes its name or its meaning.
const Version = "7"

// CacheSummary names the session index among a log's caches.
const CacheSummary = "summary." + Version

const (
	cacheSnapshot = "snapshot." + Version

	// minSnapshotGain is how many events a snapshot must save folding to be worth its space.
	minSnapshotGain = 512
)

// parts lists what a snapshot holds. Only the exported fields of each part are encoded.
func (s *State) parts() any {
	return &struct {
		Session  *session
		Driver   *driver
		Steering *steering
		Policy   *policy
		Inbox    *inbox
		History  *history
		Sizing   *sizing
		Turn     *turn
		Batch    *batch
		Past     *pastCalls
		Usage    *usage
		Clock    *clock
		Tally    *Tally
		Progress *Progress
		Family   *family
		Copies   *copies
		Runs     *runs
		Interim  *interim
		Guard    *guard
	}{
		&s.session, &s.driver, &s.steering, &s.policy, &s.inbox, &s.history, &s.sizing, &s.turn, &s.batch,
		&s.past, &s.usage, &s.clock, &s.tally, &s.progress, &s.family, &s.copies, &s.runs, &s.interim, &s.guard,
	}
}

// Snapshot encodes the state. Equal states give equal bytes, which only this release can restore.
func (s *State) Snapshot() ([]byte, error) {
	s.history.updateDigest()
	s.past.updateRecent()
	// By the newer rules, omitempty would turn a pointer to an empty struct into nil.
	return json.Marshal(s.parts(), json.Deterministic(true), json.OmitZeroStructFields(true),
		jsonv1.OmitEmptyWithLegacySemantics(true))
}

// Restore decodes a snapshot.
func Restore(snapshot []byte) (*State, error) {
	s := new(State)
	if err := json.Unmarshal(snapshot, s.parts()); err != nil {
		return nil, fmt.Errorf("restore a snapshot: %w", err)
	}
	if s.turn.Phase == PhaseReplied && s.turn.Reply == nil {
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
// If that takes many events, it stores a new snapshot. So only the sessions that are loaded pay for one.
func LoadEvents(ctx context.Context, log eventlog.Log, session string) (*State, error) {
	s := Cached(ctx, log, session)
	from := s.session.Head.Seq
	if err := s.CatchUp(ctx, log); err != nil {
		return nil, err
	}
	// Each snapshot must cover a quarter more than the last, or their cost would grow with the square.
	if gain := s.session.Head.Seq - from; gain >= max(minSnapshotGain, from/4) {
		if snapshot, err := s.Snapshot(); err == nil {
			log.Cache().Put(ctx, cacheSnapshot, session, snapshot)
		}
	}
	return s, nil
}

// Cached returns the session's snapshot if the log has a good one, and otherwise a state with no events.
func Cached(ctx context.Context, log eventlog.Log, session string) *State {
	s, err := Restore(log.Cache().Get(ctx, cacheSnapshot, session))
	if err != nil || s.session.ID != session || !s.MatchesLog(ctx, log) {
		return New(session)
	}
	return s
}

// MatchesLog reports whether the log has the very event that the state ends with. Only then may a state that was
// kept from earlier catch up.
func (s *State) MatchesLog(ctx context.Context, log eventlog.Log) bool {
	if s.session.Head.Seq == 0 {
		return false
	}
	for record, err := range log.Read(ctx, s.session.ID, s.session.Head.Seq-1) {
		return err == nil && record.Head == s.session.Head
	}
	return false
}

// CatchUp applies the events that the log holds beyond the state's head.
func (s *State) CatchUp(ctx context.Context, log eventlog.Log) error {
	return s.ApplyAll(eventlog.Events(log.Read(ctx, s.session.ID, s.session.Head.Seq)))
}

// Refresh brings a state up to date, so that it is what [Load] would return now.
func (s *State) Refresh(ctx context.Context, log eventlog.Log) error {
	if err := s.CatchUp(ctx, log); err != nil {
		return err
	}
	return s.ReadOutside(ctx, log)
}

// ReadOutside reads what the log knows of the session outside its events: the copy mark, and what the user has said
// to its root.
func (s *State) ReadOutside(ctx context.Context, log eventlog.Log) error {
	if err := s.ReadCopyMark(ctx, log); err != nil {
		return err
	}
	return s.ReadRoot(ctx, log)
}

// ReadCopyMark learns whether the log marks the session as a copy. [Load] does that. Whoever means to act on events that
// [State.CatchUp] has added must call it again afterwards, since those may have been imported.
func (s *State) ReadCopyMark(ctx context.Context, log eventlog.Log) (err error) {
	if s.Mode().Driven() || s.Guarded() {
		s.copyMark, err = copymark.Current(ctx, log, s.session.ID)
	}
	return err
}

// ReadRoot has a child with pending calls learn what the user has said to its root, which its own events do not hold.
// [Load] does that. Whoever keeps a child's state must call it again before showing the calls.
func (s *State) ReadRoot(ctx context.Context, log eventlog.Log) (err error) {
	s.rootUnheard = nil
	if parent := s.session.Start.Parent; parent != "" && len(s.PendingCalls()) > 0 {
		s.rootUnheard, err = UnheardAtRoot(ctx, log, parent)
	}
	return err
}

// UnheardAtRoot walks up from a session to its root, and returns what the root's user has said during its present calls.
// It finds nothing if an ancestor is missing or damaged. The child can then be read, but not driven.
func UnheardAtRoot(ctx context.Context, log eventlog.Log, session string) ([]UnheardMessage, error) {
	for seen := map[string]bool{}; !seen[session]; {
		seen[session] = true
		s, err := LoadEvents(ctx, log, session)
		switch {
		case errors.Is(err, eventlog.ErrNotFound), errors.Is(err, eventlog.ErrDamaged), errors.Is(err, eventlog.ErrPruned):
			return nil, nil
		case err != nil:
			return nil, err
		case s.session.Start.Parent != "":
			session = s.session.Start.Parent
		case len(s.batch.Calls) > 0:
			return s.Unheard(), nil
		}
	}
	return nil, nil
}

// EventsOnly returns the state as the session's events alone make it, without what [State.ReadOutside] has added.
// It shares memory with s.
func (s *State) EventsOnly() *State {
	bare := *s
	bare.past.Recent = slices.Clip(s.past.Recent) // Each of the two may append to it.
	bare.copyMark, bare.rootUnheard, bare.layout = "", nil, nil
	return &bare
}
