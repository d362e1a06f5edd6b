package runtime

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// Operator watches and steers any session of a log, without its agent. A [Runtime] is one too.
//
// Its requests return once they are durable. Whoever drives the session acts on them, now or when it is next taken up.
// It is safe for concurrent use.
type Operator struct {
	settings
	log    eventlog.Log
	masker *secret.Masker
	kill   killSwitch
	deltas deltaHub
	// noticed is set once the log has been asked whether it is a copy.
	noticed atomic.Bool
	// submitHere, in a Runtime, has the session's own driver record an input, in one commit with what follows.
	// It reports false for a session that the runtime does not have at hand.
	submitHere func(context.Context, string, inputFunc) (bool, error)
	// startHere, in a Runtime, returns the first event of a session whose state is at hand, and otherwise nil.
	startHere func(session string) *eventlog.Started
}

// Operate returns an operator for a log, which may be one that another process drives: see [eventlog.Attach].
func Operate(log eventlog.Log, options ...Option) (*Operator, error) {
	s, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	return &Operator{settings: s, log: log, masker: secret.New(s.secrets), kill: killSwitch{log: log}}, nil
}

// inputFunc makes inputs for a state, or refuses to. It is asked again if the session moves on meanwhile.
type inputFunc func(*fold.State) ([]eventlog.Event, error)

func always(events ...eventlog.Event) inputFunc {
	return func(*fold.State) ([]eventlog.Event, error) { return events, nil }
}

func noInput(s *fold.State) ([]eventlog.Event, error) {
	if s.Head().Seq == 0 {
		return nil, fmt.Errorf("session %s: %w", s.Session(), eventlog.ErrNotFound)
	}
	return nil, nil
}

func checkSessionID(session string) error {
	if strings.HasPrefix(session, eventlog.SystemPrefix) {
		return eventlog.Invalid(fmt.Errorf("session id %q: those that begin with %s are the log's own", session, eventlog.SystemPrefix))
	}
	return eventlog.CheckSessionID(session)
}

// record appends what ask makes for a session that exists and can be driven.
func (o *Operator) record(ctx context.Context, session string, ask inputFunc) error {
	return o.recordGranting(ctx, session, standingGrant{}, ask)
}

func (o *Operator) recordGranting(ctx context.Context, session string, standing standingGrant, ask inputFunc) error {
	input := func(s *fold.State) ([]eventlog.Event, error) {
		switch {
		case s.Head().Seq == 0:
			return noInput(s)
		case s.Started().Origin != nil:
			return nil, imported(session)
		}
		return ask(s)
	}
	if err := checkSessionID(session); err != nil {
		return err
	}
	if parent, err := o.parentOf(ctx, session); err != nil {
		return err
	} else if parent != "" {
		return o.recordInChild(ctx, session, input, standing)
	}
	return o.deliver(ctx, session, false, input)
}

// deliver has the session's own driver record an input if it can, and otherwise appends it.
func (o *Operator) deliver(ctx context.Context, session string, isChild bool, input inputFunc) error {
	if o.submitHere != nil && !isChild {
		if taken, err := o.submitHere(ctx, session, input); taken {
			return err
		}
	}
	return o.appendInputs(ctx, session, input)
}

// maxTries is high because a session with a very quick model leaves only short gaps between its commits.
const maxTries = 4096

// appendInputs appends as anyone may: without the lease, and without deciding anything.
func (o *Operator) appendInputs(ctx context.Context, session string, input inputFunc) error {
	if err := o.noticeCopy(ctx); err != nil {
		return err
	}
	s, err := loadOrNew(ctx, o.log, session)
	for tries := 0; err == nil; tries++ {
		if tries == maxTries {
			return tooManyConflicts(session, tries)
		}
		if err = o.appendToCopy(ctx, s, input); !errors.Is(err, eventlog.ErrConflict) {
			break
		}
		err = s.CatchUp(ctx, o.log)
	}
	return err
}

func (o *Operator) appendOnce(ctx context.Context, s *fold.State, input inputFunc) error {
	events, err := input(s)
	if err != nil || len(events) == 0 {
		return err
	}
	head, records := s.Head(), make([]eventlog.Record, len(events))
	for i, e := range events {
		if s.Started().Origin == nil && !e.Observed { // an imported session keeps its transcript's clock, since more of that may follow
			e.At = max(eventlog.At(o.now()), s.Latest())
		}
		if records[i], _, err = o.masker.Seal(s.Session(), head, e); err != nil {
			return err
		}
		head = records[i].Head
	}
	if err := store(ctx, o.log, s.Session(), s.Head(), records); err != nil && !errors.Is(err, errStoredEarlier) {
		return err
	}
	if s.CatchUp(ctx, o.log) == nil { // the index is only a shortcut
		(*projector.State)(s).Index(ctx, o.log)
	}
	return nil
}
