package operator

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/commit"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// Recorder records requests in the sessions of one log. It is safe for concurrent use once its fields are set.
type Recorder struct {
	Log    eventlog.Log
	Masker *secret.Masker
	Now    func() time.Time
	Kill   *KillSwitch
	// Local is nil unless this process drives sessions.
	Local Local
	// MaskerOf, if set, returns a masker that also has the secrets of a session's agent. It returns nil and no error if
	// the agent is another runtime's.
	MaskerOf func(ctx context.Context, session, agent string, labels map[string]string) (*secret.Masker, error)
	// MasksAgent has the names of the agents whose secrets are all in Masker.
	MasksAgent map[string]bool
	// AllowUnmasked lets free text into a session whose agent has secrets that are not known here.
	AllowUnmasked bool
	// OnReasonLeftOut, if set, is called when a request is about to be recorded without its reason.
	OnReasonLeftOut func()

	copyChecked atomic.Bool // the log has been asked whether it is a copy
}

// Local is the drivers of this process.
type Local interface {
	// Submit has the session's own driver record a request, in one commit with what follows from it.
	// It reports false if the session is not one to drive here.
	Submit(ctx context.Context, session string, input InputFunc) (taken bool, err error)
	// Started returns the first event of a session whose state is in memory, and otherwise nil.
	Started(session string) *eventlog.Started
}

// NewRecorder returns a recorder that appends directly to the log.
func NewRecorder(log eventlog.Log, masker *secret.Masker, now func() time.Time) *Recorder {
	return &Recorder{Log: log, Masker: masker, Now: now, Kill: &KillSwitch{log: log}}
}

// Record records a request in a session that exists and can be driven, and returns once it is durable.
func (r *Recorder) Record(ctx context.Context, session string, ask InputFunc) error {
	return r.recordGranting(ctx, session, standingGrant{}, ask)
}

// recordGranting is Record for a request that may give a standing approval.
func (r *Recorder) recordGranting(ctx context.Context, session string, standing standingGrant, ask InputFunc) error {
	input := func(s *fold.State) ([]eventlog.Event, error) {
		switch {
		case s.Head().Seq == 0:
			return NoInput(s)
		case s.Guarded():
			return askOfGuarded(s, ask)
		case s.Mode().Observed() && s.Started().Origin.Recorded:
			return askOfRecorded(s, ask)
		case s.Mode().Observed():
			return nil, Imported(session)
		}
		return ask(s)
	}
	if err := CheckSessionID(session); err != nil {
		return err
	}
	if parent, err := r.parentOf(ctx, session); err != nil {
		return err
	} else if parent != "" {
		return r.recordInChild(ctx, session, input, standing)
	}
	return r.deliver(ctx, session, false, input)
}

// askOfRecorded makes a request of a recorded session. The only one that it takes is a cancel while it is open, as it is
// after its recorder was killed.
func askOfRecorded(s *fold.State, ask InputFunc) ([]eventlog.Event, error) {
	if events, err := ask(s); err == nil && len(events) == 1 {
		if stop, ok := events[0].Body.(*eventlog.StopRequested); ok {
			return observed.Cancel(s, stop), nil
		}
	}
	return nil, Imported(s.Session())
}

// deliver has the session's local driver record a request if it can, and otherwise appends the request itself.
func (r *Recorder) deliver(ctx context.Context, session string, isChild bool, input InputFunc) error {
	if r.Local != nil && !isChild {
		if taken, err := r.Local.Submit(ctx, session, input); taken {
			return err
		}
	}
	return r.Append(ctx, session, input)
}

// maxTries is high because a session with a very quick model leaves only short gaps between its commits.
const maxTries = 4096

// Append records a request in any session, as anyone may: without the lease, and without deciding anything. When it
// returns, the state that input was last given includes what was stored.
func (r *Recorder) Append(ctx context.Context, session string, input InputFunc) error {
	if err := r.NoticeCopy(ctx); err != nil {
		return err
	}
	s, err := commit.LoadOrNew(ctx, r.Log, session)
	for tries := 0; err == nil; tries++ {
		if tries == maxTries {
			return commit.TooManyConflicts(session, tries)
		}
		if err = r.tryAppend(ctx, s, input); !errors.Is(err, eventlog.ErrConflict) {
			break
		}
		err = s.CatchUp(ctx, r.Log)
	}
	return err
}

// appendEvents makes one attempt to store a request. The error is an [eventlog.ErrConflict] if s is out of date.
func (r *Recorder) appendEvents(ctx context.Context, s *fold.State, input InputFunc) error {
	events, err := input(s)
	if err != nil || len(events) == 0 {
		return err
	}
	masker, err := r.maskerFor(ctx, s, events)
	if err != nil {
		return err
	}
	head, records := s.Head(), make([]eventlog.Record, len(events))
	for i, e := range events {
		// An imported session keeps its transcript's clock, since more of the transcript may follow.
		if (s.Mode().Driven() || s.Guarded()) && !e.Observed {
			e.At = max(eventlog.At(r.Now()), s.LatestTime())
		}
		if records[i], _, err = commit.Seal(masker, s.Session(), head, e); err != nil {
			return err
		}
		head = records[i].Head
	}
	if err := commit.Store(ctx, r.Log, s.Session(), s.Head(), records); err != nil && !errors.Is(err, commit.ErrStoredEarlier) {
		return err
	}
	if s.CatchUp(ctx, r.Log) == nil { // the index is only a shortcut
		(*projector.State)(s).Index(ctx, r.Log)
	}
	return nil
}
