package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
)

// link is a process's way to the disk, and the [eventlog.Log] that its runtime is given.
// An append or a lease waits for the schedule. A read is answered at once.
type link struct{ *process }

var errLeaseLost = fmt.Errorf("%w: the lease has lapsed", eventlog.ErrBusy)

// lease is the right to drive a session, as the disk knows it. Its holder may not know that it has lapsed.
type lease struct {
	holder  *process
	session string
	held    context.Context
	lose    context.CancelCauseFunc
	lapsed  bool
}

func (l link) unreachable(ctx context.Context) error {
	switch {
	case l.dead():
		return eventlog.ErrClosed
	case l.trouble == cutOff:
		return logtest.ErrInjected
	}
	return ctx.Err()
}

func (l link) Append(ctx context.Context, session string, after eventlog.Head, records []eventlog.Record) error {
	if err := eventlog.CheckAppend(ctx, session, after, records); err != nil || len(records) == 0 {
		return err
	}
	defer l.lock()()
	if err := l.refusal(ctx, session); err != nil {
		return err
	}
	d, err := l.await(ctx, "append to "+session)
	if err = cmp.Or(err, l.refusal(ctx, session)); err != nil {
		return err
	}
	fails, stores := l.strikes(d, l.scenario.appendFaults), d.chance(50)
	if fails && !stores {
		l.reach(failedAppend, l.name, "fails to append to "+session)
		return logtest.ErrInjected
	}
	err = l.store(session, after, records)
	if fails && err == nil {
		l.reach(ambiguousAppend, l.name, "will be told that this append failed")
	}
	if d.chance(30) {
		if _, died := l.await(context.Background(), "answer from "+session); died != nil {
			l.reached[crashAfterAppend]++
			return died
		}
	}
	if fails {
		return logtest.ErrInjected
	}
	return err
}

func (l link) refusal(ctx context.Context, session string) error {
	if !l.dead() && (l.trouble == cannotWrite || l.trouble == cutOff) {
		l.reach(outage, l.name, "cannot append to "+session)
		return logtest.ErrInjected
	}
	return l.unreachable(ctx)
}

func (l link) store(session string, after eventlog.Head, records []eventlog.Record) error {
	err := l.disk.append(session, after, records)
	if errors.Is(err, eventlog.ErrConflict) {
		l.reach(conflict, l.name, "meets a conflict in "+session)
	}
	if err != nil {
		return err
	}
	l.stored(l.process, session, records)
	change := eventlog.Change{Stream: eventlog.Stream{Session: session, Head: records[len(records)-1].Head}, After: after.Seq}
	for _, p := range l.nodes {
		if p != nil {
			p.unheard = append(p.unheard, change)
			p.hear()
		}
	}
	return nil
}

func (l link) Read(ctx context.Context, session string, after uint64) iter.Seq2[eventlog.Record, error] {
	defer l.lock()()
	if err := l.unreachable(ctx); err != nil {
		return yielding[eventlog.Record](nil, err)
	}
	return yielding(l.disk.read(session, after))
}

func (l link) Head(ctx context.Context, session string) (eventlog.Head, error) {
	defer l.lock()()
	if err := l.unreachable(ctx); err != nil {
		return eventlog.Head{}, err
	}
	return l.disk.head(session)
}

func (l link) Sessions(ctx context.Context) iter.Seq2[eventlog.Stream, error] {
	defer l.lock()()
	if err := l.unreachable(ctx); err != nil {
		return yielding[eventlog.Stream](nil, err)
	}
	return yielding(l.disk.streams())
}

func (l link) Watch(ctx context.Context, session string) (<-chan eventlog.Head, error) {
	return l.watchers.Watch(ctx, session, l.Head)
}

func (l link) Changes(ctx context.Context) (<-chan eventlog.Change, error) {
	return l.watchers.Changes(ctx), nil
}

func (l link) Lease(ctx context.Context, session string) (context.Context, func(), error) {
	defer l.lock()()
	_, err := l.await(ctx, "lease of "+session)
	if err = cmp.Or(err, l.unreachable(ctx)); err != nil {
		return nil, nil, err
	}
	for _, other := range l.leases {
		if other.session == session && !other.lapsed && other.held.Err() == nil {
			l.reach(busyDriver, l.name, "finds "+session+" busy")
			return nil, nil, fmt.Errorf("session %s is %w", session, eventlog.ErrBusy)
		}
	}
	held, lose := context.WithCancelCause(ctx)
	l.leases = append(l.leases, &lease{holder: l.process, session: session, held: held, lose: lose})
	l.leased[session] = true
	l.note(l.name, "leases "+session)
	return held, func() { lose(nil) }, nil
}

func (l link) Cache() eventlog.Cache { return l }

func (l link) Get(ctx context.Context, name, session string) []byte {
	defer l.lock()()
	if l.unreachable(ctx) != nil {
		return nil
	}
	return l.disk.get(name, session)
}

func (l link) Put(ctx context.Context, name, session string, value []byte) {
	defer l.lock()()
	if l.unreachable(ctx) == nil {
		l.disk.put(name, session, value)
	}
}
