package guard

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/projector"
)

const (
	// cacheState names the snapshots of trimmed states, whose size does not grow with their sessions.
	cacheState = "guard." + fold.Version
	// snapshotEvery is how many events a hook may have to fold after the snapshot.
	snapshotEvery = 48
	// maxVariants bounds the search for an id that is free.
	maxVariants = 1000
)

// loaded is a session's state as the log has it.
type loaded struct {
	state *fold.State
	// supersedes are the imported sessions that have the client's id for this one.
	supersedes []string
}

// load finds the guarded session for a client's id, or the id at which it will start. That has a suffix if the client's
// own belongs to an imported session or a pruned one.
func load(ctx context.Context, log eventlog.Log, name, policy string) (l loaded, err error) {
	for n := 1; n <= maxVariants; n++ {
		id := idgen.Variant(name, n)
		switch l.state, err = loadState(ctx, log, id, policy); {
		case errors.Is(err, eventlog.ErrPruned):
		case errors.Is(err, eventlog.ErrNotFound):
			l.state = fold.New(id)
			return l, l.state.ReadCopyMark(ctx, log)
		case err != nil:
			return l, err
		case l.state.Guarded():
			return loaded{state: l.state}, errors.Join(l.state.CheckVersion(), l.state.ReadCopyMark(ctx, log))
		case l.state.Mode().Observed() && l.state.Labels()[projector.LabelSuperseded] == "":
			l.supersedes = append(l.supersedes, id)
		}
	}
	return l, fmt.Errorf("the log has too many sessions named %s", name)
}

// loadState folds a session from its trimmed snapshot, and leaves a newer one if that is due.
func loadState(ctx context.Context, log eventlog.Log, id, policy string) (*fold.State, error) {
	s, err := fold.Restore(log.Cache().Get(ctx, cacheState, id))
	if err != nil || s.Session() != id || !s.MatchesLog(ctx, log) {
		s = fold.New(id)
	}
	from := s.Head().Seq
	if err := s.CatchUp(ctx, log); err != nil {
		return nil, err
	}
	keepCalls := readsCalls(policy) || readsCalls(s.Policy())
	if _, whole := s.Ran(); keepCalls && !whole { // The policy has gained such a rule.
		if s, err = fold.Fold(id, eventlog.Events(log.Read(ctx, id, 0))); err != nil {
			return nil, err
		}
		from = 0
	}
	if s.Guarded() && s.Head().Seq-from >= snapshotEvery {
		s.Trim(keepCalls)
		if snapshot, err := s.Snapshot(); err == nil {
			log.Cache().Put(ctx, cacheState, id, snapshot)
		}
	}
	return s, nil
}

func readsCalls(policy string) bool {
	p, err := controls.Recorded(policy)
	return err == nil && p.ReadsCalls()
}

// store appends the session's new events. Its entry in the index goes first, so that one commit writes both.
func (a *attempt) store(ctx context.Context, s *session) error {
	if err := a.seen.save(a.SeenFile); err != nil { // Once the events are stored, no hook reads their credentials again.
		return err
	}
	if s.saveProgress(); s.err != nil || len(s.records) == 0 {
		return s.err
	}
	(*projector.State)(s.state).Index(ctx, a.Log)
	if err := a.Log.Append(ctx, s.state.Session(), s.stored, s.records); err != nil {
		return err
	}
	s.stored, s.records = s.state.Head(), nil
	return nil
}

// supersede lets a guarded session stand for an earlier import of its transcript.
func supersede(ctx context.Context, log eventlog.Log, imported, successor string) error {
	head, err := log.Head(ctx, imported)
	if err == nil {
		label := &eventlog.Labelled{Labels: map[string]string{projector.LabelSuperseded: successor}}
		_, err = eventlog.Append(ctx, log, imported, head, eventlog.Event{Body: label})
	}
	return err
}
